"""Plots as SVG pictures. Their text stays text, so the browser's fonts show names in any script."""

import io
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike

from livestock_vision.report.overlay import PALETTE
from livestock_vision.report.page import Picture
from livestock_vision.structures import Array

Series = Mapping[str, tuple[ArrayLike, ArrayLike]]
_MOST_IN_LEGEND = 10
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "livestock_vision",
    "text.parse_math": False,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
}


def lines(series: Series, caption: str, **axes_settings: Any) -> Picture:
    def line(axes: Axes, x: Any, y: Any) -> object:
        return axes.plot(x, y, marker="o" if len(x) < 3 else "")[0]

    return _plot(series, caption, line, axes_settings)


def dots(series: Series, caption: str, levels: Sequence[float] = (), **axes_settings: Any) -> Picture:
    """`levels` are drawn as dashed lines across the plot."""

    def cloud(axes: Axes, x: Any, y: Any) -> object:
        for level in levels:
            axes.axhline(level, color="0.3", linestyle="--", linewidth=1)
        return axes.scatter(x, y, s=9 if len(x) > 100 else 30, alpha=0.6, linewidths=0, rasterized=True)

    return _plot(series, caption, cloud, axes_settings)


def pareto(families: Mapping[str, Mapping[str, tuple[float, float]]], caption: str, **axes_settings: Any) -> Picture:
    """Points of cost and score, by family and name. Those that no other beats on both are joined and named."""
    front: list[tuple[str, float, float]] = []
    for name, (cost, score) in sorted(
        (p for own in families.values() for p in own.items()), key=lambda p: (p[1][0], -p[1][1])
    ):
        front += [(name, cost, score)] * (not front or score > front[-1][2])

    def draw(axes: Axes) -> None:
        axes.step(*list(zip(*front, strict=True))[1:], where="post", color="0.6", linewidth=1, zorder=1)
        marks = [
            axes.scatter(
                *zip(*own.values(), strict=True), marker="os^"[n // len(PALETTE) % 3], color=PALETTE[n % len(PALETTE)]
            )
            for n, own in enumerate(families.values())
        ]
        for name, cost, score in front:
            axes.annotate(_shortened(name), (cost, score), (4, 4), textcoords="offset points", size="x-small")
        axes.set(xscale="log", **axes_settings)
        axes.margins(0.15)
        axes.xaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
        axes.legend(marks, list(map(_shortened, families)), fontsize="x-small", loc="upper left", bbox_to_anchor=(1, 1))

    return _figure(draw, caption, width=6.4)


def bars(values: Mapping[str, float], caption: str, **axes_settings: Any) -> Picture:
    def draw(axes: Axes) -> None:
        axes.barh(list(values)[::-1], list(values.values())[::-1])
        axes.set(**axes_settings)

    return _figure(draw, caption)


def shaded_counts(counts: Array, rows: Sequence[str], columns: Sequence[str], caption: str, **settings: Any) -> Picture:
    """A table of counts, each shaded by its share of its row."""
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)

    def draw(axes: Axes) -> None:
        axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1, rasterized=True)
        size = min(9, 150 / max(counts.shape))
        axes.set_yticks(np.arange(len(rows)) + 0.5, map(_wrapped, rows), fontsize=size)
        axes.set_xticks(np.arange(len(columns)) + 0.5, map(_wrapped, columns), fontsize=size, rotation=45, ha="right")
        axes.set(ylim=(len(rows), 0), **settings)
        axes.grid(False)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, counts[row, column], size=size, color=colour, ha="center", va="center")

    return _figure(draw, caption)


def _wrapped(name: str) -> str:
    return textwrap.fill(_shortened(name), 16)


def _shortened(name: str, most: int = 30) -> str:
    """Ear tags differ at their ends."""
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"


def _plot(series: Series, caption: str, mark: Callable[..., Any], axes_settings: dict[str, Any]) -> Picture:
    def draw(axes: Axes) -> None:
        marks = [mark(axes, x, y) for x, y in series.values()]
        axes.set(**axes_settings)
        if any(series) and len(series) <= _MOST_IN_LEGEND:
            axes.legend(marks, [_shortened(name) for name in series], fontsize="small", loc="best")

    return _figure(draw, caption)


def _figure(draw: Callable[[Axes], None], caption: str, width: float = 4.2) -> Picture:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(width, 3.3), layout="constrained")
        draw(figure.subplots())
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return Picture(buffer.getvalue(), "image/svg+xml", caption)
