"""A multilayer perceptron's forward pass, rounded to float32 where ours is."""

import numpy as np

from fivefold.engines.neural.forward import _SATURATED, LARGEST_INPUT
from fivefold.learners.neural.predictors import NetworkPredictor
from fivefold.model.onnx.graph import Graph, Value


def network_scores(graph: Graph, network: NetworkPredictor, X: Value) -> Value:
    """Before the link."""
    units = graph.cast(graph.clip(X, -LARGEST_INPUT, LARGEST_INPUT), np.float32)
    for depth, layer in enumerate(network.layers):
        units = _activated(graph, network.activation, units) if depth else units
        units = graph.op("Gemm", units, layer[:-1], layer[-1])
    return graph.cast(units, np.float64)


def _activated(graph: Graph, activation: str, sums: Value) -> Value:
    if activation in ("identity", "relu"):
        return graph.op("Relu", sums) if activation == "relu" else sums
    # Spelt out in doubles, because a runtime's own float32 Sigmoid and Tanh are approximations.
    stretch = 2.0 if activation == "tanh" else 1.0
    exponent = graph.clip(graph.op("Mul", graph.cast(sums, np.float64), -stretch), -_SATURATED, _SATURATED)
    curve = graph.op("Div", stretch, graph.op("Add", graph.op("Exp", exponent), 1))
    units = graph.cast(graph.op("Sub", curve, 1) if activation == "tanh" else curve, np.float32)
    return graph.op("Mul", sums, units) if activation == "silu" else units
