"""A trained model or a fitted estimator as one graph, or the reason that it cannot be one."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from fivefold.base import catalog
from fivefold.base.columns import Table, list_some
from fivefold.base.schema import Schema
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor, Step
from fivefold.model.decisions import Rule
from fivefold.model.onnx import answers
from fivefold.model.onnx.answers import PREDICTION, PROBABILITIES
from fivefold.model.onnx.columns import input_names, only_finite, read_columns, without_infinity
from fivefold.model.onnx.graph import Graph, Value
from fivefold.model.onnx.predictors import NoOnnxFormError, outputs_of
from fivefold.model.trained import Model

_MOST_PROBABLE = Rule(None, None, None)


def as_onnx(model: Any) -> onnx.ModelProto:
    model = getattr(model, "model_", model)  # of an AutoClassifier or AutoRegressor
    try:
        return _of_model(model) if isinstance(model, Model) else _of_estimator(model)
    except NoOnnxFormError as error:
        culprit = _learners_at_fault(model) if isinstance(model, Model) else type(model).__name__
        raise _refusal(f"the step {error.args[0]!r} of {culprit}", "keeps to learners that export") from None


def renamed_inputs(graph: onnx.ModelProto) -> dict[str, str]:
    """By column, the inputs that could not have its name."""
    columns = next(json.loads(entry.value) for entry in graph.metadata_props if entry.key == "columns")
    return {column: one.name for column, one in zip(columns, graph.graph.input, strict=True) if column != one.name}


def _of_model(model: Model) -> onnx.ModelProto:
    if model._reader.media is not None:
        raise _refusal(f"the step {model._reader.media._kind!r}, which reads files,", "takes only a table")
    if texts := model._columns.text_names:
        raise _refusal(f"the free text in column{'s' * (len(texts) > 1)} {list_some(texts)}", "leaves it out")
    schema, classes = model._columns.schema, model._classes
    prefix = "prediction_" * bool({"lower", "upper"} & set(schema.names))  # as `predict` names them
    ends = [] if model._intervals is None else [f"{prefix}lower", f"{prefix}upper"]
    names = input_names(schema.names, [PREDICTION, *(ends if classes is None else [PROBABILITIES])])
    graph = Graph(names)
    X = without_infinity(graph, read_columns(graph, schema, names, partial(model._reader.read, warn=lambda _: None)))
    outputs = outputs_of(graph, model._predictor, X)
    if classes is None:
        answers.answer_value(graph, outputs, 1)
    else:
        _answer_classes(graph, outputs, classes, model._rule, with_probabilities=True)
    if model._intervals is not None:
        answers.answer_interval(graph, model._intervals, X, outputs, ends)
    return graph.finished(_metadata(schema.names, classes) | {"target": model.target})


def _of_estimator(estimator: Any) -> onnx.ModelProto:
    if isinstance(step := vars(estimator).get("_predictor"), Step) and not isinstance(step, Predictor):
        raise NoOnnxFormError(step._kind)
    predictor, classes = getattr(estimator, "_predictor", None), getattr(estimator, "classes_", None)
    if predictor is None or not (classes is not None or hasattr(estimator, "_multi_output")):  # or a regressor
        raise _refusal(f"a {type(estimator).__name__}", "gives a model that exports")
    columns = list(getattr(estimator, "feature_names_in_", (f"x{index}" for index in range(predictor.n_inputs))))
    schema = estimator._schema or Schema(columns, ["number"] * len(columns), [[] for _ in columns])
    with_probabilities = hasattr(estimator, "predict_proba")
    names = input_names(schema.names, [PREDICTION, *[PROBABILITIES] * with_probabilities])
    graph = Graph(names)
    X = read_columns(graph, schema, names, Table.of)
    outputs = outputs_of(graph, predictor, X if "missing" in estimator._inputs else only_finite(graph, X))
    if classes is None:
        answers.answer_value(graph, outputs, predictor.n_outputs)
    else:
        _answer_classes(graph, outputs, classes, _MOST_PROBABLE, with_probabilities)
    return graph.finished(_metadata(schema.names, classes))


def _answer_classes(graph: Graph, outputs: Value, classes: NDArray[Any], rule: Rule, with_probabilities: bool) -> None:
    answers.answer_class(graph, outputs, answers.plain_labels(classes), rule)
    if with_probabilities:
        graph.output(PROBABILITIES, outputs, np.float64, len(classes))


def _metadata(columns: Sequence[str], classes: NDArray[Any] | None) -> dict[str, str]:
    lists = {"columns": list(columns)} | (
        {} if classes is None else {"classes": answers.plain_labels(classes).tolist()}
    )
    return {key: json.dumps(values, ensure_ascii=False) for key, values in lists.items()}


def _learners_at_fault(model: Model) -> str:
    members = [row for row in model.leaderboard if row.get("weight")] or model.leaderboard[:1]
    exporting = {learner.name for learner in catalog.learners() if learner.exports}
    names = list(dict.fromkeys(row["name"] for row in members if row["name"] not in exporting))
    return f"this model, which uses {' and '.join(names)}," if names else "this model"


def _refusal(what: str, remedy: str) -> InputError:
    return InputError(f"{what} cannot be exported to ONNX; train with --exportable, which {remedy}")
