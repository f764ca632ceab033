"""The interval of any metric, and the comparison of two models on the same rows."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError, warn_user, warnings_kept
from fivefold.metrics._figure import Figure, UndefinedError, UndefinedMetricWarning, estimator_of
from fivefold.metrics._inputs import as_array, as_weights, require_choice, require_count, require_number
from fivefold.metrics._intervals import by_group, critical, interval, spread
from fivefold.metrics._labels import Codes, as_labels

_FEWEST_DEFINED = 0.5  # of the resamples


class Comparison(NamedTuple):
    """The first model's figure less the second's, with its interval, and the chance of such a gap between equals."""

    difference: float
    low: float
    high: float
    p_value: float


def confidence_interval(
    metric: Callable[..., Any],
    y: Any,
    scores: Any = None,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
    method: str = "auto",
    n_resamples: int = 2000,
    random_state: int = 0,
    **options: Any,
) -> tuple[float, float]:
    """`(low, high)` for `metric(y, scores, **options)`, at the confidence `level`.

    It is in closed form if there is one, and otherwise, or with `method="bootstrap"`, from `n_resamples` resamples
    seeded by `random_state`. `groups` marks rows that depend on each other, such as a customer's.
    """
    study = _Study.of(metric, y, options, level, sample_weight, groups, method, n_resamples, random_state)
    scores = None if scores is None else as_array("scores", scores, len(study.y), matrix=True)
    try:
        figure = study.figure(scores)
        if figure.influence is not None:
            low, high = interval(figure, level, study.groups)
        else:
            low, high = study.ends(study.resampled(lambda rows: study.figure(scores, rows).value))
    except UndefinedError as reason:
        warn_user(f"the interval is undefined, because {reason}", UndefinedMetricWarning)
        return math.nan, math.nan
    if low == high:
        warn_user("the interval has no width, because these rows show no variation; other rows may")
    elif figure.influence is None and not low <= figure.value <= high:
        warn_user(f"the interval misses the figure itself, {figure.value:.4g}: resampling is biased for this metric")
    return low, high


def paired_comparison(
    metric: Callable[..., Any],
    y: Any,
    scores_a: Any,
    scores_b: Any,
    *,
    level: float = 0.95,
    sample_weight: Any = None,
    groups: Any = None,
    method: str = "auto",
    n_resamples: int = 2000,
    random_state: int = 0,
    **options: Any,
) -> Comparison:
    """`metric(y, scores_a)` less `metric(y, scores_b)`. Pairing cancels the luck of the rows, which both share.

    Returns the `difference`, its interval as `low` and `high`, and the `p_value` of such a gap between equal models.
    The other parameters are those of `confidence_interval`.
    """
    study = _Study.of(metric, y, options, level, sample_weight, groups, method, n_resamples, random_state)
    a = as_array("scores_a", scores_a, len(study.y), matrix=True)
    b = as_array("scores_b", scores_b, len(study.y), matrix=True)
    try:
        first, second = study.figure_of("scores_a", a), study.figure_of("scores_b", b)
        if first.influence is not None and second.influence is not None:
            return compare(first, second, level, study.groups)
        gaps = study.resampled(lambda rows: study.figure(a, rows).value - study.figure(b, rows).value)
        p_value = min(1.0, 2 * (1 + min((gaps <= 0).sum(), (gaps >= 0).sum())) / (1 + len(gaps)))
        return Comparison(first.value - second.value, *study.ends(gaps), float(p_value))
    except UndefinedError as reason:
        warn_user(f"the comparison is undefined, because {reason}", UndefinedMetricWarning)
        return Comparison(*[math.nan] * 4)


def compare(first: Figure, second: Figure, level: float = 0.95, groups: Codes | None = None) -> Comparison:
    """A paired t test on the rows' influences. For AUC that is DeLong's (1988), and for accuracy near McNemar's."""
    from scipy.special import stdtr

    difference = first.value - second.value
    if not math.isfinite(difference):
        raise UndefinedError("a figure is infinite")
    influence = by_group(first.influence_on_value() - second.influence_on_value(), groups)
    error = spread(influence)
    if first.scale == "share":  # one more row won by each: models seldom disagree (Bonett and Price, 2012)
        error = math.sqrt(error**2 + 1 / first.n_rows() ** 2 + 1 / second.n_rows() ** 2)
    margin = error * critical(len(influence), level)
    p_value = 2 * stdtr(len(influence) - 1, -abs(difference) / error) if error else not difference
    reach = abs(first.shown(1.0) - first.shown(0.0)) if {first.scale, second.scale} <= {"share", "odds"} else math.inf
    return Comparison(difference, max(difference - margin, -reach), min(difference + margin, reach), float(p_value))


@dataclass
class _Study:
    """One metric on one set of rows."""

    estimator: partial[Any]
    y: NDArray[Any]
    weights: NDArray[np.float64] | None
    groups: Codes | None
    level: float
    closed_form: bool
    n_resamples: int
    seed: int

    @classmethod
    def of(
        cls,
        metric: Any,
        y: Any,
        options: dict[str, Any],
        level: float,
        sample_weight: Any,
        groups: Any,
        method: str,
        n_resamples: int,
        random_state: int,
    ) -> "_Study":
        if not callable(metric):
            raise InputError(f"metric must be a function such as fivefold.metrics.roc_auc_score, not {metric!r}")
        if isinstance(metric, partial) and not metric.args:
            metric, options = metric.func, metric.keywords | options
            sample_weight = options.pop("sample_weight", sample_weight)
        require_choice("method", method, "auto", "bootstrap")
        y = as_array("y", y, matrix=True)
        return cls(
            partial(estimator_of(metric), **options),
            y,
            None if sample_weight is None else as_weights(sample_weight, len(y)),
            None if groups is None else as_labels("groups", groups, len(y)).codes,
            require_number("level", level, 0, 1, ends=False),
            method == "auto",
            require_count("n_resamples", n_resamples, 20),
            require_count("random_state", random_state, 0),
        )

    def figure(self, scores: NDArray[Any] | None, rows: Any = slice(None)) -> Figure:
        arguments = [self.y[rows]] if scores is None else [self.y[rows], scores[rows]]
        result = self.estimator(*arguments, **({} if self.weights is None else {"sample_weight": self.weights[rows]}))
        if isinstance(result, Figure):
            if result.caveat and isinstance(rows, slice):
                warn_user(result.caveat, UndefinedMetricWarning)
            return result if self.closed_form else Figure(result.value)
        if isinstance(result, tuple) or np.ndim(result):
            raise InputError("metric must give one number; choose an average, or one class")
        if math.isnan(result):
            raise UndefinedError("the metric is NaN on these rows")
        return Figure(float(result))

    def figure_of(self, name: str, scores: NDArray[Any]) -> Figure:
        try:
            return self.figure(scores)
        except InputError as error:
            raise InputError(f"in scoring {name}: {error}") from None

    def resampled(self, statistic: Callable[[Codes], float]) -> NDArray[np.float64]:
        """Resamples that cannot give the figure, as when they lack a rare class, are passed over."""
        values = []
        with self._silenced():
            for rows in self._resamples():
                try:
                    values.append(statistic(rows))
                except (ValueError, ZeroDivisionError):
                    continue
        if len(values) < _FEWEST_DEFINED * self.n_resamples:
            raise UndefinedError("most resamples of the rows cannot give the figure")
        return np.array(values)

    @contextmanager
    def _silenced(self) -> Iterator[None]:
        """The filters of `warnings` belong to all threads, so only a metric that is not ours has them changed."""
        is_ours = str(getattr(self.estimator.func, "__module__", "")).startswith("fivefold.")
        token = warnings_kept.set([])
        try:
            with np.errstate(all="ignore"), nullcontext() if is_ours else warnings.catch_warnings(action="ignore"):
                yield
        finally:
            warnings_kept.reset(token)

    def _resamples(self) -> Iterator[Codes]:
        random = np.random.default_rng(self.seed)
        sizes = by_group(np.ones(len(self.y)), self.groups).astype(np.intp)
        order = np.arange(len(self.y)) if self.groups is None else np.argsort(self.groups, kind="stable")
        ends = np.cumsum(sizes)
        for _ in range(self.n_resamples):
            drawn = random.integers(len(sizes), size=len(sizes))
            if self.groups is None:
                yield drawn
            else:
                reach = np.cumsum(sizes[drawn])
                yield order[np.repeat(ends[drawn] - reach, sizes[drawn]) + np.arange(reach[-1])]

    def ends(self, values: NDArray[np.float64]) -> tuple[float, float]:
        low = np.quantile(values, (1 - self.level) / 2, method="lower")
        return float(low), float(np.quantile(values, (1 + self.level) / 2, method="higher"))
