"""The ROC and precision-recall curves."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fivefold import metrics
from fivefold.metrics import _figure
from fivefold.metrics._inputs import Floats, as_numbers
from fivefold.metrics._labels import Flags, as_labels
from fivefold.report.canvas import GUIDE, axes_for, finish, guide, next_style, note
from fivefold.report.series import Contest, Series, contest_of, draw_crowd, models_of, to_name
from fivefold.report.thinning import thinned
from fivefold.report.wording import captioned, number, with_interval

Curve = tuple[Floats, Floats]

_GRID = np.linspace(0, 1, 1001)  # on which classes are averaged
_SQUARE: dict[str, Any] = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
    name: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """The true against the false positive rate, with the area under the curve and its 95% interval.

    `y_score` is the positive class's scores, a column for each class, or a dict of either by the model's name. Many
    classes give a curve each, or that of `pos_label` alone; for several models, each one's mean over the classes.
    """
    contest = _contest(y_true, y_score, pos_label, sample_weight, labels, name)
    ax = axes_for(ax)

    def trace(positive: Flags, scores: Floats) -> Curve:
        return metrics.roc_curve(positive, scores, sample_weight=contest.weights)[:2]

    for series, area, curve in _judged(ax, contest, "AUC", metrics.roc_auc_score, trace, "default"):
        ax.plot(*curve, label=captioned(series.name, f"AUC {with_interval(area)}"), **next_style(ax))
    guide(ax, [0, 1], [0, 1], "chance: AUC 0.5")
    ax.set(**_SQUARE)
    return finish(ax, f"ROC curve ({contest.subject})", "False positive rate", "True positive rate", "lower right")


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    labels: Any = None,
    name: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Precision against recall, with the average precision (AP), its 95% interval, and the break-even point.

    Arguments are those of `roc_curve`. The curve is drawn in steps, so that the area under it is the AP.
    """
    contest = _contest(y_true, y_score, pos_label, sample_weight, labels, name)
    ax, weights = axes_for(ax), contest.weights

    def trace(positive: Flags, scores: Floats) -> Curve:
        precision, recall, _ = metrics.precision_recall_curve(positive, scores, sample_weight=weights)
        precision[-1] = precision[-2]  # at a recall of 0 the metric's 1 is only a convention
        return recall[::-1], precision[::-1]

    for series, area, curve in _judged(ax, contest, "AP", metrics.average_precision_score, trace, "steps-pre"):
        style, label = next_style(ax), f"AP {with_interval(area)}"
        chance = np.mean([np.average(positive, weights=weights) for positive, _ in series.by_class(weights)])
        if series.scores.ndim == 1:  # a mean of the classes' points would not lie on their mean curve
            even = metrics.break_even_point(*next(series.by_class(weights)), sample_weight=weights)
            label += f", break-even {even:.3f}"
            ax.plot(even, even, "o", color=style["color"], markeredgecolor="white", markersize=8, zorder=3)
            guide(ax, [], [], "break-even point: precision = recall", marker="o", linestyle="none")
        ax.plot(*curve, drawstyle="steps-pre", label=captioned(series.name, label), **style)
        if contest.of_classes:
            ax.plot([0, 1], [chance] * 2, color=style["color"], linestyle=":", linewidth=1)
            guide(ax, [], [], "chance: each class's share of the rows")
        else:
            guide(ax, [0, 1], [chance] * 2, f"chance: AP {number(float(chance))}")
    if ax.lines and contest.has_one_class():
        note(ax, "the rows hold only one class")
    ax.set(**_SQUARE)
    return finish(ax, f"Precision and recall ({contest.subject})", "Recall", "Precision", "lower left")


def _contest(y_true: Any, y_score: Any, pos_label: Any, sample_weight: Any, labels: Any, name: Any) -> Contest:
    def read(argument: str, values: Any, n_rows: int) -> Floats:
        scores = as_numbers(argument, values, n_rows, matrix=True, infinite=True)
        if scores.ndim == 2 and labels is None and len(as_labels("y_true", y_true).classes) == 1:
            return scores[:, -1]  # nothing says which column is the lone class's, and no curve depends on it
        return scores

    return contest_of(y_true, models_of("y_score", y_score, name), read, pos_label, labels, sample_weight)


def _judged(
    ax: Axes, contest: Contest, what: str, metric: Any, trace: Callable[[Flags, Floats], Curve], drawstyle: str
) -> Iterator[tuple[Series, _figure.Figure, Curve]]:
    """The series to name: the best models or the worst classes. The rest, and the undefined, are drawn here."""
    judge, weights = _figure.estimator_of(metric), contest.weights

    def area_of(series: Series) -> _figure.Figure:
        return _figure.average([judge(*one, sample_weight=weights) for one in series.by_class(weights)], scale="odds")

    def curve_of(series: Series, n_strips: int) -> Curve:
        curves = [thinned(*trace(*one), n_strips) for one in series.by_class(weights)]
        if len(curves) == 1:
            return curves[0]
        heights = [
            np.interp(_GRID, x, y) if drawstyle == "default" else y[np.searchsorted(x, _GRID)] for x, y in curves
        ]
        start = np.mean([y[0] for _, y in curves])
        return np.append(0, _GRID), np.append(start, np.mean(heights, axis=0))

    defined, undefined = [], []
    for series in contest.series:
        try:
            defined.append((series, area_of(series).value))  # a whole figure would hold on to a copy of its rows
        except _figure.UndefinedError as error:
            undefined.append(series.name)
            reason = str(error)
    named = to_name([value for _, value in defined], highest=not contest.of_classes)
    for place in sorted(named):
        series = defined[place][0]
        yield series, area_of(series), curve_of(series, 500)
    if rest := [entry for place, entry in enumerate(defined) if place not in named]:
        values = [value for _, value in rest]
        label = f"{len(rest):,} more: {what} from {min(values):.3f} to {max(values):.3f}"
        draw_crowd(ax, [curve_of(series, 100) for series, _ in rest], label, drawstyle=drawstyle)
    if undefined and defined:
        others = f" and {len(undefined) - 1:,} more" * (len(undefined) > 1)
        note(ax, f"{undefined[0]}{others}: {what} is undefined, with no rows")
    elif undefined:
        message = f"{what} is undefined, because {reason}"
        if ax.lines:
            note(ax, captioned(undefined[0], message))
        else:
            ax.text(0.5, 0.5, message, ha="center", color=GUIDE, backgroundcolor="white", transform=ax.transAxes)
