"""What a regression missed, against what it predicted."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.figure import Figure

from fivefold import metrics
from fivefold.metrics._figure import estimator_of
from fivefold.metrics._inputs import Floats, as_numbers, as_shares
from fivefold.report.canvas import GUIDE, axes_for, finish, guide, next_style, note
from fivefold.report.series import models_of, to_name
from fivefold.report.thinning import cells_of
from fivefold.report.wording import captioned, number, with_interval

_MOST_DOTS = 3000
_ACROSS, _DOWN = 120, 80  # cells of the density picture
_MOST_GROUPS, _ROWS_A_GROUP = 20, 30  # of the mean line


def residuals(
    y_true: Any, y_pred: Any, *, sample_weight: Any = None, name: Any = None, ax: Axes | None = None
) -> Figure:
    """The true value less the prediction, against the prediction, with the RMSE and its 95% interval.

    A line follows the mean residual; where it leaves 0 the model is biased. Beyond 3,000 rows, shaded cells take the
    place of dots, and a lone outlier still shows. `y_pred` may be a dict by the model's name.
    """
    y, models = as_numbers("y_true", y_true), models_of("y_pred", y_pred, name)
    weights = as_shares(sample_weight, len(y))
    predictions = [as_numbers(model.argument, model.values, len(y)) for model in models]
    errors = [estimator_of(metrics.root_mean_squared_error)(y, one, sample_weight=weights) for one in predictions]
    named, ax = to_name([error.value for error in errors], highest=False), axes_for(ax)
    counted = weights > 0
    for place in sorted(named):
        style, predicted = next_style(ax), predictions[place][counted]
        rows = predicted, y[counted] - predicted, weights[counted]
        if len(predicted) <= _MOST_DOTS:
            crowded = len(predicted) * len(named) > 1000
            ax.scatter(*rows[:2], s=7 if crowded else 14, color=style["color"], alpha=0.4, lw=0, rasterized=crowded)
        else:
            _draw_density(ax, *rows, style["color"], darkest=0.75 / len(named) ** 0.5)
        label = captioned(models[place].name, f"RMSE {with_interval(errors[place])}")
        ax.plot(*_means(*rows), marker="o", markeredgecolor="white", linewidth=2, label=label, **style)
    if rest := [error.value for place, error in enumerate(errors) if place not in named]:
        note(ax, f"{len(rest):,} more, not drawn: RMSE from {number(min(rest))} to {number(max(rest))}")
    ax.axhline(0, color=GUIDE, linestyle=":", linewidth=1.2)
    shading = "; darker cells hold more rows" * (len(predicted) > _MOST_DOTS)
    guide(ax, [], [], f"lines follow the mean residual{shading}", linestyle="none")
    return finish(ax, "Residuals", "Predicted value", "True value less predicted", "upper left")


def _means(predicted: Floats, misses: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """In groups of about as many rows each."""
    n_groups = int(np.clip(len(predicted) // _ROWS_A_GROUP, 1, _MOST_GROUPS))
    edges = np.quantile(predicted, np.arange(1, n_groups) / n_groups)
    groups = np.searchsorted(edges, predicted)
    masses, x, y = (np.bincount(groups, weights * part) for part in (1, predicted, misses))
    return x[masses > 0] / masses[masses > 0], y[masses > 0] / masses[masses > 0]


def _draw_density(ax: Axes, predicted: Floats, misses: Floats, weights: Floats, colour: str, darkest: float) -> None:
    (across, x_edges), (down, y_edges) = cells_of(predicted, _ACROSS), cells_of(misses, _DOWN)
    masses = np.bincount(down * _ACROSS + across, weights, _DOWN * _ACROSS).reshape(_DOWN, _ACROSS)
    shades = LinearSegmentedColormap.from_list("density", [to_rgba(colour, 0.18), to_rgba(colour, darkest)])
    ax.use_sticky_edges = False  # or the farthest rows would hide under the frame
    ax.pcolormesh(x_edges, y_edges, np.ma.masked_equal(masses, 0), cmap=shades, norm=LogNorm(), rasterized=True)
