"""The fitted models of the family."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.engines.neural.forward import scores_of
from fivefold.engines.neural.network import ACTIVATIONS, Matrix, Network, new_network, packed
from fivefold.learners.linear.predictor import LinearPredictor, softmax

Link = Literal["identity", "exp", "logistic", "softmax"]

_LARGEST_EXPONENT = 80.0


@dataclass(eq=False)
class NetworkPredictor(Predictor):
    _kind: ClassVar[str] = "network"
    _version: ClassVar[int] = 1

    layers: list[Matrix]  # each (inputs + 1, outputs), with the biases last
    activation: str
    link: Link  # the logistic has one score for two classes, or one for each of several labels a row
    centres: NDArray[np.float64]  # a regressor predicts centre + scale link(score)
    scales: NDArray[np.float64]

    @property
    def sizes(self) -> list[int]:
        return [self.n_inputs, *(layer.shape[1] for layer in self.layers)]

    @property
    def n_inputs(self) -> int:
        return len(self.layers[0]) - 1

    @property
    def n_outputs(self) -> int:
        return max(2, len(self.scales)) if self.link == "logistic" else len(self.scales)

    @property
    def is_multilabel(self) -> bool:
        return self.link == "logistic" and len(self.scales) > 1

    @cached_property
    def _packed(self) -> tuple[Network, NDArray[np.float32]]:
        network = new_network(self.sizes, self.activation)
        return network, packed(network, self.layers)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return self.linked(scores_of(*self._packed, X, n_threads))

    def linked(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.link in ("identity", "exp"):
            values = np.exp(np.minimum(scores, _LARGEST_EXPONENT)) if self.link == "exp" else scores
            return self.centres + self.scales * values
        if self.is_multilabel:  # each score is a pair of classes
            pairs = np.empty((scores.size, 2))
            softmax(scores.reshape(-1, 1), pairs)
            return pairs[:, 1].reshape(scores.shape).copy()
        probabilities = np.empty((len(scores), self.n_outputs))
        softmax(scores, probabilities)
        return probabilities

    def _check(self) -> None:
        self._require(self.activation in ACTIVATIONS and self.link in get_args(Link), "an unknown activation or link")
        self._require(isinstance(self.layers, list) and self.layers, "no layers")
        for layer in self.layers:
            is_matrix = isinstance(layer, np.ndarray) and layer.dtype == np.float32 and layer.ndim == 2
            self._require(is_matrix and layer[1:].size and np.isfinite(layer).all(), "a malformed layer")
        *fan_ins, n_scores = self.sizes
        self._require([len(layer) - 1 for layer in self.layers] == fan_ins, "layers that do not fit together")
        for name in ("centres", "scales"):
            self._require_array(name, np.float64, (n_scores,))
            self._require(np.isfinite(getattr(self, name)).all(), f"{name} that are not finite")


@dataclass
class PerceptronPredictor(LinearPredictor):
    """A perceptron's scores have no natural unit, so its rough probabilities measure them by their `spread`."""

    _kind: ClassVar[str] = "perceptron"
    _version: ClassVar[int] = 1

    spread: float

    def linked(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return super().linked(scores / self.spread)

    def _check(self) -> None:
        super()._check()
        self._require(self.link != "identity", "no classes")
        self._require(isinstance(self.spread, float) and 0 < self.spread < np.inf, "a spread that is not positive")
