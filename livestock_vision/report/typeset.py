"""A table as Markdown or LaTeX, for a paper. Users' text stays text in both."""

import re

from livestock_vision.report.page import Table, cell

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_LATEX |= {sign: f"\\{sign}" for sign in "&%$#_{}"}


def _texts(table: Table) -> list[list[str]]:
    return [[" ".join(cell(value).split()) for value in row] for row in (table.header, *table.rows)]


def as_markdown(table: Table, caption: str = "") -> str:
    header, *rows = ([re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", text) for text in row] for row in _texts(table))
    rule = [":--", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows)) + f"\n{caption}\n" * bool(caption)


def as_latex(table: Table, caption: str = "") -> str:
    """It needs the booktabs package."""
    header, *rows = (
        " & ".join(text.translate(str.maketrans(_LATEX)) for text in row) + r" \\" for row in _texts(table)
    )
    opening = rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}"
    note = [rf"\multicolumn{{{len(table.header)}}}{{l}}{{{caption}}}"] * bool(caption)
    return "\n".join([opening, r"\toprule", header, r"\midrule", *rows, r"\bottomrule", *note, r"\end{tabular}", ""])
