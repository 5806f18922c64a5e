import re
from datetime import timedelta

import pytest

from livestock_vision import InputError
from livestock_vision.settings import Recipe
from livestock_vision.sweeps.plan import plan_sweep
from livestock_vision.sweeps.trials import trials_of
from livestock_vision.training.loop import trainer_arguments
from livestock_vision.training.preparation import settings_for
from livestock_vision.training.recipes import find_recipe, flatten, load_recipe, recipe_text
from livestock_vision.training.registry import find_task
from tests.builders import REPOSITORY, write


def recipe(*words):
    return load_recipe(find_recipe("pig_ear"), words)


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("optimizer.lr=1e-3", 0.001),
        ("data.classes=007", "007"),
        ("data.classes=no", "no"),
        ("data.classes=eye, head", ["eye", "head"]),
        ("data.classes={0: pig, dog: null}", {"0": "pig", "dog": None}),
        ("data.group_by=pen,day", ["pen", "day"]),
        ("data.split=Supplied", "supplied"),
        ("model.pretrained=False", False),
        ("trainer.limit_val_batches=0.5", 0.5),
        ("trainer.devices=[0]", [0]),
        ("trainer.max_time={minutes: 1.5}", "00:00:01:30"),
        ("trainer.max_time=10:00:00:00", "10:00:00:00"),
        ("augment.extra={Blur: {p: 0.1, blur_limit: [3, 5]}}", {"Blur": {"p": 0.1, "blur_limit": [3, 5]}}),
    ],
)
def test_overrides_are_typed_and_survive_saving(tmp_path, word, value):
    settings = recipe(word)
    assert flatten(settings)[word.partition("=")[0]] == value
    assert load_recipe(write(tmp_path / "saved.yaml", recipe_text(settings))) == settings


def test_python_overrides_merge_into_groups(tmp_path):
    path = write(tmp_path / "r.yaml", "data:\n  batch_size: 4\nmodel:\n")
    settings = load_recipe(path, {"data": {"root": tmp_path}, "trainer.max_time": timedelta(minutes=10)})
    assert (settings.data.batch_size, settings.data.root, settings.trainer.max_time.seconds) == (4, tmp_path, 600)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("data.rot=x", "Unknown key data.rot. Did you mean data.root"),
        ("dta.root=x", "Did you mean data.root"),
        ("batch_size=4", "Did you mean data.batch_size"),
        ("model_dump=4", "Unknown key model_dump"),
        ("trainer.max_epoch=3", "Did you mean trainer.max_epochs"),
        ("trainer.max_time=10:00", "DD:HH:MM:SS"),
        ("trainer.precision=7", "trainer: Precision"),
        ("trainer.callbacks=x", "set by the library"),
        ("data.batch_size=0", "data.batch_size=0: should be greater than 0"),
        ("data.root=", "the path is empty"),
        ("barn/", "key=value"),
    ],
)
def test_a_bad_setting_is_explained(word, message):
    with pytest.raises(InputError, match=message):
        trainer_arguments(recipe(word))


def test_a_recipe_extends_a_shipped_one_or_a_file_beside_it(tmp_path):
    write(tmp_path / "base.yaml", "extends: papers/lenet5\nseed: 3\noptimizer: {lr: 0.5}")
    settings = load_recipe(write(tmp_path / "mine.yaml", "extends: base.yaml\noptimizer: {lr: 0.25}"))
    assert (settings.model.name, settings.seed, settings.optimizer.lr) == ("lenet5", 3, 0.25)
    assert (settings.optimizer.name, settings.data.image_size) == ("adam", 112)
    with pytest.raises(InputError, match="or itself"):
        load_recipe(write(tmp_path / "loop.yaml", "extends: loop.yaml"))


@pytest.mark.parametrize("path", sorted((REPOSITORY / "tasks").rglob("*.yaml")), ids=lambda path: path.stem)
def test_a_shipped_recipe_is_valid_for_its_task(path):
    settings, variants = plan_sweep(path, ())
    trials = trials_of(variants, settings, path.parent)
    sizes = {"tirpigear": 37, "disubnet": 24, "horsenet": 3, "pig_face_forest": 6, "pig_ear_sweep": 11}
    assert len({trial.name for trial in trials}) == sizes.get(path.stem, 1) and trials[0].recipe.data.root is None
    assert path.parent.name != "papers" or {trial.recipe.data.split for trial in trials} == {"supplied"}


@pytest.mark.parametrize(
    ("name", "word"),
    [("pig_ear", "predict.sensitivity=0.9"), ("horse_colic", "augment.crop=0.5"), ("papers/svm", "optimizer.lr=1")],
)
def test_a_setting_that_the_task_would_ignore_is_refused(name, word):
    path = find_recipe(name)
    with pytest.raises(InputError, match=f"{word.partition('=')[0]} has no effect"):
        settings_for(find_task(load_recipe(path).task), path, [word])


def test_a_misspelt_recipe_suggests_a_shipped_one():
    with pytest.raises(InputError, match="Did you mean pig_ear"):
        find_recipe("pig_ears")


def test_the_manual_lists_every_key_and_no_other():
    listed = set(re.findall(r"^\| `([a-z_.]+)` \|", (REPOSITORY / "docs/recipes.md").read_text("utf-8"), re.M))
    assert listed == flatten(Recipe()).keys()
