"""What the library imports, connects to and changes, each seen in a process of its own."""

import os
import tomllib
import zipfile
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from livestock_vision.models.weights import fetch
from livestock_vision.settings import ModelSettings
from tests.builders import REPOSITORY, TINY, as_words, python
from tests.flir_files import frame

# Every attempt to reach the network is printed and refused.
NO_NETWORK = """
import sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print("NETWORK", event, arguments)
        raise OSError("no network")
sys.addaudithook(refuse)
"""
COMMAND = """
import sys
from livestock_vision.cli.app import app
try:
    app(sys.argv[1:])
finally:
    print("IMPORTED", *(name for name in ("torch", "lightning", "ultralytics") if name in sys.modules), ".")
"""
# ultralytics mutes its analytics under pytest.
USER = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST", "YOLO", "HF_HUB_OFF"))}


def test_help_prediction_and_check_import_no_torch(run, blobs, tmp_path):
    predict = ["predict", run.path, blobs / "0.png", "--output", tmp_path / "o.csv", "--pictures", tmp_path / "p"]
    sow = frame(tmp_path / "sow")
    measure = ["temperature", sow, "--boxes", sow, "--output", tmp_path / "t.csv"]
    for words in (["fit", "--help"], predict, measure, ["check", blobs, "--output", tmp_path / "c"]):
        result = python("-c", NO_NETWORK + COMMAND, *words, env=USER)
        assert result.returncode == 0 and "IMPORTED ." in result.stdout and "NETWORK" not in result.stdout


def only_for_prediction():
    """A script's first lines, which hide every package that requirements-predict.txt does not bring."""
    lines = (REPOSITORY / "requirements-predict.txt").read_text().splitlines()
    wanted, brought = [line for line in lines if not line.startswith("#")], {"livestock-vision"}
    assert set(wanted) <= set(tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["dependencies"])
    for needed in (Requirement(line) for line in wanted):
        if (name := canonicalize_name(needed.name)) not in brought and (not needed.marker or needed.marker.evaluate()):
            brought.add(name)
            wanted += metadata.requires(name) or ()
    owners = metadata.packages_distributions().items()
    hidden = {module for module, names in owners if brought.isdisjoint(map(canonicalize_name, names))}
    assert {"torch", "sklearn", "onnx", "pandas"} <= hidden
    return f"import sys; sys.modules.update(dict.fromkeys({hidden} - sys.modules.keys() - sys.stdlib_module_names))\n"


def test_the_install_for_prediction_predicts_and_measures_and_says_that_it_cannot_train(run, blobs, tmp_path):
    script, sow = only_for_prediction() + COMMAND, frame(tmp_path / "sow")
    predict = ["predict", run.path, blobs / "0.png", "-o", "o.csv", "--pictures", "p", "--coco", "o.json"]
    for words in (predict, ["temperature", sow, "--boxes", sow, "-o", "t.csv", "--pictures", "q"]):
        result = python("-c", script, *words, cwd=tmp_path, env=USER)
        assert result.returncode == 0, result.stderr
    result = python("-c", script, "fit", "pig_ear", cwd=tmp_path, env=USER)
    assert result.returncode == 2 and "full install" in result.stderr and "Traceback" not in result.stderr


def test_a_name_outside_the_terminals_encoding_is_printed_all_the_same(tmp_path):
    sow = frame(tmp_path / "sow")
    words = ["temperature", sow, "--boxes", sow, "--output", tmp_path / "猪.csv"]
    result = python("-m", "livestock_vision", *words, env=USER | {"PYTHONIOENCODING": "cp1252"})
    assert result.returncode == 0 and "\\u732a.csv" in result.stdout


def test_with_weights_in_the_cache_training_connects_to_nothing(blobs, tmp_path):
    fetch(f"timm/{ModelSettings().name}", "model.safetensors")
    cases = {"model.pretrained=true": "IMPORTED torch lightning .", "model.name=yolo11n": "lightning ultralytics ."}
    for number, (setting, imported) in enumerate(cases.items()):
        words = [*as_words(TINY), setting, f"data.root={blobs}", f"output={tmp_path / str(number)}"]
        result = python("-c", NO_NETWORK + COMMAND, "fit", "pig_ear", *words, env=USER)
        assert result.returncode == 0, result.stderr
        assert "NETWORK" not in result.stdout and imported in result.stdout
        assert "Warning" not in result.stderr


def test_with_no_network_and_no_cache_the_message_says_what_to_fetch(blobs, tmp_path):
    words = ["fit", "pig_ear", f"data.root={blobs}", f"output={tmp_path / 'run'}"]
    result = python("-c", NO_NETWORK + COMMAND, *words, env=USER | {"HF_HUB_CACHE": str(tmp_path / "empty")})
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert f"{ModelSettings().name}/resolve/main/model.safetensors" in result.stderr
    assert result.stdout.count("NETWORK") == 1


def test_importing_ultralytics_leaves_the_process_as_it_was():
    script = """
import os, cv2, numpy, torch, torchvision, PIL.Image, livestock_vision
def state():
    return (torch.save, PIL.Image.open, cv2.imread, cv2.getNumThreads(), torch.get_num_threads(),
            dict(os.environ), numpy.get_printoptions(), str(torch.arange(99)))
before = state()
import livestock_vision.models.ultralytics_parts
print(state() == before)
"""
    assert python("-c", script, env=USER).stdout == "True\n"


def test_the_wheel_carries_its_recipes_and_trains_from_any_folder(blobs, tmp_path):
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=REPOSITORY).returncode == 0
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {"livestock_vision/py.typed", "livestock_vision/_recipes/pig_ear.yaml"} <= set(wheel.namelist())
        wheel.extractall(tmp_path / "site")
    words = ["pig_ear", *as_words(TINY), f"data.root={blobs}", "output=run"]
    result = python(
        "-m", "livestock_vision.fit", *words, cwd=tmp_path, env=USER | {"PYTHONPATH": str(tmp_path / "site")}
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "run/report.html").is_file()
