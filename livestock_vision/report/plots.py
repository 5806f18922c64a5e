"""Plots as SVG pictures. Their text stays text, so the browser's fonts show names in any script."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from numpy.typing import ArrayLike

from livestock_vision.report.overlay import PALETTE
from livestock_vision.report.page import Picture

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


def _plot(series: Series, caption: str, mark: Callable[..., Any], axes_settings: dict[str, Any]) -> Picture:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(4.2, 3.3), layout="constrained")
        axes = figure.subplots()
        marks = [mark(axes, x, y) for x, y in series.values()]
        axes.set(**axes_settings)
        if any(series) and len(series) <= _MOST_IN_LEGEND:
            axes.legend(marks, [name[:30] for name in series], fontsize="small", loc="best")
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return Picture(buffer.getvalue(), "image/svg+xml", caption)
