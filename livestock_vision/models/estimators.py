"""scikit-learn estimators by name, and their conversion to ONNX."""

import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import onnx
import skl2onnx
from onnx import compose, helper
from scipy.special import softmax
from skl2onnx.common.data_types import FloatTensorType
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from livestock_vision.errors import InputError, suggest
from livestock_vision.structures import Array

ESTIMATORS = {"random_forest": RandomForestClassifier, "svm": SVC, "knn": KNeighborsClassifier}
OPSETS = {"": 18, "ai.onnx.ml": 3}
MAX_CLASSES, MAX_SVM_CLASSES = 200, 100
_REHEARSAL = (60, 24)
_VOTE_STEPS = 50_000


def build_estimator(name: str, options: Mapping[str, Any], seed: int) -> Any:
    if name.lower() not in ESTIMATORS:
        raise InputError(f"model.name: no estimator is named {name!r}. {suggest(name, ESTIMATORS)}")
    estimator = ESTIMATORS[name.lower()]()
    known = estimator.get_params()
    for key in options.keys() - known.keys():
        raise InputError(f"model.options: {type(estimator).__name__} has no {key}. {suggest(key, known)}")
    ours = {key: value for key, value in (("random_state", seed), ("n_jobs", -1)) if key in known}
    return estimator.set_params(**ours | dict(options))


def build_pipeline(estimator: Any, components: int, seed: int) -> Pipeline:
    # The last components are noise whether or not they have converged, so two power iterations will do.
    reduce = [PCA(components, svd_solver="randomized", iterated_power=2, random_state=seed)] if components else []
    return make_pipeline(*reduce, estimator)


def answer(pipeline: Pipeline, features: Array) -> tuple[Array, Array]:
    """The labels, and a score for each class: its probability, or the softmax of its decision value."""
    if hasattr(pipeline, "predict_proba"):
        return pipeline.predict(features), pipeline.predict_proba(features)
    values = pipeline.decision_function(features)
    return pipeline.predict(features), softmax(values if values.ndim == 2 else np.c_[-values, values], axis=1)


def check_convertible(estimator: Any, classes: int) -> None:
    """Refuse what ONNX cannot hold: by the type of each part, then by converting a copy fitted to a little noise."""
    name = type(estimator).__name__
    if not isinstance(estimator, BaseEstimator):
        raise InputError(f"{name} is not a scikit-learn estimator.")
    parts = (estimator, *estimator.get_params().values())
    if classes > (most := MAX_SVM_CLASSES if any(isinstance(part, SVC) for part in parts) else MAX_CLASSES):
        raise InputError(f"{classes} animals are over the limit of {most} for {name}. Use the recipe pig_face.")
    try:
        for part in parts:
            if isinstance(part, BaseEstimator) and not isinstance(part, Pipeline):
                name = type(part).__name__
                skl2onnx.get_model_alias(type(part))
        name = type(estimator).__name__
        if rehearsed := _rehearse(estimator, min(classes, 3)):
            _converted(rehearsed, _REHEARSAL[1])
    except InputError:
        raise
    # Converters raise errors of every kind.
    except Exception as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{name} cannot be saved as ONNX, so it was not fitted; choose another. ({cause})") from error


def _rehearse(estimator: Any, classes: int) -> Pipeline | None:
    """None where the estimator needs other data than this."""
    features = np.random.default_rng(0).random(_REHEARSAL, np.float32)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return make_pipeline(clone(estimator)).fit(features, np.arange(len(features)) % classes)
        # scikit-learn's error for a wrong option is a TypeError as well as a ValueError.
        except TypeError as error:
            raise InputError(f"model.options: {error}") from error
        except (ValueError, IndexError):
            return None


def _converted(pipeline: Pipeline, features: int) -> onnx.ModelProto:
    last = pipeline
    while isinstance(last, Pipeline):
        last = last[-1]
    options = {} if hasattr(pipeline, "predict_proba") else {"raw_scores": True}
    inputs = [("features", FloatTensorType([None, features]))]
    convert = partial(skl2onnx.convert_sklearn, pipeline, "estimator", inputs, target_opset=OPSETS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return convert(options={id(last): options | {"zipmap": False}})
        # Converters that never give their scores as a dictionary refuse the option not to.
        except NameError:
            return convert(options={id(last): options})


def join_graphs(extractor: onnx.ModelProto, pipeline: Pipeline) -> onnx.ModelProto:
    """One graph from images to `classes` and `scores`, given one from images to `features`."""
    estimator = compose.add_prefix(_converted(pipeline, pipeline.n_features_in_), "sklearn/")
    label, values = (output.name for output in estimator.graph.output)
    graph = extractor.graph
    graph.node.append(helper.make_node("Identity", ["features"], ["sklearn/features"]))
    graph.node.extend(estimator.graph.node)
    graph.initializer.extend(estimator.graph.initializer)
    if any(node.op_type == "TreeEnsembleClassifier" for node in estimator.graph.node):
        # Votes summed in float32 break ties by chance; scikit-learn gives them to the first class.
        graph.initializer.append(helper.make_tensor("steps", onnx.TensorProto.FLOAT, [], [_VOTE_STEPS]))
        graph.node.append(helper.make_node("Mul", [values, "steps"], ["votes"]))
        graph.node.append(helper.make_node("Round", ["votes"], ["whole_votes"]))
        graph.node.append(helper.make_node("ArgMax", ["whole_votes"], ["classes"], axis=1, keepdims=0))
    else:
        graph.node.append(helper.make_node("Identity", [label], ["classes"]))
    graph.node.append(
        helper.make_node("Identity" if hasattr(pipeline, "predict_proba") else "Softmax", [values], ["scores"])
    )
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info("scores", onnx.TensorProto.FLOAT, [1, len(pipeline.classes_)]))
    graph.output.append(helper.make_tensor_value_info("classes", onnx.TensorProto.INT64, [1]))
    extractor.opset_import.extend(opset for opset in estimator.opset_import if opset.domain)
    return extractor
