"""A linear model's coefficients as its penalty weakens."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.estimator import TrainingData
from fivefold.base.parameters import NONE, Rule, real
from fivefold.core.errors import InputError
from fivefold.learners.linear.elastic_net import ElasticNet
from fivefold.learners.linear.logistic import LogisticRegression
from fivefold.learners.linear.ridge import Ridge
from fivefold.learners.svm.space import moments
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import listed
from fivefold.report.canvas import GUIDE, MOST_NAMED, axes_for, guide, next_style, note
from fivefold.report.keys import counted, finish_with
from fivefold.report.series import draw_crowd
from fivefold.report.subjects import Subject, refuse, subject_of
from fivefold.report.wording import number, short_names

_STEPS = 60
_L1_RANGE = 1e3  # from the least penalty that drops every column
_MOST_IN_CROWD = 500
_UNLIKE_SPREADS = 30
_GRID = NONE | Rule(
    "a list of two or more different numbers above 0",
    lambda grid: (
        np.asarray(grid, object).ndim == 1 and all(map(real(1e-100, 1e100).accepts, grid)) and len(set(grid)) > 1
    ),
)


class _Path(NamedTuple):
    parameter: str
    values: Floats  # from the strongest penalty to the weakest
    coefficients: Floats  # (values, outputs, columns)
    drops_columns: bool
    n_unconverged: int


def regularization_path(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    grid: Any = None,
    sample_weight: Any = None,
    pos_label: Any = None,
    feature_names: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Each coefficient of a `Lasso`, `ElasticNet`, `Ridge` or `LogisticRegression`, as the penalty weakens.

    A copy of the estimator is fitted at each `alpha` or `C` in `grid`, which by default follows from the data. Of more
    than two classes, the length of each column's coefficients is drawn, or else those of `pos_label`.
    """
    _GRID.check("grid", grid)
    learner, before = subject_of(estimator)
    if not isinstance(learner, ElasticNet | Ridge | LogisticRegression):
        refuse(learner, "a fivefold Lasso, ElasticNet, Ridge or LogisticRegression")
    subject, ax = Subject(clone(learner), before and clone(before)), axes_for(ax)
    data = _training_data(subject, X, y, sample_weight)
    names = subject.column_names(feature_names, data.X.shape[1])
    classes = np.asarray(getattr(subject.learner, "classes_", [])).tolist()
    if pos_label is not None and pos_label not in classes:
        known = f"is not one of the labels, {listed(classes)}" if classes else f"means nothing to {subject.name}"
        raise InputError(f"pos_label {pos_label!r:.60} {known}")
    with subject.learner._solving(data):  # which words an overflow
        variances = moments(data.X, data.weights)[1]
    path = _trace(clone(learner), data, variances, grid)
    curves, meaning = _curves(path.coefficients, classes, pos_label)
    spreads = np.sqrt(variances)
    effects = curves * spreads
    ratio = spreads.max() / spreads[spreads > 0].min(initial=math.inf)
    if ratio > _UNLIKE_SPREADS:  # or the columns in the smallest units would flatten the rest
        curves, meaning = effects, f"{meaning}\n× the column's standard deviation"

    own = float(np.ravel(getattr(learner, path.parameter))[0])
    at_own = np.flatnonzero(path.values == own)
    _draw(ax, path, curves, np.abs(effects).mean(axis=0), names, at_own)
    setting = f"the estimator's {path.parameter}={own:.3g}"
    if len(at_own):
        kept = f": {np.count_nonzero(curves[at_own[0]]):,} of {counted(len(names), 'column')} kept" * path.drops_columns
        ax.axvline(own, color=GUIDE, linestyle=":", linewidth=1.2, label=setting + kept)
    else:
        note(ax, f"{setting} is outside this range")
    if path.n_unconverged:
        note(ax, f"{path.n_unconverged} of {len(path.values)} fits did not converge; raise max_iter")
    if ratio > _UNLIKE_SPREADS:
        note(ax, f"spreads differ {number(ratio)} times; standardise the columns to penalise them alike")
    return finish_with(
        [], ax, f"Regularisation path: {subject.name}", f"{path.parameter} (the penalty weakens →)", meaning
    )


def _training_data(subject: Subject, X: Any, y: Any, sample_weight: Any) -> TrainingData:
    """With any class weights folded in."""
    learner = subject.learner
    data = learner._training_data(X if subject.before is None else subject.before.fit_transform(X, y), y, sample_weight)
    if data.y.size != len(data.y):
        raise InputError("a path takes one target; draw one for each column of y")
    if not np.ptp(data.y):
        raise InputError("y holds only one value, so there is no path to draw")
    weights = learner._with_class_weight(data.y, data.weights) if hasattr(learner, "classes_") else data.weights
    return data._replace(y=data.y.ravel(), weights=weights)


def _trace(model: Any, data: TrainingData, variances: Floats, grid: Any) -> _Path:
    is_logistic = isinstance(model, LogisticRegression)
    parameter, l1_share = "C" if is_logistic else "alpha", getattr(model, "l1_ratio", 0)
    own = float(np.ravel(getattr(model, parameter))[0])
    if is_logistic:
        l1_share, l2_share = model.set_params(C=1.0, class_weight=None, warm_start=True)._penalties()
        if not l1_share + l2_share:
            raise InputError("estimator has penalty=None, so there is no path to draw; leave penalty out")
    if grid is None:
        strengths = (
            _l1_strengths(model, data, variances) / l1_share if l1_share else _l2_strengths(model, data, variances)
        )
        grid = 1 / strengths if is_logistic else strengths
    values = np.unique(np.append(grid, [own] * bool(min(grid) <= own <= max(grid))))[:: 1 if is_logistic else -1]
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        if is_logistic:
            fits = [model.set_params(C=value).fit(data.X, data.y, data.weights).coef_.copy() for value in values]
        elif isinstance(model, Ridge):  # as one problem with a target for each alpha, which shares the work on X
            targets = np.repeat(data.y[:, None], len(values), axis=1)
            fits = model.set_params(alpha=values).fit(data.X, targets, data.weights).coef_[:, None]
        else:
            parameters = {name: value for name, value in model.get_params().items() if name != "alpha"}
            fits = model.path(data.X, data.y, alphas=values, sample_weight=data.weights, **parameters)[1].T[:, None]
    n_unconverged = sum(issubclass(warning.category, ConvergenceWarning) for warning in caught)
    return _Path(parameter, values, np.array(fits), bool(l1_share), n_unconverged)


def _l1_strengths(model: Any, data: TrainingData, variances: Floats) -> Floats:
    """Every slope is zero while the penalty exceeds the largest gradient of the loss there."""
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    if isinstance(model, LogisticRegression):
        targets = (data.y[:, None] == np.arange(data.y.max() + 1)) * 1.0
        guess = 1 / targets.shape[1]
    else:
        targets, guess, weights = data.y[:, None], 0.0, weights / weights.sum()
    residuals = targets - (np.average(targets, axis=0, weights=weights) if model.fit_intercept else guess)
    gradients = data.X.T @ (weights[:, None] * residuals)
    if model.fit_intercept:
        gradients[variances == 0] = 0  # and not a speck of rounding
    largest = (gradients if getattr(model, "positive", False) else np.abs(gradients)).max()
    return _between(1.05 * largest, largest / _L1_RANGE)


def _l2_strengths(model: Any, data: TrainingData, variances: Floats) -> Floats:
    """From well above the loss's curvature along all columns together to well below that along the flattest."""
    total = len(data.y) if data.weights is None else data.weights.sum()
    unit = 1 if isinstance(model, ElasticNet) else total if isinstance(model, Ridge) else total / 4
    varied = variances[variances > 0]
    return _between(30 * unit * varied.sum(), 1e-3 * unit * varied.min(initial=math.inf))


def _between(strongest: float, weakest: float) -> Floats:
    if not 1e-100 < weakest < strongest < 1e100:
        raise InputError(
            "no column of X varies with y on a usable scale, so there is no path to draw; check or scale X"
        )
    return np.geomspace(strongest, weakest, _STEPS)


def _curves(coefficients: Floats, classes: list[Any], pos_label: Any) -> tuple[Floats, str]:
    """(values, columns), and what they are."""
    if not classes:
        return coefficients[:, 0], "Coefficient"
    if len(classes) > 2 and pos_label is None:
        return np.linalg.norm(coefficients, axis=1), f"Length of the coefficients of {len(classes):,} classes"
    code = 1 if pos_label is None else classes.index(pos_label)
    curves = coefficients[:, code] if len(classes) > 2 else coefficients[:, 0] * (1 if code else -1) + 0.0
    return curves, f"Coefficient, for class {short_names([classes[code]], 24)[0]}"


def _draw(ax: Axes, path: _Path, curves: Floats, effects: Floats, names: list[Any], at_own: Any) -> None:
    """Columns are ranked by their mean effect along the path, which does not depend on their units."""
    order = np.argsort(-effects, kind="stable")
    used = order[curves[:, order].any(axis=0)]
    named, rest = used[:MOST_NAMED], used[MOST_NAMED:]
    for column, name in zip(named, short_names(names[column] for column in named), strict=True):
        curve = curves[:, column]
        facts = [f"{number(curve[at])} at {path.parameter}={path.values[at]:.3g}" for at in at_own]
        if path.drops_columns and not curve[0]:
            facts.append(f"enters near {path.values[(curve != 0).argmax()]:.3g}")
        ax.plot(path.values, curve, label=name + ": " * bool(facts) + ", ".join(facts), **next_style(ax))
    crowd = [(path.values, curves[:, column]) for column in rest[:_MOST_IN_CROWD]]
    drawn = f", of which the {len(crowd)} largest are drawn" * (len(crowd) < len(rest))
    draw_crowd(ax, crowd, counted(len(rest), "more column") + drawn)
    if len(used) < len(names):
        guide(ax, [], [], f"{counted(len(names) - len(used), 'column')} at zero throughout", linestyle="none")
    ax.axhline(0, color=GUIDE, linewidth=0.8, zorder=1.7)
    ax.set(xscale="log", xlim=(path.values[0], path.values[-1]))
    if path.drops_columns:
        logs = np.log(path.values)
        wanted = np.linspace(logs[0], logs[-1], 8)
        nearest = np.abs(logs[:, None] - wanted).argmin(axis=0)
        marked = np.unique(nearest[np.abs(logs[nearest] - wanted) < np.ptp(logs) / 40])
        top = ax.secondary_xaxis("top")
        top.set_xticks(path.values[marked], [f"{np.count_nonzero(curves[at]):,}" for at in marked], fontsize=9)
        top.xaxis.set_minor_locator(NullLocator())
        top.set_xlabel("Columns kept", fontsize=9)
