"""The alerts' rules on readings whose truth is known, and the tracking and naming beneath them."""

from contextlib import closing
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Polygon

from livestock_vision.data import generated_week
from livestock_vision.herd.hours import HOUR, median
from livestock_vision.herd.movement import Movement
from livestock_vision.herd.naming import TrackNames, agreed, in_stalls
from livestock_vision.herd.zones import contains
from livestock_vision.inference.tracking import Tracker
from livestock_vision.monitor.batch import Batch, Reading
from livestock_vision.monitor.history import History
from livestock_vision.monitor.judge import Judge
from livestock_vision.monitor.settings import Config
from livestock_vision.structures import Boxes

START = generated_week.START
SEEDS = st.integers(0, 10**6)
SETTINGS = {"output": "out", "timezone": "UTC", "sources": {"cam": {"folder": "in", "detect": "pigs"}}}


def alerts(*deliveries, pen_of=lambda animal: "pen"):
    """Kind, animal, and the hours of raising and ending, after each list of readings is added and judged."""
    with closing(History(Path(":memory:"))) as history:
        judge = Judge(history, Config.model_validate(SETTINGS))
        for readings in deliveries:
            with history.changing():
                for pen in {pen_of(reading.animal) for reading in readings}:
                    history.add("cam", pen, Batch([reading for reading in readings if pen_of(reading.animal) == pen]))
            while judge.step(lambda _: np.inf):
                pass
        query = "SELECT kind, animal, (time - ?1) / 3600, (ended - ?1) / 3600 FROM alerts ORDER BY time"
        return list(map(tuple, history.run(query, START)))


def hourly(measure, values, seconds=1):
    """From animals x hours, with NaN for none."""
    places = zip(*np.nonzero(np.isfinite(values)), strict=True)
    return [Reading(START + HOUR * int(h), str(row), measure, float(values[row, h]), seconds) for row, h in places]


def barn(sows=8, hours=96):
    rng = np.random.default_rng(1)
    rhythm = 0.5 * np.sin(np.arange(hours) * np.pi / 12)
    return rng.normal(37, 0.6, (sows, 1)) + rhythm + rng.normal(0, 0.1, (sows, hours))


def test_a_generated_week_gives_its_fevers_and_its_hot_spell_and_no_more():
    week = generated_week.Week.generate(3)
    found = alerts(hourly("celsius", week.celsius + np.random.default_rng(0).normal(0, 0.15, week.celsius.shape)))
    fevers = [(week.names[int(animal)], hour) for kind, animal, hour, _ in found if kind == "fever"]
    assert sorted(name for name, _ in fevers) == sorted(week.onsets) and len(found) == 4
    assert all(0 < hour - week.onsets[name] <= 12 for name, hour in fevers)


def test_bad_frames_heat_and_cooled_neighbours_are_no_fever():
    celsius = barn(hours=120)
    celsius[0, [40, 50, 51]] += 4
    celsius[1:, 54:66] -= 1.5
    celsius[:, 85:92] += np.linspace(1.6, 2.4, 8)[:, None]
    assert [found[:3] for found in alerts(hourly("celsius", celsius))] == [("barn_rise", "", 88)]


def test_a_fever_is_one_episode_however_long_and_a_relapse_is_another():
    celsius = barn(hours=190)
    celsius[2, 30:130] += 1.2
    celsius[2, 60:63] -= 1.2
    celsius[2, 170:] += 1.2
    readings = hourly("celsius", celsius)
    late = [reading for reading in readings if reading.animal == "5" and reading.time > START + 150 * HOUR]
    first, second = alerts([reading for reading in readings if reading not in late], late)
    assert first[:2] == second[:2] == ("fever", "2")
    assert 30 < first[2] < 38 and 130 < first[3] < 145 and 170 < second[2] < 178 and second[3] is None


def test_a_round_that_comes_late_completes_a_later_hours_fever():
    celsius = barn(hours=121)
    celsius[3, 96:] += 1
    celsius[:, np.arange(121) % 12 > 0] = np.nan
    readings = hourly("celsius", celsius)
    late = [reading for reading in readings if reading.time == START + 108 * HOUR]
    others = [reading for reading in readings if reading not in late]
    assert alerts(others) == [] and alerts(others, late) == [("fever", "3", 121, None)]


def test_a_reading_from_last_year_does_not_have_every_hour_since_judged_again(monkeypatch):
    judged = []
    monkeypatch.setattr(Judge, "_temperatures", lambda self, measure, hour: judged.append(hour - START // HOUR))
    alerts(hourly("celsius", barn(sows=1)), [Reading(START - 8760 * HOUR, "0", "celsius", 37, 1)])
    assert judged == [*range(96), -8760]


def test_two_rounds_a_day_and_a_camera_for_each_stall_are_enough():
    celsius = barn(hours=160)
    celsius[3, 115:] += 1
    celsius[:, np.arange(160) % 12 > 0] = np.nan
    assert alerts(hourly("celsius", celsius), pen_of=str) == [("fever", "3", 145, None)]


def test_a_lone_animals_rise_is_reported_but_not_as_fever():
    celsius = barn(sows=1, hours=70)
    celsius[0, 60:] += 1.5
    assert [found[:3] for found in alerts(hourly("celsius", celsius))] == [("barn_rise", "", 63)]


@pytest.mark.parametrize("first_day", [datetime(2025, 3, 26), datetime(2025, 10, 22)])
def test_a_clock_change_is_no_drop_in_activity_but_a_sick_day_is(first_day):
    zone = ZoneInfo("Europe/Copenhagen")
    first = round((first_day.replace(tzinfo=zone).timestamp() - START) / HOUR)
    clock = [datetime.fromtimestamp(START + HOUR * (first + hour), zone).hour for hour in range(160)]
    # They run about for the hour of each feed, by the farm's clock.
    moved = np.tile(np.where(np.isin(clock, (7, 16)), 900.0, 40), (2, 1))
    moved[1, 125:] /= 4
    readings = [
        reading._replace(time=reading.time + HOUR * first) for reading in hourly("distance_pixels", moved, HOUR)
    ]
    ((kind, animal, hour, ended),) = alerts(readings)
    assert (kind, animal, ended) == ("low_activity", "1", None) and 125 < hour - first < 140


def test_an_animal_is_missed_only_while_the_camera_works():
    seen = np.ones((3, 120))
    seen[0, 10:50] = seen[:, 70:110] = seen[1, 110] = np.nan
    frames = [reading._replace(animal="") for reading in hourly("frames", seen[2:])]
    assert alerts(hourly("seen", seen) + frames) == [("not_seen", "0", 34, 51)]


def test_a_lasting_sign_is_one_episode_through_its_pauses():
    minutes = np.zeros(200)
    minutes[5:9] = minutes[40:60] = minutes[70:90] = minutes[160:] = 60
    readings = [Reading(START + 60 * m, "horse", "sign:colic", shown, 60) for m, shown in enumerate(minutes)]
    for deliveries in ([readings], [[reading] for reading in readings]):
        first, second = alerts(*deliveries)
        assert np.multiply([first[2], first[3], second[2]], 60) == pytest.approx([47, 115, 167])


@given(SEEDS)
def test_the_median_and_the_zones_agree_with_numpy_and_matplotlib(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((6, 9)) < 0.4, np.nan, rng.random((6, 9)))
    expected = [np.median(row[np.isfinite(row)]) if np.isfinite(row).sum() > 3 else np.nan for row in values]
    np.testing.assert_allclose(median(values, 1, 4), expected)
    outline, points = rng.random((rng.integers(3, 9), 2)), rng.random((50, 2))
    assert (contains(outline.tolist(), points) == Polygon(outline).contains_points(points)).all()


@given(st.lists(st.tuples(*[st.sampled_from([None, "a", "A", "b", "c"])] * 2), max_size=4))
def test_a_name_is_given_only_where_nothing_speaks_against_it(claims):
    names = agreed(*zip(*claims, strict=True))
    for row, name in enumerate(names):
        own = {claim.lower() for claim in claims[row] if claim}
        others = {claim.lower() for other in claims[:row] + claims[row + 1 :] for claim in other if claim}
        assert (name and name.lower()) == (min(own) if len(own) == 1 and not own & others else None)


def test_a_stall_names_only_an_animal_that_is_in_it_and_alone():
    stalls = {name: [(x, 0), (x + 10, 0), (x + 10, 20), (x, 20)] for name, x in (("a", 0), ("b", 10), ("c", 20))}
    boxes = np.array([[1, 1, 9, 19], [5, 1, 15, 19], [21, 1, 29, 9], [21, 11, 29, 19]])
    assert in_stalls(stalls, boxes) == ["a", None, None, None]


def test_a_track_loses_its_name_where_it_could_have_changed_hands():
    apart, crossed = Boxes.of([[0, 0, 9, 9], [20, 0, 29, 9]]), Boxes.of([[0, 0, 9, 9], [2, 0, 11, 9]])
    frames = [(apart, "a"), (apart, "a"), (apart, None), (crossed, None), (apart, None), (apart, "a"), (apart, "b")]
    names = TrackNames()
    given = [names.update(boxes, np.array([1, 2]), [answer, None])[0] for boxes, answer in frames]
    assert given == [None, "a", "a", None, None, None, None]


@given(SEEDS)
def test_a_trembling_box_goes_nowhere_and_a_walking_one_its_true_distance(seed):
    rng, movement, gone = np.random.default_rng(seed), Movement(), np.zeros(2)
    for frame in range(200):
        movement.next_frame(frame / 2)
        for track in (0, 1):
            gone[track] += movement.step(
                track, np.array([0, 0, 100, 50]) + track * frame * np.array([3, 4, 3, 4]) + rng.normal(0, 2, 4)
            )
    assert gone == pytest.approx([0, 995], abs=30)


@given(SEEDS)
def test_animals_in_their_own_lanes_keep_their_numbers_through_missed_frames(seed):
    rng, tracker, pairs = np.random.default_rng(seed), Tracker(2), set()
    x = np.cumsum(rng.uniform(-15, 15, (30, 4)), axis=0)
    for frame in range(30):
        seen = rng.permutation(4)[: 4 if frame % 3 else rng.integers(5)]
        boxes = Boxes.of([(x[frame, lane], 150 * lane, x[frame, lane] + 80, 150 * lane + 40) for lane in seen])
        pairs |= set(zip(seen.tolist(), tracker.update(boxes).tolist(), strict=True))
    assert sorted(lane for lane, _ in pairs) == [0, 1, 2, 3] and sorted(number for _, number in pairs) == [1, 2, 3, 4]


@pytest.mark.parametrize("step", [1, 12])
def test_the_two_labelled_flies_never_switch(shared, step):
    points = pytest.importorskip("sleap_io").load_slp(str(shared / "pose-formats/sleap/clip.slp"), False).numpy()
    rng, tracker, pairs = np.random.default_rng(0), Tracker(25 / step), set()
    for boxes in np.concatenate([np.nanmin(points, 2), np.nanmax(points, 2)], axis=2)[::step]:
        order = rng.permutation(2)
        pairs |= set(zip(order.tolist(), tracker.update(Boxes.of(boxes[order])).tolist(), strict=True))
    assert len(pairs) == len({number for _, number in pairs}) == 2
