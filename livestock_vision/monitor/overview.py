"""What the page says, from the history's last week."""

import sqlite3
import time
from collections import defaultdict
from functools import partial

import numpy as np
from natsort import natsort_key

from livestock_vision.errors import count
from livestock_vision.files import folded
from livestock_vision.herd.fever import neighbourhoods
from livestock_vision.herd.hours import DAY, HOUR, MINUTE, WEEK_HOURS, Hours, Subject, span_text
from livestock_vision.monitor import batch
from livestock_vision.monitor.episodes import BARN_RISE, FEVER, LOW_ACTIVITY, SILENT_CAMERA, title_of
from livestock_vision.monitor.history import History
from livestock_vision.monitor.settings import Config
from livestock_vision.monitor.timezones import spoken
from livestock_vision.report.barn import Barn, Camera, Card
from livestock_vision.report.curves import Chart, Curve
from livestock_vision.report.page import Picture

MOST_PICTURES, MOST_ENDED, MOST_FAILURES = 40, 50, 20
_CHARTS = {
    batch.CELSIUS: "Surface temperature, °C",
    batch.METRES: "Metres an hour in view",
    batch.PIXELS: "Pixels an hour in view",
    batch.COUNT: "Head count",
}
_TROUBLES = {FEVER: [batch.CELSIUS], BARN_RISE: [batch.CELSIUS], LOW_ACTIVITY: [batch.METRES, batch.PIXELS]}
Curves = dict[Subject, dict[str, Curve]]


def overview(history: History, config: Config, generated: bool) -> Barn:
    """The week ends at the newest reading, so that old recordings show too."""
    zone, gone = config.timezone, set(map(folded, config.gone))
    last_hour = history.one("SELECT max(hour) FROM hours WHERE measure = ?", batch.FRAMES) or int(time.time() // HOUR)
    week_start = (last_hour + 1 - WEEK_HOURS) * HOUR
    curves, notes = _curves(history, last_hour, config), _notes(history, last_hour, config)
    alerts = history.run(
        "SELECT * FROM alerts WHERE ended IS NULL OR ended > ? ORDER BY ended IS NOT NULL, animal = '', time DESC",
        week_start,
    ).fetchall()
    still_open = sum(alert["ended"] is None for alert in alerts)
    cards = [
        _alert_card(alert, history, config, curves, number < MOST_PICTURES)
        for number, alert in enumerate(alerts[: still_open + MOST_ENDED])
    ]
    troubled = {alert["animal"] for alert in alerts[:still_open]} - {""}
    subjects = [
        Card(s.animal or s.pen, s.pen * bool(s.animal), notes[s], [*curves[s].values()], warn=s.animal in troubled)
        for s in sorted(curves.keys() | notes.keys(), key=lambda s: (s.animal not in troubled, natsort_key(s[::-1])))
        if folded(s.animal) not in gone and (notes[s] or curves[s])
    ]
    failures = history.run(
        "SELECT source, path, fault FROM files WHERE fault IS NOT NULL AND read_at > ? ORDER BY read_at DESC",
        time.time() - 7 * DAY,
    ).fetchall()
    waiting, failure = history.run("SELECT count(*), max(failure) FROM alerts WHERE delivery = 'waiting'").fetchone()
    newest = history.one("SELECT max(last_frame) FROM sources")
    return Barn(
        name=config.name,
        generated=generated,
        written=time.time(),
        dateline=f"Written {spoken(time.time(), zone)}. Newest picture: {spoken(newest, zone)}. Times are {zone}.",
        warnings=[f"The webhook failed ({failure}); it is owed {count(waiting, 'alert')}."]
        * bool(failure and config.webhook),
        open=cards[:still_open],
        ended=cards[still_open:],
        cameras=[_camera(name, history, config, week_start) for name in config.sources],
        failed=len(failures),
        failures=[f"{source}, {path}: {fault}" for source, path, fault in failures[:MOST_FAILURES]],
        animals=[card for card in subjects if card.detail],
        pens=[card for card in subjects if not card.detail],
    )


def _curves(history: History, last_hour: int, config: Config) -> Curves:
    """Each animal against its neighbours, and each pen. The neighbours' own curve is under their pen's name."""
    curves: Curves = defaultdict(dict)
    for measure, label in _CHARTS.items():
        week = history.week(measure, last_hour)
        if measure not in batch.LEVELS:
            week = Hours(week.subjects, week.first, HOUR * week.values / week.seconds, week.seconds)
        chart_of = partial(Chart.of, label, zone=config.timezone, from_zero=measure != batch.CELSIUS)
        named = np.array([bool(subject.animal) for subject in week.subjects], bool)
        for home, herd in neighbourhoods(week.only(named)).items():
            chart = chart_of(herd)
            for subject, values in zip(herd.subjects, herd.values, strict=True):
                curves[subject][measure] = chart.curve(values)
            if measure == batch.CELSIUS and home:
                curves[Subject(home, "")][measure] = chart.curve(chart.middle)
        for row in np.flatnonzero(~named).tolist():
            chart = chart_of(week.only(np.arange(len(named)) == row))
            curves[week.subjects[row]].setdefault(measure, chart.curve(week.values[row]))
    return curves


def _notes(history: History, last_hour: int, config: Config) -> dict[Subject, list[str]]:
    """When each was last seen, and how it spent the last 24 hours."""
    notes: dict[Subject, list[str]] = defaultdict(list)
    seen = history.week(batch.SEEN, last_hour)
    in_view = dict(zip(seen.subjects, np.nansum(seen.values[:, -24:], axis=1), strict=True))
    for subject in seen.subjects:
        query = "SELECT max(time) FROM readings WHERE (pen, animal, measure) = (?, ?, ?)"
        if subject.animal:
            notes[subject].append(f"Seen {spoken(history.one(query, *subject, batch.SEEN), config.timezone)}")
    for measure in history.measures():
        if measure.startswith((batch.CLASS, batch.ZONE)):
            day, (kind, _, name) = history.week(measure, last_hour, 24), measure.partition(":")
            for subject, seconds in zip(day.subjects, np.nansum(day.values, axis=1), strict=True):
                length = f"{seconds / HOUR:.1f} h" if seconds > 100 * MINUTE else span_text(seconds)
                amount = f" ({length})" * bool(subject.animal)
                notes[subject].append(f"{'at ' * (kind == 'zone')}{name} {seconds / in_view[subject]:.0%}{amount}")
    return notes


def _alert_card(alert: sqlite3.Row, history: History, config: Config, curves: Curves, with_picture: bool) -> Card:
    zone, own = config.timezone, curves.get(Subject(alert["pen"], alert["animal"]), {})
    detail = f"Raised {spoken(alert['time'], zone)}, since about {spoken(alert['since'], zone)}."
    if alert["ended"] is not None:
        detail += f" {alert['ending'].capitalize()} {spoken(alert['ended'], zone)}."
    evidence = history.run("SELECT time, jpeg FROM evidence WHERE alert = ?", alert["id"]).fetchone()
    return Card(
        title_of(alert),
        f"{alert['pen']}. {detail}" if alert["animal"] else detail,
        [alert["message"]],
        [own[measure].marked(alert["time"]) for measure in _TROUBLES.get(alert["kind"], ()) if measure in own],
        Picture(evidence[1], "image/jpeg", f"Taken {spoken(evidence[0], zone)}") if evidence and with_picture else None,
        warn=alert["ended"] is None,
    )


def _camera(name: str, history: History, config: Config, week_start: float) -> Camera:
    row, source = history.run("SELECT * FROM sources WHERE name = ?", name).fetchone(), config.sources[name]
    silent = history.one("SELECT 1 FROM alerts WHERE (kind, topic) = (?, ?) AND ended IS NULL", SILENT_CAMERA, name)
    facts = [f"Last picture: {spoken(row['last_frame'], config.timezone)}", count(row["frames"], "frame")]
    if source.live:
        facts.append(f"{row['dropped']} dropped")
    if source.identify.model_fields_set and row["sightings"]:
        facts.append(f"{row['unnamed'] / row['sightings']:.0%} of animals unknown")
    behind = (
        "its pictures are dated before the week shown" if row["frames"] and row["last_frame"] < week_start else None
    )
    trouble = ": ".join(filter(None, ["silent" if silent else behind, row["problem"]]))
    return Camera(name, trouble or ("working" if row["frames"] else "waiting for pictures"), bool(trouble), facts)
