"""The outputs of each kind of predictor that exports."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from fivefold.core.step import Predictor
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.learners.boosting.committees import Median, Vote, ballots
from fivefold.learners.linear.predictor import _LARGEST_SCORE, LinearPredictor
from fivefold.learners.neural.predictors import _LARGEST_EXPONENT, NetworkPredictor, PerceptronPredictor
from fivefold.model.blend import Blend
from fivefold.model.onnx.features import features_of
from fivefold.model.onnx.graph import Graph, Value, indices
from fivefold.model.onnx.networks import network_scores
from fivefold.model.onnx.trees import tree_scores
from fivefold.model.predictors import Constant, Encoded, Smoothed, Unskewed


class NoOnnxFormError(Exception):
    """Its argument names the step."""


def outputs_of(graph: Graph, predictor: Predictor, X: Value) -> Value:
    # By exact class, since one derived from these may predict otherwise.
    if (write := _WRITERS.get(type(predictor))) is None:
        raise NoOnnxFormError(getattr(predictor, "_kind", type(predictor).__name__))
    return write(graph, predictor, X)


def _constant(graph: Graph, step: Constant, X: Value) -> Value:
    return graph.for_each_row(step.outputs, X)


def _encoded(graph: Graph, step: Encoded, X: Value) -> Value:
    return outputs_of(graph, step.learner, features_of(graph, step.encoding, X))


def _blend(graph: Graph, step: Blend, X: Value) -> Value:
    features = [features_of(graph, encoding, X) for encoding in step.encodings]
    members = sorted(zip(step.sources, step.learners, step.weights, strict=True), key=lambda member: member[0])
    shares = [graph.op("Mul", outputs_of(graph, learner, features[at]), weight) for at, learner, weight in members]
    return reduce(partial(graph.op, "Add"), shares)


def _unskewed(graph: Graph, step: Unskewed, X: Value) -> Value:
    outputs = graph.clip(outputs_of(graph, step.learner, X), step.low, step.high)
    restored = graph.op("Exp", outputs) if step.transform == "log" else graph.op("Mul", outputs, outputs)
    return graph.op("Mul", graph.op("Sub", restored, step.shift), step.factor)


def _smoothed(graph: Graph, step: Smoothed, X: Value) -> Value:
    shares = outputs_of(graph, step.learner, X)
    if not step.known.all():
        with_zeros = graph.beside([graph.for_each_row(np.zeros(1), shares), shares])
        shares = graph.take(with_zeros, np.cumsum(step.known) * step.known)
    if step.power != 1:
        odds = graph.op("Pow", graph.op("Div", shares, graph.op("ReduceMax", shares, indices([1]))), float(step.power))
        shares = graph.op("Div", odds, graph.row_sums(odds))
    counts = graph.op("Add", graph.op("Mul", shares, float(step.n_rows)), 1 / step.n_outputs)
    return graph.op("Div", counts, float(step.n_rows + 1))


def _trees(graph: Graph, step: TreeEnsemble, X: Value) -> Value:
    scores = tree_scores(graph, step, X)
    if step.link in ("logistic", "softmax"):
        return _probabilities(graph, scores, step.link == "logistic")
    return graph.op("Div", scores, len(step.roots)) if step.link == "mean" else scores


def _linear(graph: Graph, step: LinearPredictor, X: Value) -> Value:
    scores = graph.op("Gemm", X, step.slopes, step.intercepts, transB=1)
    if isinstance(step, PerceptronPredictor):
        scores = graph.op("Div", scores, step.spread)
    return scores if step.link == "identity" else _probabilities(graph, scores, step.link == "sigmoid")


def _network(graph: Graph, step: NetworkPredictor, X: Value) -> Value:
    if step.is_multilabel:
        raise NoOnnxFormError("network of several labels a row")
    scores = network_scores(graph, step, X)
    if step.link in ("logistic", "softmax"):
        return _probabilities(graph, scores, step.link == "logistic")
    values = graph.op("Exp", graph.op("Min", scores, _LARGEST_EXPONENT)) if step.link == "exp" else scores
    return graph.op("Add", graph.op("Mul", values, step.scales), step.centres)


def _vote(graph: Graph, step: Vote, X: Value) -> Value:
    by_class, scores = ballots(np.eye(step.n_outputs)), []
    for member, share in zip(step.members, step.weights / step.weights.sum(), strict=True):
        chosen = graph.op("ArgMax", outputs_of(graph, member, X), axis=1, keepdims=0)
        scores.append(graph.op("Gather", by_class * share, chosen))
    return _probabilities(graph, reduce(partial(graph.op, "Add"), scores), step.n_outputs == 2)


def _median(graph: Graph, step: Median, X: Value) -> Value:
    opinions, count = graph.beside([outputs_of(graph, member, X) for member in step.members]), len(step.weights)
    ordered, order = graph.op_of_several(2, "TopK", opinions, indices([count]), axis=1, largest=0)
    below = graph.op("CumSum", graph.op("Gather", step.weights, order), indices(1))
    has_half = graph.op("GreaterOrEqual", below, graph.op("Div", graph.take(below, [count - 1]), 2))
    return graph.op("GatherElements", ordered, graph.op("ArgMax", graph.cast(has_half, np.int32), axis=1), axis=1)


def _probabilities(graph: Graph, scores: Value, is_log_odds: bool) -> Value:
    scores = graph.clip(graph.filled(scores, 0), -_LARGEST_SCORE, _LARGEST_SCORE)
    if is_log_odds:
        scores = graph.beside([graph.for_each_row(np.zeros(1), scores), scores])
    return graph.op("Softmax", scores, axis=1)


_WRITERS: dict[type, Callable[[Graph, Any, Value], Value]] = {
    Blend: _blend,
    Constant: _constant,
    Encoded: _encoded,
    LinearPredictor: _linear,
    Median: _median,
    NetworkPredictor: _network,
    PerceptronPredictor: _linear,
    Smoothed: _smoothed,
    TreeEnsemble: _trees,
    Unskewed: _unskewed,
    Vote: _vote,
}
