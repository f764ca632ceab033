"""How a fit improves with more rows, and with more rounds."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fivefold import metrics
from fivefold.core.errors import InputError
from fivefold.metrics._inputs import Floats
from fivefold.report.canvas import COLOURS, axes_for, finish, guide, next_style, note
from fivefold.report.series import Entrant, draw_crowd, models_of
from fivefold.report.thinning import thinned
from fivefold.report.wording import captioned, number, short_names

_MOST_NAMED = len(COLOURS)  # here dashes tell training from held-out rows, and cannot tell models apart
_TRAINING: dict[str, Any] = {"linestyle": "--", "linewidth": 1.1}


def learning_curve(
    estimator: Any,
    X: Any = None,
    y: Any = None,
    *,
    scoring: Any = None,
    name: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The score on training and on held-out rows as the training rows grow: the mean and the range over the splits.

    The arguments are those of `metrics.learning_curve`; or give its result alone. A dict of either compares models.
    """
    models, ax = models_of("estimator", estimator, name), axes_for(ax)
    curves = [_learning_curve_of(model, X, y, options | {"scoring": scoring}) for model in models]
    for model, (sizes, training, held_out) in zip(models[:_MOST_NAMED], curves, strict=False):
        style, last = next_style(ax), held_out[-1]
        verdict = f"{number(last.mean())} at {sizes[-1]:,.0f} rows ({number(last.min())} to {number(last.max())})"
        if gaps := np.isnan(held_out).any(axis=1).sum():
            verdict = f"{verdict}, " * (not np.isnan(last).any()) + f"undefined at {gaps} of {len(sizes)} sizes"
        label = captioned(model.name, f"held out {verdict}")
        ax.plot(sizes, held_out.mean(axis=1), marker="o", markersize=4, label=label, **style)
        ax.plot(sizes, training.mean(axis=1), marker=".", **style | _TRAINING)
        for scores in (training, held_out):
            ax.fill_between(sizes, scores.min(axis=1), scores.max(axis=1), color=style["color"], alpha=0.12, lw=0)
    rest = [(sizes, held_out.mean(axis=1)) for sizes, _, held_out in curves[_MOST_NAMED:]]
    draw_crowd(ax, rest, f"{len(rest):,} more, held out")
    guide(ax, [], [], "on the training rows", **_TRAINING)
    guide(ax, [], [], "bands and brackets give the range over the splits", linestyle="none")
    return finish(ax, "Learning curve", "Training rows", _score_name(scoring, models))


def _learning_curve_of(model: Entrant, X: Any, y: Any, options: dict[str, Any]) -> list[Floats]:
    curve = model.values
    if hasattr(curve, "fit"):
        if X is None or y is None:
            raise InputError(f"X and y are needed to fit {model.argument}")
        curve = metrics.learning_curve(curve, X, y, **options)
    elif X is not None or y is not None or len(options) > 1:
        raise InputError(f"{model.argument} is not an estimator; a ready curve takes only scoring, name and ax")
    try:
        sizes, training, held_out = (np.asarray(part, np.float64) for part in curve)
        if sizes.ndim == 1 and held_out.ndim == 2 and held_out.size and len(sizes) == len(held_out):
            return [sizes, training.reshape(held_out.shape), held_out]
    except (TypeError, ValueError):
        pass
    raise InputError(f"{model.argument} must be an estimator, or the result of fivefold.metrics.learning_curve")


def _score_name(scoring: Any, models: list[Entrant]) -> str:
    from sklearn.base import is_classifier

    if scoring is not None:
        return short_names([scoring if isinstance(scoring, str) else getattr(scoring, "__name__", "Score")], 40)[0]
    if not all(hasattr(model.values, "__sklearn_tags__") for model in models):
        return "Score"
    return "Accuracy" if is_classifier(models[0].values) else "R²"


def loss_curve(estimator: Any, *, name: Any = None, ax: Axes | None = None) -> Figure:
    """The loss after each round, on the training rows and on any held-out ones, and whether the fit converged.

    `estimator` is a fitted iterative learner, a list of losses, the result of `metrics.loss_curve`, or a dict of them.
    """
    from fivefold.search.loss_curve import read_loss_curve  # which loads scikit-learn

    models, curves = models_of("estimator", estimator, name), []
    for model in models:
        try:
            curves.append(read_loss_curve(model.values))
        except InputError as error:
            problem = str(error).removeprefix("estimator")
            raise InputError(model.argument + ": " * (problem == str(error)) + problem) from None
    ax = axes_for(ax)
    for model, (training, held_out, status) in zip(models[:_MOST_NAMED], curves, strict=False):
        if not len(training):
            note(ax, captioned(model.name, "no round was run"))
            continue
        last = number(training[-1]) if np.isfinite(training[-1]) else "loss not finite"
        style, label = next_style(ax), captioned(model.name, f"{status}, training {last}")
        if held_out is None:
            ax.plot(*_by_round(training), marker="o" if len(training) < 20 else "", markersize=4, label=label, **style)
            continue
        best = int(np.nan_to_num(held_out, nan=np.inf).argmin())
        ax.plot(*_by_round(held_out), label=f"{label}, held out {number(held_out[best])}", **style)
        ax.plot(*_by_round(training), **style | _TRAINING)
        ax.plot(best + 1, held_out[best], "o", color=style["color"], markeredgecolor="white", markersize=8)
        guide(ax, [], [], "training loss, where the solid line is the held-out loss", **_TRAINING)
        guide(ax, [], [], "lowest held-out loss", marker="o", linestyle="none")
    rest = [_by_round(curve.training) for curve in curves[_MOST_NAMED:]]
    draw_crowd(ax, rest, f"{len(rest):,} more, training")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    drawn = np.concatenate([[], *(np.asarray(line.get_ydata(), np.float64) for line in ax.lines)])
    drawn = drawn[np.isfinite(drawn)]
    if len(drawn) and 0 < drawn.min() < drawn.max() / 1000:  # or a fit that blows up would flatten all the others
        ax.set_yscale("log")
    return finish(ax, "Loss by round", "Round", "Loss", "upper right")


def _by_round(losses: Floats) -> tuple[Floats, Floats]:
    """A gap stands for a loss so large that the axis could not be laid out."""
    return thinned(np.arange(1.0, len(losses) + 1), np.where(np.abs(losses) < 1e100, losses, np.nan))
