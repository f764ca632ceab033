"""A figure, with what its interval needs: each row's influence on it.

To first order a figure's error is the sum of its rows' influences (the delta method). Their spread gives a standard
error; summing them within groups, or subtracting two models', gives that of grouped rows or of a paired difference.
Weights are sampling weights: multiplying them all by a constant changes nothing.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce, wraps
from typing import Any, Literal, ParamSpec

import numpy as np

from fivefold.core.errors import FivefoldWarning, warn_user
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Flags

Arguments = ParamSpec("Arguments")
Scale = Literal["share", "odds", "size", "plain"]  # a fraction of rows; between 0 and 1; never negative; anything


class UndefinedError(ValueError):
    """These rows cannot give this figure; the message says why."""


class UndefinedMetricWarning(FivefoldWarning):
    """A figure, or a part of an average, is undefined on these rows."""


def _same(value: float) -> float:
    return value


@dataclass(frozen=True)
class Figure:
    """The value is `shown(base)`, for a monotone `shown`. The other fields describe `base`."""

    base: float
    influence: Callable[[], Floats] | None = None  # None where only the bootstrap will do
    scale: Scale = "plain"
    n_rows: Callable[[], float] = lambda: math.inf  # for a share or odds: the most rows that it can be worth
    shown: Callable[[float], float] = _same
    caveat: str | None = None
    unseen: float = 0.0  # for a size: a loss that rows can have and none of these has, so their variance omits it

    @property
    def value(self) -> float:
        return float(self.shown(self.base))

    def then(self, shown: Callable[[float], float]) -> "Figure":
        return replace(self, shown=shown)

    def influence_on_value(self) -> Floats:
        assert self.influence is not None
        if self.shown is _same:
            return self.influence()
        step = 1e-6 * self.base or 1e-12
        return self.influence() * ((self.shown(self.base + step) - self.value) / step)


def worth(weights: Floats) -> float:
    """How many equal rows these are worth (Kish, 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights))


def mean_of(losses: Floats, weights: Floats) -> Figure:
    if not math.isfinite(losses.max()):
        losses = np.where(weights > 0, losses, 0)
    shares = weights / weights.sum()
    mean = float((losses * shares).sum())
    return Figure(mean, lambda: (losses - mean) * shares, "size")


def share_of(hits: Flags, weights: Floats) -> Figure:
    """Rows that should not count have a weight of 0."""
    total = weights.sum()
    share = min(1.0, float(np.where(hits, weights, 0).sum() / total))
    return Figure(share, lambda: (hits - share) * (weights / total), "share", lambda: worth(weights))


def ratio_of(above: Any, below: Any, lacking: str, scale: Scale = "odds") -> Figure:
    """One sum over another, from each row's part in both. `lacking` says why the second can be 0."""
    above, below = np.asarray(above, np.float64), np.asarray(below, np.float64)
    if not (total := below.sum()):
        raise UndefinedError(lacking)
    ratio = float(above.sum() / total)
    return Figure(
        ratio, lambda: (above - ratio * below) / total, scale, lambda: max(total / below[below > 0].min(), worth(below))
    )


def average(figures: Sequence[Figure], weights: Any = None, scale: Scale = "plain") -> Figure:
    if len(figures) == 1:
        return figures[0]
    parts = np.ones(len(figures)) if weights is None else np.asarray(weights, np.float64)
    terms = list(zip(parts / parts.sum(), figures, strict=True))
    return Figure(
        float(np.average([figure.value for figure in figures], weights=parts)),
        lambda: reduce(np.add, (part * figure.influence_on_value() for part, figure in terms)),
        scale,
        lambda: 1 / sum(part**2 / figure.n_rows() for part, figure in terms),
    )


_ESTIMATORS: dict[Any, Callable[..., Any]] = {}


def metric(estimator: Callable[Arguments, Figure | Floats]) -> Callable[Arguments, Any]:
    """Make the public function, which returns the value alone; or NaN, with a warning, if there is none."""

    @wraps(estimator)
    def public(*arguments: Arguments.args, **options: Arguments.kwargs) -> Any:
        try:
            figure = estimator(*arguments, **options)
        except UndefinedError as reason:
            warn_user(f"{estimator.__name__} is undefined, because {reason}", UndefinedMetricWarning)
            return math.nan
        if not isinstance(figure, Figure):
            return figure
        if figure.caveat:
            warn_user(f"{estimator.__name__}: {figure.caveat}", UndefinedMetricWarning)
        return figure.value

    vars(public)["__signature__"] = inspect.signature(estimator).replace(return_annotation=inspect.Signature.empty)
    _ESTIMATORS[public] = estimator
    return public


def estimator_of(function: Callable[..., Any]) -> Callable[..., Any]:
    """What gives the whole `Figure` of one of our metrics. Any other function stands for itself."""
    return _ESTIMATORS.get(function, function)
