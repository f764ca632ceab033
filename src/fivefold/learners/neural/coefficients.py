"""A network's `coefs_` and `intercepts_`: those of its predictor, in the targets' own units."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Estimator
from fivefold.core.errors import InputError
from fivefold.engines.neural.network import Matrix
from fivefold.learners.neural.predictors import NetworkPredictor

_PARTS: dict[str, slice | int] = {"coefs_": slice(-1), "intercepts_": -1}  # of a layer's rows


class _Arrays(list[NDArray[np.float64]]):
    """Passes `model.coefs_[0] = matrix` on to the model, where a plain list would lose it."""

    def __init__(self, arrays: list[NDArray[np.float64]], assign: Callable[[Any], None]) -> None:
        super().__init__(arrays)
        self._assign = assign

    def __setitem__(self, index: Any, value: Any) -> None:
        super().__setitem__(index, value)
        self._assign(self)

    def __reduce__(self) -> Any:
        return list, (list(self),)


class LayeredModel(Estimator):
    _predictor: NetworkPredictor
    _memory: Matrix | None  # the optimiser's, between calls of `partial_fit`

    @property
    def coefs_(self) -> list[NDArray[np.float64]]:
        """For each layer, an (inputs, outputs) matrix. To change one, assign it whole: its cells are read-only."""
        return self._arrays("coefs_")

    @coefs_.setter
    def coefs_(self, matrices: Any) -> None:
        self._assign("coefs_", matrices)

    @property
    def intercepts_(self) -> list[NDArray[np.float64]]:
        """For each layer, its biases."""
        return self._arrays("intercepts_")

    @intercepts_.setter
    def intercepts_(self, vectors: Any) -> None:
        self._assign("intercepts_", vectors)

    def _arrays(self, name: str) -> _Arrays:
        arrays = [layer[_PARTS[name]] for layer in self._layers()]
        for array in arrays:
            array.flags.writeable = False
        return _Arrays(arrays, partial(self._assign, name))

    def _layers(self) -> list[NDArray[np.float64]]:
        self._require_fitted()
        layers = [layer.astype(np.float64) for layer in self._predictor.layers]
        factors, offsets = _units(self._predictor)
        layers[-1] *= factors
        layers[-1][-1] += offsets
        return layers

    def _assign(self, name: str, values: Any) -> None:
        layers, part = self._layers(), _PARTS[name]
        shapes = [layer[part].shape for layer in layers]
        if [np.shape(value) for value in values] != shapes or not all(np.isfinite(value).all() for value in values):
            raise InputError(f"{name} must be a list of finite arrays of shapes {shapes}")
        for layer, value in zip(layers, values, strict=True):
            layer[part] = value
        fitted = replace(self._predictor, scales=np.where(self._predictor.scales, self._predictor.scales, 1))
        factors, offsets = _units(fitted)
        layers[-1][-1] -= offsets
        layers[-1] /= factors
        self._predictor, self._memory = replace(fitted, layers=[layer.astype(np.float32) for layer in layers]), None


def _units(fitted: NetworkPredictor) -> tuple[Any, Any]:
    """What to multiply the scores by, and then add, for them to be in the targets' own units."""
    if fitted.link == "exp":
        return np.ones_like(fitted.scales), np.log(np.maximum(fitted.scales, np.finfo(float).tiny))
    return fitted.scales, fitted.centres
