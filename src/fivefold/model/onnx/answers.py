"""The graph's outputs: the decision and its label, or the value and its interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.model.decisions import Rule
from fivefold.model.intervals import Intervals
from fivefold.model.onnx.features import features_of
from fivefold.model.onnx.graph import Graph, Value, indices, text
from fivefold.model.onnx.predictors import outputs_of

PREDICTION, PROBABILITIES = "prediction", "probabilities"


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """As bool, int64 or double; or else as text."""
    labels = classes.tolist()
    for kind, dtype in ((bool, np.bool_), (int, np.int64), (float, np.float64)):
        if all(type(label) is kind for label in labels) and (kind is not int or max(map(abs, labels)) < 2**63):
            return np.array(labels, dtype)
    return text([cells.as_text(label) for label in labels])


def answer_class(graph: Graph, probabilities: Value, labels: NDArray[Any], rule: Rule) -> None:
    if rule.threshold is None or rule.positive is None:
        codes = graph.op("ArgMax", probabilities, axis=1, keepdims=0)
    else:
        is_flagged = graph.op("GreaterOrEqual", graph.take(probabilities, rule.positive), float(rule.threshold))
        codes = graph.op("Where", is_flagged, indices(rule.positive), indices(1 - rule.positive))
    graph.output(PREDICTION, graph.op("Gather", labels, codes), labels.dtype)


def answer_value(graph: Graph, values: Value, n_targets: int) -> None:
    if n_targets == 1:
        graph.output(PREDICTION, graph.take(values, 0), np.float64)
    else:
        graph.output(PREDICTION, values, np.float64, n_targets)


def answer_interval(graph: Graph, step: Intervals, X: Value, values: Value, names: list[str]) -> None:
    roots = outputs_of(graph, step.spread, graph.beside([features_of(graph, step.encoding, X), values]))
    roots = graph.op("Max", roots, step.least_root)
    errors, floors = graph.op("Mul", roots, roots), (graph.op("Min", values, step.floor), step.floor)
    for name, factor, floor in zip(names, (step.below, step.above), floors, strict=True):
        end = graph.op("Max", graph.op("Add", values, graph.op("Mul", errors, factor)), floor)
        graph.output(name, graph.take(end, 0), np.float64)
