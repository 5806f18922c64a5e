"""The monitor's page: who needs a look, the cameras, and every animal against its herd."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from livestock_vision.report import curves
from livestock_vision.report.page import Picture, write_template

# A monitor that has died cannot say so, so the page watches its own age.
_SCRIPT = """const stale = document.getElementById("stale");
const check = () => { stale.hidden = Date.now() / 1000 - stale.dataset.written < 600; };
check(); setInterval(check, 30000);"""


@dataclass(frozen=True)
class Card:
    title: str
    detail: str
    notes: Sequence[str]
    curves: Sequence[curves.Curve]
    picture: Picture | None = None
    warn: bool = False


@dataclass(frozen=True)
class Camera:
    name: str
    state: str
    warn: bool
    facts: Sequence[str]


@dataclass(frozen=True)
class Barn:
    name: str
    generated: bool
    written: float
    dateline: str
    warnings: Sequence[str]
    open: Sequence[Card]
    ended: Sequence[Card]
    cameras: Sequence[Camera]
    failed: int
    failures: Sequence[str]
    animals: Sequence[Card]
    pens: Sequence[Card]


def write_barn_page(path: Path, barn: Barn) -> None:
    cards = (*barn.open, *barn.ended, *barn.animals, *barn.pens)
    charts = list(dict.fromkeys(curve.chart for card in cards for curve in card.curves))
    write_template(
        path,
        "barn.html",
        barn=barn,
        charts={chart: number for number, chart in enumerate(charts)},
        left=curves.LEFT,
        right=curves.LEFT + curves.WIDTH,
        foot=curves.HEIGHT + 4,
        script=_SCRIPT,
        script_digest=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )
