import json
import shutil

import h5py
import numpy as np
import pytest
import sleap_io
from PIL import Image

from livestock_vision import InputError, Skeleton
from livestock_vision.data.pose_canvas import framing, poses_from_overhead, usual_length
from livestock_vision.data.pose_labels import read_poses
from livestock_vision.data.pose_splits import PoseSplitter
from livestock_vision.data.sides import with_sides
from livestock_vision.formats.skeletons import PIG_SKELETON, read_skeleton
from livestock_vision.settings import DataSettings
from tests.builders import coco_poses, picture, snapshot, video, write

NAN = float("nan")
HEADER = "scorer,Ann,Ann,Ann,Ann\nbodyparts,snout,snout,tail,tail\ncoords,x,y,x,y\n"
TABLE = HEADER + "labeled-data/v/a.png,10.25,20,30,40\nlabeled-data/v/b.png,1,2,,\n"


def read(root, **settings):
    return read_poses(root, DataSettings(**settings))


def points(dataset):
    return np.concatenate([item.labels.xy for item in dataset.items])


def project(root, table):
    for name in "ab":
        picture(root / f"labeled-data/v/{name}.png")
    write(root / "labeled-data/v/CollectedData_Ann.csv", table)
    return root


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.replace("/", "\\").replace("\n", "\r\n"),
        TABLE.replace("/", ",").replace("scorer", "scorer,,").replace("parts", "parts,,").replace("coords", "coords,,"),
        TABLE.replace("bodyparts", "individuals,m,m,m,m\nbodyparts"),
        TABLE.replace(",", ";").replace("10.25", "10,25"),
        "\ufeffTrial 4\n\n" + TABLE.replace("coords,x,y", "Coords,X,Y").replace(",,\n", ",NaN,NaN\n,,,,\n"),
    ],
)
def test_a_deeplabcut_table_reads_alike_however_it_was_saved(tmp_path, table):
    dataset = read(project(tmp_path, table))
    assert dataset.classes.skeleton.names == ("snout", "tail")
    np.testing.assert_array_equal(points(dataset), [[[10.75, 20.5], [30.5, 40.5]], [[1.5, 2.5], [NAN, NAN]]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.png,1,2,3,", "line 4: cannot be read as coordinates .a point has only one"),
        ("a.png,1,2,x,4", "line 4: cannot be read as coordinates"),
        ("a.png,1,2,3,4,5", "line 4: has more cells"),
        ("a.png,1,2,300,4", "line 4, tail: the point lies well outside"),
        ("a.png,1,2,inf,4", "well outside"),
        ("a.png,0.1,0.2,0.3,0.4", "within the first pixel"),
        ("c.png,1,2,3,4", "c.png: a label with no image"),
        ("a.png,1,2,3,4\na.png,1,2,3,5", "labelled differently"),
    ],
)
def test_a_bad_deeplabcut_row_is_named(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        read(project(tmp_path, f"{HEADER}labeled-data/v/{row}\n"))


def test_a_row_with_no_point_is_not_taken_for_an_empty_pen(tmp_path):
    project(tmp_path, TABLE.replace("1,2,,", ",,,"))
    assert [len(item.labels) for item in read(tmp_path).items] == [1]
    assert [len(item.labels) for item in read(tmp_path, unlabelled="background").items] == [1, 0]


def test_deeplabcuts_pickled_twin_is_never_opened(tmp_path):
    project(tmp_path, TABLE).joinpath("labeled-data/v/CollectedData_Ann.csv").rename(tmp_path / "CollectedData_A.h5")
    with pytest.raises(InputError, match="is never opened"):
        read(tmp_path)


def test_a_project_gives_its_edges_and_may_gain_points(tmp_path):
    project(tmp_path, TABLE)
    write(tmp_path / "config.yaml", "skeleton:\n- [tail, ear]\n- [bodypart1, bodypart2]\n")
    picture(tmp_path / "labeled-data/w/a.png")
    later = "scorer,A,A,A,A,A,A\nbodyparts,tail,tail,ear,ear,Snout,Snout\ncoords,x,y,x,y,x,y\n"
    write(tmp_path / "labeled-data/w/CollectedData_Ann.csv", later + "labeled-data/w/a.png,1,2,3,4,5,6\n")
    dataset = read(tmp_path / "config.yaml")
    assert dataset.classes.skeleton == Skeleton(("tail", "ear", "Snout"), ((0, 1),))
    np.testing.assert_array_equal(points(dataset)[0], [[30.5, 40.5], [NAN, NAN], [10.75, 20.5]])
    write(tmp_path / "labeled-data/v/CollectedData_Ann.csv", TABLE.replace("tail", "rump"))
    with pytest.raises(InputError, match=r"has the points rump, which .* lacks"):
        read(tmp_path)


@pytest.mark.parametrize("name", ["dlc", "madlc", "maudlc"])
def test_real_deeplabcut_tables_read_as_sleap_io_reads_them(shared, tmp_path, name):
    source = shared / "pose-formats/deeplabcut/labeled-data/video"
    for version in ("", "_v2"):
        (folder := tmp_path / f"p{version}/labeled-data/video").mkdir(parents=True)
        for file in (*source.glob("*.png"), source / f"{name}_testdata{version}.csv"):
            shutil.copyfile(file, folder / file.name)
        theirs = sleap_io.load_dlc(str(folder / file.name))
        order = theirs.skeleton.match_nodes(["A", "B", "C"])[0]
        expected = np.array([one.numpy()[order] for frame in theirs for one in frame.instances])
        expected = expected[~np.isnan(expected).all(axis=(1, 2))]
        np.testing.assert_array_equal(points(read(folder.parents[1])), expected + 0.5)


def test_the_real_cattle_and_mouse(shared):
    cattle, mouse = read(shared / "cattle-pose/A"), read(shared / "mouse-openfield")
    assert (len(cattle), cattle.classes.names, len(mouse)) == (206, ("cattle",), 116)
    assert "Left and right pairs: fl1/fr1, fl2/fr2, bl1/br1 and bl2/br2." in cattle.notes
    assert mouse.classes.skeleton.swaps == (0, 2, 1, 3)
    assert cattle.classes.skeleton.edges[0] == (2, 1) and points(mouse)[0, 0] == pytest.approx((22.021, 265.928))


@pytest.mark.parametrize(
    ("folder", "overhead"),
    [("mouse-openfield", True), ("cattle-pose/B", False), ("cattle-pose/C", False), ("pose-formats/yolo", False)],
)
def test_a_view_from_above_is_told_from_one_from_the_side(shared, folder, overhead):
    assert poses_from_overhead(read(shared / folder)) is overhead


@pytest.mark.parametrize(("left_hoof", "overhead"), [((30, 10), True), ((34, 38), False)])
def test_animals_that_all_face_one_way_may_still_be_seen_from_above(tmp_path, left_hoof, overhead):
    picture(tmp_path / "a.png")
    coco_poses(
        tmp_path / "k.json", {"a.png": [[(50, 25), (10, 25), left_hoof, (30, 40)]]}, ["nose", "tail", "fl", "fr"]
    )
    assert poses_from_overhead(read(tmp_path)) is overhead


def test_real_yolo_horses_have_no_pairs_to_trust(shared):
    horses = read(shared / "pose-formats/yolo")
    item = next(item for item in horses.items if "horse-153" in item.file)
    assert np.flatnonzero(item.labels.labelled[0]).tolist() == [6, 12, 13]
    assert item.labels.xy[0, 12] / item.image.size == pytest.approx((0.412761, 0.120582), abs=1e-5)
    assert horses.classes.skeleton.swaps is None


def test_coco_keypoints_on_a_turned_photo_and_an_animal_with_only_a_box(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (100, 50)).save(tmp_path / "a.jpg", exif=exif)
    path = coco_poses(tmp_path / "k.json", {"a.jpg": [[(10, 5), (NAN, NAN)], [(NAN, NAN)] * 2]}, ["nose", "tail"])
    content = json.loads(path.read_text())
    content["images"][0] |= {"width": 100, "height": 50}
    content["annotations"][1]["bbox"] = [0, 0, 20, 10]
    write(path, json.dumps(content))
    poses = read(tmp_path).items[0].labels
    np.testing.assert_allclose(poses.xy[0], [(45, 10), (NAN, NAN)])
    np.testing.assert_allclose(poses.xyxy[1], (40, 0, 50, 20))


def test_yolo_pose_with_names_pairs_and_two_numbers_a_point(tmp_path):
    picture(tmp_path / "images/a.png")
    write(tmp_path / "labels/a.txt", "0 .5 .5 .4 .4 .1 .2 0 0 .3 .4\n0 .5 .5 .4 .4 -1 -1 .2 .2 .3 .4\n")
    described = "names: [pig]\nkpt_shape: [3, 2]\nflip_idx: [0, 2, 1]\nkpt_names: {0: [nose, a, b]}\n"
    write(tmp_path / "data.yaml", described)
    dataset = read(tmp_path)
    assert dataset.classes.skeleton == Skeleton(("nose", "a", "b"), (), (0, 2, 1))
    np.testing.assert_allclose(
        points(dataset), [[(10, 10), (NAN, NAN), (30, 20)], [(NAN, NAN), (20, 10), (30, 20)]], 1e-6
    )
    for text, message in {
        described.replace("0, 2, 1", "0, 2, 2"): "one-sided swap",
        "names: [pig]\nkpt_shape: [4, 2]": r"a.txt, line 1: 6 numbers do not make 4 points",
        "names: [pig]": "YOLO pose with kpt_shape",
    }.items():
        write(tmp_path / "data.yaml", text)
        with pytest.raises(InputError, match=message):
            read(tmp_path)


def test_deepposekit_gives_only_finished_frames(shared, tmp_path):
    source = shared / "pose-formats/deepposekit/fly"
    with pytest.raises(InputError, match="none of its 100 frames has every point marked"):
        read(source)
    for file in source.iterdir():
        shutil.copyfile(file, tmp_path / file.name)
    with h5py.File(path := tmp_path / "example_annotation_set.h5", "r+") as file:
        file["annotated"][3:8:4], file["annotated"][9, :5], file["annotations"][7, 1] = True, True, -99999
        expected, pixels = file["annotations"][[3, 7]] + 0.5, file["images"][3][..., 0]
    with pytest.raises(InputError, match="line 14: midlegR3 swaps with midlegL2, which does not"):
        read(path)
    write(table := tmp_path / "skeleton.csv", table.read_text().replace("midlegR2,midlegL2", "midlegR2,midlegL3"))
    expected[1, 1], before = NAN, snapshot(tmp_path)
    dataset = read(path)
    np.testing.assert_allclose(points(dataset), expected, atol=1e-4)
    assert np.abs(dataset.frame(dataset.items[0]).pixels.astype(int) - pixels).mean() < 1
    assert dataset.classes.skeleton.names[1] == "eyeL" and (1, 2) in dataset.classes.skeleton.pairs
    assert snapshot(tmp_path) == before


def test_a_real_sleap_package(shared):
    dataset = read(shared / "pose-formats/sleap/minimal_instance.pkg.slp")
    assert dataset.items[0].image.size == (384, 384) and dataset.classes.skeleton.edges == ((0, 1),)
    assert points(dataset)[1, 1] == pytest.approx((279.135, 203.866), abs=1e-3)


def sleap_project(path, videos, frames, x=5):
    skeleton, labelled = sleap_io.Skeleton(["a", "b"], symmetries=[("a", "b")]), []
    for name in videos:
        clip = sleap_io.Video(name, open_backend=False)
        for index in frames:
            own = sleap_io.Instance.from_numpy(np.array([[x, index], [20, 20.0]]), skeleton)
            guess = sleap_io.PredictedInstance.from_numpy(np.array([[1, 1], [2, 2.0]]), skeleton)
            labelled.append(sleap_io.LabeledFrame(clip, index, [guess, own]))
    sleap_io.Labels(labelled).save(str(path), embed=False)


def test_sleap_labels_find_their_moved_videos_and_keep_each_on_one_side(tmp_path):
    names = [f"C:\\old\\day{day}\\pen.mp4" for day in range(5)]
    for day in range(5):
        (tmp_path / f"day{day}").mkdir()
        video(tmp_path / f"day{day}/pen.mp4", [np.full((32, 48, 3), 40 * day + 8 * n, np.uint8) for n in range(5)])
    sleap_project(tmp_path / "labels.v001.slp", names, [1])
    sleap_project(tmp_path / "labels.v002.slp", names, [1, 3])
    dataset = read(tmp_path)
    seen = sorted((round(dataset.frame(item).pixels.mean() / 8), item.labels.xy[0, 0, 1]) for item in dataset.items)
    assert seen == [(5 * day + n, n + 0.5) for day in range(5) for n in (1, 3)]
    assert dataset.classes.skeleton.swaps == (1, 0) and len(points(dataset)) == 10
    sides = {}
    for item in PoseSplitter(DataSettings())(dataset).items:
        sides.setdefault(round(dataset.frame(item).pixels.mean() / 8) // 5, set()).add(item.split)
    assert [len(splits) for splits in sides.values()] == [1] * 5

    sleap_project(tmp_path / "labels.v003.slp", names, [1], x=9)
    with pytest.raises(InputError, match="labelled differently"):
        read(tmp_path)
    for videos, frames, message in (
        (names[:1], [7], "ends before frame 7"),
        (["gone.mp4"], [0], "gone.mp4 is not"),
        (names[:2], [0], "would both be"),
    ):
        sleap_project(tmp_path / "day0/x.slp", videos, frames)
        with pytest.raises(InputError, match=message):
            read(tmp_path / "day0/x.slp")


@pytest.mark.parametrize("name", ["a.slp", "a.h5"])
def test_a_damaged_container_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"{name}: cannot be read"):
        read(write(tmp_path / name, "not HDF5"))


def test_a_sleap_project_that_was_trained_in_and_exported_gives_each_frame_once(tmp_path):
    rng = np.random.default_rng(0)
    frames = [np.kron(rng.integers(0, 255, (4, 6, 1)), np.ones((8, 8, 3))).astype(np.uint8) for _ in range(4)]
    clip = str(video(tmp_path / "pen.mp4", frames))
    for name, labelled in {"field_test.slp": range(4), "labels_gt.train.slp": [0], "labels_gt.val.slp": [1]}.items():
        sleap_project(tmp_path / name, [clip], labelled)
    labels = sleap_io.load_slp(str(tmp_path / "field_test.slp"))
    labels.save(str(tmp_path / "field_test.pkg.slp"), embed="user")
    for frame in labels:
        frame.instances = frame.predicted_instances
    labels.save(str(tmp_path / "predictions.slp"), embed=False)
    assert [item.split for item in read(tmp_path).items] == [None] * 4


def test_a_deeplabcut_project_that_was_trained_in_gives_only_its_labels(tmp_path):
    for name in ("test1", "b", "c", "d", "e"):
        for file in (f"{name}/a.png", f"{name}/b.png", f"{name}_labeled/a_bodypart.png"):
            picture(tmp_path / "labeled-data" / file)
        write(tmp_path / f"labeled-data/{name}/CollectedData_Ann.csv", TABLE.replace("/v/", f"/{name}/"))
    write(tmp_path / "dlc-models/iteration-0/train/log.txt", "")
    for root in (tmp_path, tmp_path / "labeled-data"):
        dataset = read(root, unlabelled="background")
        assert [item.split for item in dataset.items] == [None] * 10
        assert "keeping each clip on one side" in " ".join(PoseSplitter(DataSettings())(dataset).notes)


def test_a_crowd_is_not_an_animal_and_a_stale_edge_is_dropped(tmp_path):
    picture(tmp_path / "a.png")
    path = coco_poses(tmp_path / "k.json", {"a.png": [[(5, 5), (15, 9)], [(NAN, NAN)] * 2]}, ["nose", "tail"])
    content = json.loads(path.read_text())
    content["categories"][0]["skeleton"] = [[1, 2], [1, 5]]
    content["annotations"][1] |= {"bbox": [0, 0, 90, 40], "iscrowd": 1}
    write(path, json.dumps(content))
    dataset = read(tmp_path)
    assert dataset.classes.skeleton.edges == ((0, 1),) and usual_length(dataset) == 10
    assert framing(dataset.items[0].labels, 10, 0.15).crowd.tolist() == [False, True]


def test_stated_pairs_do_not_vouch_for_the_other_points_unless_the_user_listed_them():
    skeleton = Skeleton(("a", "b", "left_paw", "rigth_paw"), (), (1, 0, 2, 3))
    assert [with_sides(skeleton, settled)[0].swaps for settled in (False, True)] == [None, (1, 0, 2, 3)]


def test_the_papers_skeleton():
    pig = read_skeleton(PIG_SKELETON)
    assert (len(pig), pig.parents, pig.pairs) == (9, [-1, 0, 1, 2, 2, 7, 7, 2, 7], [(3, 4), (5, 6)])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,,\nb,c,", "line 3: the parent c is not a point"),
        ("a,,\nb,c,\nc,b,", r"line 3: its parents form a cycle \(b > c > b\)"),
        ("a,a,\nb,,", "line 2: its parents form a cycle"),
        ("a,,\nb,a,c\nc,a,", "line 3: b swaps with c, which does not swap with it"),
        ("a,,\nA,,", "line 3: A is listed twice"),
        ("a,,", "2 to 200 points, not 1"),
    ],
)
def test_a_bad_skeleton_names_its_line(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read_skeleton(write(tmp_path / "s.csv", f"name,parent,swap\n{rows}\n"))


def test_a_skeleton_file_picks_and_orders_points_by_name(tmp_path):
    picture(tmp_path / "a.png")
    coco_poses(tmp_path / "k.json", {"a.png": [[(5, 5), (6, 6), (7, 7)]]}, ["nose", "ear", "tail base"])
    write(tmp_path / "Skeleton.csv", "Name;Parent;Swap\nTail_Base;;\nnose;tail base;\n")
    dataset = read(tmp_path)
    assert dataset.classes.skeleton == Skeleton(("Tail_Base", "nose"), ((0, 1),), (0, 1))
    np.testing.assert_allclose(points(dataset), [[(7, 7), (5, 5)]])
    with pytest.raises(InputError, match="has the point head, which the labels"):
        read(tmp_path, skeleton="pig")


@pytest.mark.parametrize(
    ("names", "swaps"),
    [
        ("nose left_ear right_ear", (0, 2, 1)),
        ("l_ear r_ear tail", (1, 0, 2)),
        ("earL earR", (1, 0)),
        ("fl1 fl2 fr1 fr2 F B", (2, 3, 0, 1, 4, 5)),
        ("LF_hoof RF_hoof LeftRear right-rear spine1 spine2 spine3", (1, 0, 3, 2, 4, 5, 6)),
        ("left_ear right_ear left_eye", None),
        ("earL earR hoof_FL", None),
        ("earL earR eye1 eye2", None),
        ("earL earR hoof1 hoof2 hoof3 hoof4", None),
        ("earL earR ear1_tip ear2_tip", None),
        ("earL earR near_knee off_knee", None),
        ("oreille_g oreille_d", None),
        ("ll lr rl rr", None),
        ("point_1 point_2 point_3", None),
    ],
)
def test_left_and_right_come_from_names_or_mirroring_is_off(names, swaps):
    skeleton, note = with_sides(Skeleton(tuple(names.split())))
    assert skeleton.swaps == swaps and ("not mirrored" in note) == (swaps is None)
