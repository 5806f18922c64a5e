import json

import numpy as np
import pytest
from scipy import stats

import livestock_vision as lv
from tests.builders import command, rows, write
from tests.flir_files import barn, frame


def farm(path, rectal, animals=20, seed=0, each=4):
    """A generated table, with `rectal` a function of surface and air temperature and a noise source."""
    rng = np.random.default_rng(seed)
    surface, air = rng.uniform(34, 39, animals * each), rng.uniform(12, 30, animals * each)
    columns = np.arange(animals).repeat(each), surface, rectal(surface, air, rng), air
    body = "\n".join("{},{:.2f},{:.2f},{:.1f}".format(*row) for row in zip(*columns, strict=True))
    return write(path, f"animal,ear,rectal,air\n{body}\n")


def line(surface, air, rng):
    return 20 + 0.5 * surface + rng.normal(0, 0.1, len(surface))


@pytest.mark.parametrize(
    ("rectal", "chosen"),
    [
        (line, "linear"),
        (lambda s, a, rng: line(s, a, rng) + 0.15 * (s - 36) ** 2, "quadratic"),
        (lambda s, a, rng: line(s, a, rng) - 0.05 * (a - 20), "linear with climate"),
    ],
)
def test_the_simplest_model_that_fits_is_chosen(tmp_path, rectal, chosen):
    result = lv.calibrate(farm(tmp_path / "t.csv", rectal))
    assert result.chosen == chosen and result.calibration.rmse == pytest.approx(0.1, abs=0.03)


def test_the_fit_and_its_error_agree_with_scipy(tmp_path):
    path = farm(tmp_path / "t.csv", line)
    animal, x, y, _ = np.loadtxt(path, delimiter=",", skiprows=1).T
    errors = []
    for out in (animal == number for number in range(20)):
        fit = stats.linregress(x[~out], y[~out])
        errors.extend(fit.intercept + fit.slope * x[out] - y[out])
    result, whole = lv.calibrate(path), stats.linregress(x, y)
    assert result.errors["linear"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert result.calibration.estimate({"surface": 36}).celsius == pytest.approx(
        whole.intercept + whole.slope * 36, abs=1e-4
    )


@pytest.mark.parametrize(("animals", "each"), [(8, 1), (10, 1), (20, 4)])
def test_noise_seldom_earns_a_calibration(tmp_path, animals, each):
    def noise(surface, air, rng):
        return rng.normal(39, 0.5, len(surface))

    tables = (farm(tmp_path / "t.csv", noise, animals, seed, each) for seed in range(100))
    assert sum(lv.calibrate(path).calibration is not None for path in tables) <= 5


def test_a_table_as_people_save_it_gives_the_same_calibration(tmp_path):
    clean = farm(tmp_path / "t.csv", line)
    body = clean.read_text().partition("\n")[2].replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    title = "\ufeffRectal checks, May\r\n\r\nSow ID;Ear temp. (°C);Rectal temp. (°C);Air °C\r\n"
    result = lv.calibrate(write(tmp_path / "u.csv", f"{title}{body};;;\r\n3;36,0;388;20\r\n"))
    assert result.calibration == lv.calibrate(clean).calibration
    assert "'388' on line 85" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("animal,left ear,right ear,rectal\n1,36,36,39", "--surface; it could be left_ear, right_ear"),
        ("animal,ear,rectal\n1,36,39\n2,37,39.5", "has 2 animals"),
        ("animal,ear,rectal\n1,96.8,102.2", "in °C"),
        ("id,sow,ear,rectal\n1,1,36,39", "--animal; it could be id, sow"),
        ("a,b,c\n1,2,3", "no header row"),
    ],
)
def test_a_table_that_cannot_be_used_is_explained(tmp_path, text, cause):
    with pytest.raises(lv.InputError, match=cause):
        lv.calibrate(write(tmp_path / "t.csv", text))


def test_temperature_applies_a_calibration_and_marks_readings_outside_its_range(tmp_path):
    table = farm(tmp_path / "t.csv", lambda s, a, rng: 21 + 0.5 * s - 0.05 * a)
    assert command("calibrate", table, "--output", tmp_path / "farm.json")[0] == 0
    assert "Bland-Altman" in (tmp_path / "farm.html").read_text("utf-8")
    root = frame(frame(tmp_path / "in", "sow1"), "sow2", barn(celsius=41))
    words = ["temperature", root, "--boxes", root, "--pattern", "sow{animal}", "--output", tmp_path / "o.csv"]
    assert command(*words)[0] == 0 and "rectal" not in (tmp_path / "o.csv").read_text()
    words += ["--calibration", tmp_path / "farm.json"]
    code, output = command(*words)
    assert code == 2 and "needs its air_celsius" in output
    assert command(*words, "--air-celsius", 20)[0] == 0
    for name in ("o.csv", "o-summary.csv"):
        found = rows(tmp_path / name)
        assert [float(row["rectal_estimate_celsius"]) for row in found] == pytest.approx([39, 40.5], abs=0.01)
        assert [row["calibration"] for row in found] == ["in_range", "outside_range"]

    write(tmp_path / "farm.json", json.dumps(json.loads((tmp_path / "farm.json").read_text()) | {"centres": {}}))
    assert "farm.json: is damaged" in command(*words)[1]


def test_the_ewes_get_no_calibration_and_the_piglets_get_one(shared, tmp_path):
    code, output = command("calibrate", shared / "thermal/ewes.csv", "--output", tmp_path / "ewes.json")
    assert code == 2 and "no calibration" in output and not (tmp_path / "ewes.json").exists()
    found = lv.calibrate(shared / "thermal/piglets/rectal.csv").calibration
    assert (found.rmse, found.rmse_of_guessing_the_mean) == pytest.approx((0.99, 1.72), abs=0.005)
    assert found.measure == "max_celsius"
