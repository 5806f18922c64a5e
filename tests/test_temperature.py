import cv2
import numpy as np
import pytest
from PIL import Image

import livestock_vision as lv
from livestock_vision.data.generated_sows import generate_sows
from tests.builders import command, picture, rows, snapshot, voc, write
from tests.flir_files import EAR, START, barn, counts_for, false_colour, fff, frame, radiometric_jpeg


def measure(root, **settings):
    return list(lv.measure_temperatures(root, boxes=root, **settings))


def summary(root, tmp_path, **settings):
    return rows(lv.temperature(root, tmp_path / "out/ears.csv", boxes=root, **settings).summary)


def test_bars_and_hot_pixels_move_the_papers_values_but_not_the_headline(tmp_path):
    scene = barn()
    scene[:, 78:85], scene[50, 72] = 19, 70
    (row,) = measure(frame(tmp_path, scene=scene))
    patch = scene[44:64, 70:94]
    assert [row[f"{name}_celsius"] for name in ("max", "min", "mean")] == pytest.approx([70, 19, patch.mean()])
    assert (row["celsius"], row["skin_mean_celsius"], row["status"]) == (38, 38, "ok")


def test_skin_emissivity_is_the_default_and_the_values_used_are_recorded(tmp_path):
    radiometric_jpeg(tmp_path / "a.jpg", barn(), emissivity=0.95), voc(tmp_path / "a.xml", [("ear", EAR)], (160, 120))
    (row,) = measure(tmp_path)
    assert (row["emissivity"], row["distance"], row["celsius"]) == pytest.approx((0.98, 1, 38), abs=0.01)
    (row,) = measure(tmp_path, emissivity=0.95, distance=3)
    assert (row["emissivity"], row["distance"]) == (0.95, 3) and row["celsius"] > 38.4


@pytest.mark.parametrize(
    ("scene", "box", "flags"),
    [
        (cv2.GaussianBlur(barn(), (0, 0), 1.2), EAR, ""),
        (cv2.GaussianBlur(barn(), (0, 0), 4), EAR, "blurred"),
        (cv2.blur(barn(), (13, 1)), EAR, "blurred"),
        (barn(ear=(70, 44, 74, 49)), (70, 44, 74, 49), "tiny"),
        (barn(ear=(0, 44, 20, 64)), (0, 44, 20, 64), "cut_off"),
        (barn(ear=(70, 100, 94, 120)), (70, 100, 94, 120), "cut_off"),
        (barn(celsius=80), EAR, "not_skin"),
        (barn(celsius=np.nan), EAR, "no_temperatures"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubtful_ears_are_flagged_and_left_out(tmp_path, scene, box, flags):
    root = frame(tmp_path / "in", "sow7", scene, [box])
    assert measure(root)[0]["flags"] == flags
    (row,) = summary(root, tmp_path, pattern="sow{animal}")
    assert (row["count"], row["left_out"], bool(row["celsius"])) == (("0", "1", False) if flags else ("1", "0", True))


def test_implausible_camera_settings_are_flagged_until_overridden(tmp_path):
    radiometric_jpeg(tmp_path / "a.jpg", barn(), reflected=298), voc(tmp_path / "a.xml", [("ear", EAR)], (160, 120))
    assert "implausible_reflected_celsius" in measure(tmp_path)[0]["flags"]
    assert measure(tmp_path, reflected_celsius=20)[0]["flags"] == ""


def test_a_reference_in_view_corrects_drift_unless_it_is_hidden(tmp_path):
    for name, drift in (("a", 1.5), ("b", -0.8), ("c", 1.0)):
        scene = barn()
        scene[10:20, 10:20] = 35
        scene[10:15, 10:20] -= 6 * (name == "c")
        frame(tmp_path, name, scene + np.float32(drift))
    a, b, c = measure(tmp_path, reference="11,11,19,19", reference_celsius=35)
    assert [a["celsius"], a["drift_correction"], b["celsius"], b["drift_correction"]] == pytest.approx(
        [38, -1.5, 38, 0.8], abs=1e-4
    )
    assert (c["flags"], c["drift_correction"]) == ("reference_hidden", None)


def test_a_references_own_emissivity_is_allowed_for(tmp_path):
    counts = counts_for(barn())
    counts[10:20, 10:20] = counts_for(35, emissivity=0.9)
    (tmp_path / "a.fff").write_bytes(fff(counts)), voc(tmp_path / "a.xml", [("ear", EAR)], (160, 120))
    (row,) = measure(tmp_path, reference=(11, 11, 19, 19), reference_celsius=35, reference_emissivity=0.9)
    assert row["celsius"] == pytest.approx(38, abs=0.01)


def test_the_summary_is_one_robust_value_per_animal_per_round(tmp_path):
    root = tmp_path / "barn"
    for second, celsius in enumerate([37.8, 38.0, 38.2, 38.1, 43.0]):
        frame(root / "one", f"sow_7_2025-05-24-08-00-0{second}", barn(celsius=celsius))
    frame(root / "one", "sow_7_2025-05-24-16-00-00", barn(celsius=39.5))
    frame(root / "one", "sow_10_2025-05-24-08-00-09", boxes=[])
    frame(root / "two", "sow_7_2025-05-24-08-10-00", barn(celsius=37))
    frame(root / "two", "stray")
    found = [
        [row[name] for name in ("animal", "round", "celsius", "spread", "count")]
        for row in summary(root, tmp_path, pattern="sow_{animal}_*")
    ]
    assert found == [
        ["7", "barn/one", "38.1", "0.148", "5"],
        ["7", "barn/one", "39.5", "", "1"],
        ["7", "barn/two", "37.0", "", "1"],
        ["10", "barn/one", "", "", "0"],
    ]
    assert "no ear" in {row["status"] for row in rows(tmp_path / "out/ears.csv")}


def test_metadata_names_the_animal_and_a_conflict_names_none(tmp_path):
    for name in ("sow7", "sow8"):
        frame(tmp_path / "images", name)
    write(
        tmp_path / "metadata.csv",
        "Round 3\nFile;Animal;Round;Date;Time\nimages/sow7.tif;7;am;24.05.2025;08:54\nsow8.tif;9;am;;",
    )
    first, second = measure(tmp_path / "images", pattern="sow{animal}")
    assert (first["animal"], first["round"], str(first["time"])) == ("7", "am", "2025-05-24 08:54:00")
    assert (second["animal"], second["flags"]) == (None, "animal_conflict")


def test_three_ears_in_a_frame_are_not_all_one_animals(tmp_path):
    frame(tmp_path, "sow7", boxes=[EAR, (71, 45, 93, 63), (72, 46, 92, 62)])
    assert all("several_animals" in row["flags"] for row in measure(tmp_path, pattern="sow{animal}"))


@pytest.mark.parametrize(
    "table",
    [
        "animal,time\nA,2025-05-24 10:54:10\nB,2025-05-24 10:54:14.5",
        "Tag,Timestamp\nB,2025-05-24T08:54:14.5Z\nA,2025-05-24T08:54:10Z",
        "Reader 2\n\nRFID;Date;Time\nA;24.05.2025;10:54:10\n;;\nB;24.05.2025;10:54:14,5",
        "stall\ttime\nA\t5/24/2025 10:54:10 AM\nB\t5/24/2025 10:54:14.5 AM",
        "id,ear tag,time\n1,A,2025-05-24 10:54:10 GMT+2\n2,B,2025-05-24 11:54:14.5 UTC+03:00",
        f"animal,time\nA,{START}\nB,{START + 4.5}",
        "animal,start,end\nA,24 May 2025 10:54:00,24 May 2025 10:54:11.5\nB,2025/05/24 10:54:13,2025/05/24 10:54:14.5",
    ],
)
def test_reads_are_matched_by_time_and_a_close_call_stays_unknown(tmp_path, table):
    (tmp_path / "a.seq").write_bytes(b"".join(fff(counts_for(barn()), seconds=START + n) for n in (0, 1, 2, 3, 4, 9)))
    voc(tmp_path / "a.xml", [("ear", EAR)], (160, 120))
    found = measure(tmp_path, reads=write(tmp_path / "reads.csv", table))
    assert [row["animal"] for row in found] == ["A", "A", None, "B", "B", None]


def test_an_ambiguous_date_is_not_guessed(tmp_path):
    frame(tmp_path, "2025-02-01-08-00-00")
    reads = write(tmp_path / "reads.csv", "animal,time\nA,01/02/2025 08:00:00")
    with pytest.raises(lv.InputError, match=r"line 2.*day first or month first"):
        measure(tmp_path, reads=reads)
    assert measure(tmp_path, reads=reads, day_first=True)[0]["animal"] == "A"
    with pytest.raises(lv.InputError, match="no frame lies within"):
        lv.temperature(tmp_path, tmp_path / "o.csv", boxes=tmp_path, reads=reads, day_first=False).faults.raise_if_any(
            "It"
        )
    for time in ("08:00:00", "25-02-01 08:00:00", "2025-02-01 08:00:00 +9900"):
        with pytest.raises(lv.InputError, match="not a date with a time"):
            measure(tmp_path, reads=write(reads, f"animal,time\nA,{time}"))
    with pytest.raises(lv.InputError, match="its times are UTC"):
        measure(tmp_path, reads=write(reads, "animal,time\nA,2025-02-01T08:00:00Z"))
    overnight = write(reads, "animal,date,start,end\nA,2025-01-31,23:50,08:10\nB,2025-02-01,09:00,")
    assert measure(tmp_path, reads=overnight)[0]["animal"] == "A"


def test_boxes_from_a_table_follow_the_frames_of_a_recording(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([barn(), barn(ear=(20, 20, 50, 50), celsius=36), barn()]))
    table = write(
        tmp_path / "found.csv", "file;frame;x1;y1;x2;y2\na.npy;0;70;44;94;64\na.npy;1;20,0;20;50;50\na.npy;2;;;;"
    )
    found = lv.measure_temperatures(tmp_path / "a.npy", boxes=table)
    assert [(row["status"], row["celsius"]) for row in found] == [("ok", 38), ("ok", 36), ("no ear", None)]


def test_a_picture_beside_its_export_is_one_frame(tmp_path):
    false_colour(barn()).resize((320, 240), box=(40, 30, 120, 90)).save(tmp_path / "a.jpg")
    np.savetxt(tmp_path / "a.csv", barn(), "%.2f", ";")
    voc(tmp_path / "a.xml", [("ear", (120, 56, 216, 136))], (320, 240))
    (row,) = measure(tmp_path)
    assert (row["file"][-5:], row["min_celsius"], row["sensor_x1"], row["sensor_x2"]) == ("a.csv", 38, 70, 94)
    table = write(tmp_path / "boxes.csv", "file,x1,y1,x2,y2,box_on\na.jpg,70,44,94,64,sensor")
    assert next(lv.measure_temperatures(tmp_path, boxes=table))["min_celsius"] == 38


def test_a_namesake_from_another_day_lends_neither_its_animal_nor_its_boxes(tmp_path):
    first, second = (frame(tmp_path / day / "cam", "IR_1") for day in ("day1", "day2"))
    write(tmp_path / "metadata.csv", "file,animal\nday1/cam/IR_1.tif,A")
    assert [measure(day)[0]["animal"] for day in (first, second)] == ["A", None]
    table = write(tmp_path / "boxes.csv", f"file,x1,y1,x2,y2\n{first / 'IR_1.tif'},70,44,94,64")
    write(tmp_path / "labels/day1/IR_1.txt", "0 .5 .5 .2 .2")
    for boxes in (table, tmp_path / "labels"):
        assert len(list(lv.measure_temperatures([first, first / ".." / "cam"], boxes=boxes))) == 1
        with pytest.raises(lv.InputError, match="labels for any of the files"):
            list(lv.measure_temperatures(second, boxes=boxes))


def test_nothing_in_a_folder_is_passed_over_in_silence(tmp_path):
    frame(tmp_path), write(tmp_path / "failed.csv", "")
    (tmp_path / "a.seq").write_bytes(fff(counts_for(barn())) * 2)
    np.savetxt(tmp_path / "b.csv", barn(), "%.2f", ",", header=",".join(f"V{n}" for n in range(160)), comments="")
    table, faults = write(tmp_path / "boxes.csv", "file,x1,y1,x2,y2\na.tif,70,44,94,64\nb.csv,70,44,94,x"), lv.Faults()
    found = [(row["file"][-5:], row["status"]) for row in lv.measure_temperatures(tmp_path, faults, boxes=table)]
    assert sorted(found) == [("a.seq", "no labels")] * 2 + [("a.tif", "ok"), ("b.csv", "no labels")]
    assert sorted(fault.place[-10:] for fault in faults) == ["failed.csv", "sv, line 3"]


def test_one_bad_file_is_named_and_the_rest_are_written(tmp_path):
    root = tmp_path / "in"
    for name in ("=a", "b", "c"):
        frame(root, name)
    write(root / "b.tif", "broken"), picture(root / "d.jpg"), write(root / "metadata.csv", "file,animal\n=a.tif,=1+1")
    before = snapshot(root)
    for _ in range(2):
        code, output = command(
            "temperature", root, "--boxes", root, "--output", tmp_path / "o.csv", "--pictures", tmp_path / "p"
        )
        assert code == 1 and "b.tif" in output and "d.jpg: holds no temperatures" in output
    assert [row["animal"] for row in rows(tmp_path / "o.csv")] == ["'=1+1", ""]
    assert rows(tmp_path / "o-summary.csv")[0]["animal"] == "'=1+1"
    assert Image.open(tmp_path / "p/c.tif.jpg").width > 640 and snapshot(root) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "either a model"),
        (["--boxes", "elsewhere"], "no such file"),
        (["--boxes", ".", "--emissivity", "98"], "emissivity=98.0: should be less than"),
        (["--boxes", ".", "--humidity", "0.6"], "write 60"),
        (["--boxes", ".", "--reference", "1,2,3"], "x1,y1,x2,y2"),
        (["--boxes", ".", "--pattern", "cow{animal}"], "fits no file"),
        (["--boxes", ".", "--classes", "eer"], "Did you mean ear"),
        (["--boxes", ".", "--emissivity", "0.9"], "finished temperatures"),
    ],
)
def test_bad_settings_exit_with_2_and_write_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(frame(tmp_path))
    code, output = command("temperature", "a.tif", *options)
    assert code == 2 and message in output and not list(tmp_path.glob("*.csv"))


def test_the_generated_sows_ear_temperatures_are_recovered(tmp_path):
    generate_sows(tmp_path / "sows", sows=12, seed=3)
    truth = {row["animal"]: float(row["ear_base_celsius"]) for row in rows(tmp_path / "sows/metadata.csv")}
    found = summary(tmp_path / "sows", tmp_path)
    assert {row["animal"]: float(row["celsius"]) for row in found} == pytest.approx(truth, abs=0.2)
    assert sum(int(row["left_out"]) for row in found) < 0.15 * sum(int(row["count"]) for row in found)


def test_real_piglets_give_their_published_maxima(shared, tmp_path):
    folder = shared / "thermal/piglets"
    published = rows(folder / "rectal.csv")
    for row in published:
        write(tmp_path / row["file"].replace(".jpg", ".txt"), "0 .5 .5 1 1")
    found = list(lv.measure_temperatures(folder, boxes=tmp_path, pattern="piglet_{animal}_*"))
    assert [row["animal"] for row in found] == [row["piglet_id"] for row in published]
    assert [row["max_celsius"] for row in found] == pytest.approx(
        [float(r["frame_max_c"]) for r in published], abs=0.006
    )
