"""An encoding's steps, in the order of `Encoding.apply`. Free text is refused before this."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.data.features.curves import Ramps, Ranks
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.numeric import LARGEST, Numeric
from fivefold.data.features.quantiles import Quantiles
from fivefold.data.features.supervised import TargetMeans
from fivefold.model.onnx.calendar import calendar_features
from fivefold.model.onnx.graph import Graph, Value, indices


def features_of(graph: Graph, encoding: Encoding, X: Value) -> Value:
    parts = [graph.take(X, encoding.kept)] if len(encoding.kept) else []
    parts += calendar_features(graph, encoding.calendar, X)
    plain = graph.beside(parts + [_target_means(graph, means, X) for means in encoding.target_means])
    if encoding.quantiles is not None:
        plain = _quantiles(graph, encoding.quantiles, plain)
    if encoding.numeric is None:
        return plain
    numeric, curves = encoding.numeric, encoding.curves
    numbers = [_scaled(graph, numeric, plain)] if len(numeric.numbers) else []
    indicators = [_indicators(graph, numeric, plain)] if len(numeric.indicated) else []
    if curves is None or not numbers:
        return graph.beside(numbers + indicators)
    if isinstance(curves, Ranks):
        return graph.beside([_ranks(graph, curves, numbers[0]), *indicators])
    ramps = [_ramps(graph, curves, numbers[0])] if len(curves.owners) else []
    return graph.beside([graph.clip(numbers[0], curves.lows, curves.highs), *indicators, *ramps])


def _target_means(graph: Graph, step: TargetMeans, X: Value) -> Value:
    levels = graph.op("Add", graph.filled(graph.take(X, step.column), -1), 1)
    return graph.op("Gather", step.means, graph.cast(graph.op("Min", levels, len(step.means) - 1), np.int64))


def _quantiles(graph: Graph, step: Quantiles, X: Value) -> Value:
    below = graph.cast(_count_edges(graph, list(step.edges), "Less", X), np.float64)
    codes = graph.op("Add", graph.op("Where", step.categorical, X, below), 1)
    return graph.op("Where", graph.op("IsNaN", X), 0, codes)


def _scaled(graph: Graph, step: Numeric, X: Value) -> Value:
    numbers = graph.take(X, step.numbers)
    scaled = graph.op("Div", graph.op("Sub", graph.clip(numbers, -LARGEST, LARGEST), step.means), step.scales)
    return graph.op("Where", graph.op("IsNaN", numbers), 0, scaled)


def _indicators(graph: Graph, step: Numeric, X: Value) -> Value:
    cells = graph.take(graph.filled(X, np.inf), step.indicated)
    return graph.cast(graph.op("Equal", cells, np.where(np.isnan(step.levels), np.inf, step.levels)), np.float64)


def _ranks(graph: Graph, step: Ranks, numbers: Value) -> Value:
    firsts = np.append(0, step.ends[:-1])
    knots, scores = np.split(step.knots, firsts[1:]), np.split(step.scores, firsts[1:])
    slopes = np.concatenate([np.append(np.diff(y) / np.diff(x), 0) for x, y in zip(knots, scores, strict=True)])
    numbers = graph.clip(numbers, step.knots[firsts], step.knots[step.ends - 1])
    at = graph.op("Add", _count_edges(graph, [own[1:] for own in knots], "LessOrEqual", numbers), indices(firsts))
    knot, slope, score = (graph.op("Gather", table, at) for table in (step.knots, slopes, step.scores))
    return graph.op("Add", graph.op("Mul", slope, graph.op("Sub", numbers, knot)), score)


def _ramps(graph: Graph, step: Ramps, numbers: Value) -> Value:
    rises = graph.clip(graph.op("Sub", graph.take(numbers, step.owners), step.starts), 0, step.widths)
    return graph.op("Sub", graph.op("Div", rises, step.widths), 0.5)


def _count_edges(graph: Graph, edges: list[NDArray[Any]], comparison: str, X: Value) -> Value:
    """For each cell, how many of its column's sorted edges compare so with it, by a binary search. In int64."""
    depth = max(1, *map(len, edges)).bit_length()
    table = np.concatenate([np.pad(own, (0, 2**depth - len(own)), constant_values=np.inf) for own in edges])
    starts = indices(np.arange(len(edges)) * 2**depth)
    at: Any = starts
    for stride in 2 ** np.arange(depth)[::-1]:
        passed = graph.op(comparison, graph.op("Gather", table, graph.op("Add", at, indices(stride - 1))), X)
        at = graph.op("Add", at, graph.op("Mul", graph.cast(passed, np.int64), indices(stride)))
    return graph.op("Sub", at, starts)
