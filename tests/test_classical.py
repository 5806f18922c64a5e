"""scikit-learn pipelines as a task, and the paper's studies."""

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier

import livestock_vision as lv
from livestock_vision.data.generated_faces import generate_faces
from tests.builders import command, picture, rows, write


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    generate_faces(root := tmp_path_factory.mktemp("faces"), pigs=5)
    return root


def train(recipe, root, output, **more):
    settings = {key.replace("__", "."): value for key, value in more.items()}
    return lv.train(recipe, {"data.root": root, "data.image_size": 32, "output": output, **settings})


@pytest.fixture
def tasks(monkeypatch):
    """Each task that is fitted, to ask its own pipeline."""
    seen, finish = [], lv.ClassicalTask.finish
    monkeypatch.setattr(lv.ClassicalTask, "finish", lambda self: (seen.append(self), finish(self))[1])
    return seen


def assert_gives_its_pipelines_labels(run, task, tolerance=0.01):
    found = [lv.load(run.path).predict_frame(task.val_data.frame(item)) for item in task.val_data.items]
    assert [each.category.best for each in found] == task.pipeline.predict(task.features_of(task.val_data)).tolist()
    assert run.metrics["val"] == pytest.approx(run.metrics["training"]["best"]["scores"], abs=tolerance)


@pytest.mark.parametrize("animals", [None, ["001", "002"]], ids=["five", "two"])
@pytest.mark.parametrize("name", ["random_forest", "svm", "knn", "pca_random_forest", "pca_svm", "pca_knn"])
def test_the_saved_graph_gives_scikit_learns_labels(name, animals, faces, tmp_path, tasks):
    run = train(f"papers/{name}", faces, tmp_path, data__classes=animals)
    assert_gives_its_pipelines_labels(run, tasks[0])
    assert run.metrics["test"]["accuracy"] > 0.6
    assert {path.suffix for path in run.model.iterdir()} == {".json", ".onnx", ".safetensors"}


def test_tied_votes_go_to_the_first_animal_as_in_scikit_learn(tmp_path, tasks):
    for number in range(400):
        picture(tmp_path / "noise" / "ab"[number % 2] / f"{number}.png", (8, 8))
    run = train("papers/random_forest", tmp_path / "noise", tmp_path / "run", model__options={"n_estimators": 20})
    assert (tasks[0].pipeline.predict_proba(tasks[0].features_of(tasks[0].val_data)) == 0.5).any()
    assert_gives_its_pipelines_labels(run, tasks[0], tolerance=0.03)


def test_a_forest_that_names_every_stranger_says_so(faces, tmp_path):
    run = train("papers/pca_random_forest", faces, tmp_path, data__classes={"005": None})
    assert lv.evaluate(run.path, faces, {"data.classes": None})["test"]["strangers_accepted"] == 1


def test_too_many_components_are_cut_and_stated_and_a_stopped_run_finishes(faces, tmp_path):
    first = train("papers/pca_random_forest", faces, tmp_path).metrics
    assert "PCA keeps 79 components, not 300: the training images allow no more." in first["notes"]
    assert "eigenfaces" in (tmp_path / "report.html").read_text("utf-8")
    (tmp_path / "metrics.json").unlink()
    assert lv.train(tmp_path).metrics["test"] == first["test"] == lv.evaluate(tmp_path)["test"]


def test_without_an_absolute_majority_of_trees_the_answer_is_unknown(faces, tmp_path, tasks):
    run = train("papers/random_forest", faces, tmp_path, predict__majority=True, model__options={"n_estimators": 4})
    task, model = tasks[0], lv.load(run.path)
    votes = np.array([tree.predict(task.features_of(task.val_data)) for tree in task.pipeline[-1]], int)
    expected = [np.bincount(column).max() > 2 for column in votes.T]
    assert [model.predict_frame(task.val_data.frame(i)).name != "unknown" for i in task.val_data.items] == expected
    assert 0 < run.metrics["val"]["coverage"] == np.mean(expected) < 1


SUBCLASSES = """
import livestock_vision as lv
from sklearn import ensemble, linear_model, neighbors, pipeline, preprocessing, semi_supervised, svm

class Colours(lv.ClassicalTask):
    def features(self, images):
        return images[:, :, ::4, ::4].flatten(1)
    def estimator(self):
        return pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())

class Linear(lv.ClassicalTask):
    def estimator(self):
        return svm.LinearSVC()

class Unknown(lv.ClassicalTask):
    def estimator(self):
        return semi_supervised.LabelSpreading()

class Coded(lv.ClassicalTask):
    def estimator(self):
        return pipeline.make_pipeline(preprocessing.FunctionTransformer(abs), neighbors.KNeighborsClassifier())
"""


@pytest.mark.parametrize("animals", [None, ["001", "002"]], ids=["five", "two"])
@pytest.mark.parametrize("name", ["Colours", "Linear"])
def test_a_subclass_supplies_its_own_features_or_estimator(name, animals, faces, tmp_path, tasks):
    write(tmp_path / "my_estimators.py", SUBCLASSES)
    recipe = write(tmp_path / "r.yaml", f"task: my_estimators:{name}")
    assert_gives_its_pipelines_labels(train(recipe, faces, tmp_path / "run", data__classes=animals), tasks[0])


@pytest.mark.parametrize(
    ("recipe", "message"),
    [
        ("task: my_estimators:Unknown", "LabelSpreading cannot be saved as ONNX"),
        ("task: my_estimators:Coded", "cannot be saved as ONNX"),
        ("extends: papers/svm\nmodel: {options: {kernal: rbf}}", "Did you mean kernel"),
        ("extends: papers/svm\nmodel: {options: {kernel: round}}", "'kernel' parameter"),
    ],
)
def test_an_estimator_that_will_not_do_is_refused_before_fitting(recipe, message, faces, tmp_path):
    write(tmp_path / "my_estimators.py", SUBCLASSES)
    with pytest.raises(lv.InputError, match=message):
        train(write(tmp_path / "r.yaml", recipe), faces, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_trees_study_scores_as_forests_fitted_one_by_one(faces, tmp_path, tasks):
    run = train("papers/random_forest", faces, tmp_path / "run")
    study = lv.study("trees", {"data.root": faces, "data.image_size": 32, "output": tmp_path / "study"})
    assert len(study.rows) == len(rows(tmp_path / "study/results.csv")) == 2 * 2 * 2 * 100
    found = {(row["components"], row["criterion"], row["split"], row["trees"]): row for row in study.rows}
    assert found[0, "gini", "test", 65]["accuracy"] == run.metrics["test"]["accuracy"]
    (x, y), (val, truth) = (
        (tasks[0].features_of(data), [item.labels.best for item in data.items])
        for data in (tasks[0].train_data, tasks[0].val_data)
    )
    for trees in (1, 2, 7, 30):
        answers = RandomForestClassifier(trees, criterion="entropy", random_state=0).fit(x, y).predict(val)
        row = found[0, "entropy", "val", trees]
        assert row["accuracy"] == metrics.accuracy_score(truth, answers)
        precision = metrics.precision_score(truth, answers, average="macro", zero_division=0)
        assert row["macro_precision"] == pytest.approx(precision)


@pytest.mark.parametrize(("name", "lines", "column"), [("animals", 10, "recall"), ("models", 6, "train_ms")])
def test_each_study_is_one_command_with_a_table_and_a_plot(name, lines, column, faces, tmp_path):
    assert command("study", name, f"data.root={faces}", "data.image_size=32", f"output={tmp_path}")[0] == 0
    table = rows(tmp_path / "results.csv")
    assert len(table) == lines and column in table[0] and "image/svg" in (tmp_path / "report.html").read_text("utf-8")


def test_explained_variance_is_numpys(faces, tmp_path):
    run = train("papers/knn", faces, tmp_path / "run")
    files = [row["file"] for row in rows(run.path / "splits.csv") if row["split"] == "train"]
    pixels = np.array([np.ravel(Image.open(faces / file).convert("L").reduce(3)) for file in files], float)
    variances = np.linalg.svd(pixels - pixels.mean(axis=0), compute_uv=False) ** 2
    study = lv.study("components", {"data.root": faces, "data.image_size": 32, "output": tmp_path / "study"})
    assert study.rows[9]["explained_variance"] == pytest.approx(variances[:10].sum() / variances.sum(), abs=2e-3)


def test_a_study_writes_over_nothing_of_the_users(faces, tmp_path):
    write(tmp_path / "results.csv", "mine")
    for words in ([f"output={tmp_path}"], [f"output={faces / 'out'}"], ["model.name=svm"]):
        assert command("study", "models", f"data.root={faces}", *words)[0] == 2
    assert (tmp_path / "results.csv").read_text() == "mine" and not (faces / "out").exists()
