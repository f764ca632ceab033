"""Whether probabilities come true as often as they say."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fivefold import metrics
from fivefold.metrics import _figure
from fivefold.metrics._inputs import Floats, as_probabilities
from fivefold.metrics._intervals import interval
from fivefold.metrics._labels import Flags
from fivefold.metrics._probabilities import calibration_bins
from fivefold.report.canvas import GUIDE, axes_for, finish, guide, next_style, note
from fivefold.report.series import Series, contest_of, draw_crowd, models_of, to_name
from fivefold.report.wording import captioned, number, with_interval

_FLOOR, _BAND = -0.26, 0.2  # the histograms stand below the curves, in the same axes so that `ax=` can hold both
_HISTOGRAM_EDGES = np.linspace(0, 1, 41)


class _Bins(NamedTuple):
    predicted: Floats
    observed: Floats
    ends: Floats  # 2 x bins


def calibration_curve(
    y_true: Any,
    y_prob: Any,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: str = "uniform",
    sample_weight: Any = None,
    labels: Any = None,
    name: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Each bin's share of positive rows, with its 95% interval, against its mean probability; below, a histogram.

    `y_prob` takes the forms of `roc_curve`'s scores. Several models of many classes are each judged on the class that
    they find likeliest for a row.
    """
    contest = contest_of(y_true, models_of("y_prob", y_prob, name), as_probabilities, pos_label, labels, sample_weight)
    weights = contest.weights

    def brier(series: Series) -> _figure.Figure:
        judge = _figure.estimator_of(metrics.brier_score_loss)
        if series.scores.ndim == 1:
            return judge(*_claims(series), sample_weight=weights)
        return judge(series.codes, series.scores, sample_weight=weights, labels=np.arange(series.scores.shape[1]))

    binned = [_binned(*_claims(series), weights, n_bins, strategy) for series in contest.series]
    losses = [brier(series).value for series in contest.series]
    named, ax = to_name(losses, highest=contest.of_classes), axes_for(ax)
    for place in sorted(named):
        series, bins, style = contest.series[place], binned[place], next_style(ax)
        label = captioned(series.name, f"Brier score {with_interval(brier(series))}")
        ax.plot(bins.predicted, bins.observed, marker="o", markersize=4, label=label, **style)
        ax.vlines(bins.predicted, *bins.ends, color=style["color"], linewidth=1, alpha=0.6)
        masses = np.histogram(np.minimum(_claims(series)[1], 1), len(_HISTOGRAM_EDGES) - 1, (0, 1), weights=weights)[0]
        ax.stairs(_FLOOR + _BAND * np.sqrt(masses / masses.max()), _HISTOGRAM_EDGES, baseline=_FLOOR, **style)
    if rest := [place for place in range(len(losses)) if place not in named]:
        low, high = (number(end(losses[place] for place in rest)) for end in (min, max))
        draw_crowd(ax, [binned[place][:2] for place in rest], f"{len(rest):,} more: Brier score from {low} to {high}")
    guide(ax, [0, 1], [0, 1], "perfect calibration")
    if contest.has_one_class():
        note(ax, "the rows hold only one class")
    ax.axhline(-0.035, color=GUIDE, linewidth=0.6)
    ax.set_yticks([_FLOOR + _BAND / 2, *np.linspace(0, 1, 6)], ["√rows", "0.0", "0.2", "0.4", "0.6", "0.8", "1.0"])
    ax.set(xlim=(-0.02, 1.02), ylim=(_FLOOR, 1.03))
    subject = contest.subject if series.scores.ndim == 1 else "the likeliest class of each row"
    return finish(ax, f"Calibration ({subject})", "Predicted probability", "Observed share", "upper left")


def _claims(series: Series) -> tuple[Flags, Floats]:
    """Whether each row's claim came true, and the probability that it was given."""
    if series.scores.ndim == 1:
        return series.codes == series.code, series.scores
    return series.codes == series.scores.argmax(axis=1), series.scores.max(axis=1)


def _binned(positive: Flags, p: Floats, weights: Floats, n_bins: int, strategy: str) -> _Bins:
    observed, predicted = metrics.calibration_curve(
        positive, p, n_bins=n_bins, strategy=strategy, sample_weight=weights
    )
    bins = calibration_bins(p, weights, n_bins, strategy)
    members = (bins == code for code in np.flatnonzero(np.bincount(bins, weights)))
    ends = [interval(_figure.share_of(positive[rows], weights[rows])) for rows in members]
    return _Bins(predicted, observed, np.transpose(ends))
