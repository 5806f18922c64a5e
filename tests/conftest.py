import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import livestock_vision as lv
from tests.builders import TINY, blob_dataset

if "PYTEST_XDIST_WORKER" in os.environ:
    # Two tests at a time on a thread each are quicker than one on two.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _quick_fits(tmp_path_factory):
    """Only the tests that ask for variants wait for them, and what is compiled stays out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("livestock_vision.training.finishing.is_quick", lambda _: False)
        patch.setattr("livestock_vision.inference.choice.cache_folder", tmp_path_factory.getbasetemp)
        yield


@pytest.fixture(scope="session")
def shared():
    """Real public data, which lies beside the checkout and is not part of it."""
    path = Path(os.environ.get("LIVESTOCK_VISION_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not path.is_dir():
        pytest.skip("the real datasets are not here")
    return path


@pytest.fixture(scope="session")
def blobs(tmp_path_factory):
    return blob_dataset(tmp_path_factory.mktemp("blobs"))


@pytest.fixture(scope="session")
def run(blobs, tmp_path_factory):
    """A small detector that has learnt the blobs. Tests must not change its folder."""
    output = tmp_path_factory.mktemp("runs") / "blobs"
    return lv.train("pig_ear", {**TINY, "data.root": blobs, "output": output, "trainer.max_epochs": 30})
