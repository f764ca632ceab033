"""The regions in which a classifier predicts each class, over two columns, with the rows on top."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import ndimage

from fivefold import metrics
from fivefold.base import validation
from fivefold.base.cells import display_width
from fivefold.core.errors import InputError
from fivefold.metrics._figure import estimator_of
from fivefold.metrics._labels import Codes, as_labels, listed
from fivefold.report.boundary_judge import Judge, first_line
from fivefold.report.boundary_margin import draw_margin, is_machine, ring_support
from fivefold.report.boundary_plane import MOST_LEVELS, Axis, Plane, Rows, axis_of, best_pair
from fivefold.report.canvas import CROWD, axes_for, grid_of_panels, guide
from fivefold.report.keys import ClassKey, counted, finish_with, percent
from fivefold.report.series import models_of
from fivefold.report.subjects import find_column, is_trained_model, names_or, subject_of
from fivefold.report.wording import short_names, with_interval

_MOST_PANELS = 12
_LINE, _LETTER = 0.17, 0.1  # inches
_MOST_POINTS, _ROWS_TO_CHOOSE_BY = 2000, 240
_FINEST = 513  # points along a side of the grid
_WIDE = 50  # columns, beyond which predictions are dear and the grid starts coarser


def decision_boundary(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    feature_names: Any = None,
    name: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """Where a fitted classifier predicts each class; for an SVM, also its margin and support vectors.

    Of more than two columns, the two in `columns` vary and the rest are held at their median or commonest value. By
    default they are the two that best reproduce the predictions. A dict of classifiers gives a panel each.
    """
    models, rows = models_of("estimator", estimator, name), Rows(X)
    if len(models) > (_MOST_PANELS if ax is None else 1):
        room = f"a chart has room for {_MOST_PANELS}" if ax is None else "ax has room for one"
        raise InputError(f"estimator holds {len(models):,} models, but {room}")
    judges = [Judge.of(model, rows) for model in models]
    classes, first = judges[0].classes, judges[0]
    if other := next((judge for judge in judges if judge.classes != classes), None):
        raise InputError(f"{other.model.argument} has other classes than {first.model.argument}; draw it apart")
    truth = None if y is None else _truth(y, classes, rows.table.n_rows)
    marks = first.predicted if truth is None else truth
    names = names_or(rows.table.names, feature_names)
    used = sorted({place for judge in judges for place in judge.used})
    categories = {*validation.boolean_columns(rows.X), *(place for judge in judges for place in judge.categories)}
    typical = rows.typical(categories)
    pair = _pair(columns, names, used, rows, typical, first)
    plane, regions = _survey(judges, rows, typical, pair, categories)

    key = ClassKey(classes, np.bincount(marks, minlength=len(classes)))
    drawable = np.flatnonzero(~np.isnan(plane.axes[0].places + plane.axes[1].places))
    drawn = drawable[_sample(marks[drawable], _MOST_POINTS, 20)]
    panels = [axes_for(ax)] if len(models) == 1 else grid_of_panels(len(models), _across(len(models)), 4.4, 4.0)
    last, labels = panels[-1], short_names((names[place] for place in pair), 30)
    key.add_to_legend(last)
    jittered = plane._replace(axes=(_jittered(plane.axes[0], 0), _jittered(plane.axes[1], 1)))
    texts: list[Text] = []
    for panel, judge, codes in zip(panels, judges, regions, strict=True):
        title = _draw(panel, last, judge, jittered, codes, key, truth)
        _scatter(panel, jittered, drawn, (judge.predicted if truth is None else truth)[drawn], key)
        if len(used) > 2 and len(drawn):
            alike = plane.ask(judge.classify, *(axis.places[drawn] for axis in plane.axes)) == judge.predicted[drawn]
            title.append(f"slice and model agree on {percent(alike.mean())} of rows")
        panel.set_title("\n".join(title), fontsize=10)
        texts += _label(panel, plane, labels)
    remarks = ["rows are marked by their predicted class"] * (truth is None)
    remarks += [f"{counted(len(used) - 2, 'other column')} held at the median or commonest value"] * (len(used) > 2)
    for remark in remarks + _left_out(plane, labels, len(drawn), len(drawable)):
        guide(last, [], [], remark, linestyle="none")
    figure = finish_with(texts, last, last.get_title(), *labels)
    last.title.set_fontsize(10)
    if ax is None:  # a title of several lines and upright category names must not squeeze the picture
        ticks = [display_width(tick.get_text()) for tick in last.get_xticklabels() if tick.get_rotation()]
        extra = _LINE * max(panel.get_title().count("\n") for panel in panels) + _LETTER * max(ticks, default=0)
        figure.set_figheight(figure.get_figheight() + extra * math.ceil(len(panels) / _across(len(panels))))
    return figure


def _truth(y: Any, classes: list[Any], n_rows: int) -> Codes:
    labels = as_labels("y", y)
    if len(labels.codes) != n_rows:
        raise InputError(f"X has {n_rows:,} rows but y has {len(labels.codes):,}")
    if unknown := [label for label in labels.classes if label not in classes]:
        raise InputError(f"y holds {listed(unknown)}, not among the classes ({listed(classes)}); leave such rows out")
    return labels.among(classes)


def _sample(codes: Codes, size: int, least: int) -> Codes:
    """Seeded, in random order, and with `least` rows of each class if there is room."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    by_class = np.argsort(codes[shuffled], kind="stable")
    rank = np.empty(len(codes), np.intp)
    rank[by_class] = np.arange(len(codes)) - np.searchsorted(codes[shuffled][by_class], codes[shuffled][by_class])
    return shuffled[np.sort(np.argsort(np.minimum(rank, least), kind="stable")[:size])]


def _pair(columns: Any, names: list[Any], used: list[int], rows: Rows, typical: Any, judge: Judge) -> tuple[int, int]:
    if columns is not None:
        if np.asarray(columns, object).shape != (2,):
            raise InputError("columns must be a list of two names or positions")
        across, up = (find_column("columns", column, names) for column in columns)
        if across == up or not {across, up} <= set(used):
            raise InputError("columns must name two different columns, both of which the estimator reads")
        return across, up
    table = rows.table.columns
    drawable = [place for place in used if table[place].kind in ("number", "category")]
    whole = [
        place for place in drawable if table[place].kind == "number" or len(table[place].distinct.values) <= MOST_LEVELS
    ]
    candidates = whole if len(whole) > 1 else drawable
    if len(candidates) < 2:
        raise InputError(
            f"a boundary needs two columns of numbers or categories, but the estimator reads {len(drawable)}"
        )
    if len(candidates) == 2:
        return candidates[0], candidates[1]
    sample = _sample(judge.predicted, _ROWS_TO_CHOOSE_BY, _ROWS_TO_CHOOSE_BY)
    return best_pair(rows, typical, candidates, judge.classify, sample, judge.predicted[sample])


def _grid_size(plane: Plane) -> int:
    return 129 if len(plane.rows.table.columns) <= _WIDE else 33


def _survey(
    judges: list[Judge], rows: Rows, typical: Any, pair: tuple[int, int], categories: set[int]
) -> tuple[Plane, list[Codes]]:
    """Some estimators refuse values that the table does not hold, such as negative ones; they get strict axes."""
    for is_strict in (False, True):
        across, up = (axis_of(rows, place, place in categories, is_strict) for place in pair)
        plane = Plane(rows, typical, (across, up))
        size = _grid_size(plane)
        try:
            return plane, [plane.regions(judge.classify, size, _FINEST) for judge in judges]
        except ValueError as error:
            problem = first_line(error)
    raise InputError(f"estimator cannot predict between the values of these columns ({problem}); choose other columns")


def _across(count: int) -> int:
    return min(count, 2 if count == 4 else 3)


def _jittered(axis: Axis, seed: int) -> Axis:
    """Rows of one category are spread over its band."""
    noise = np.random.default_rng(seed).uniform(-0.3, 0.3, len(axis.places)) if axis.levels else 0
    return axis._replace(places=axis.places + noise)


def _draw(
    ax: Axes, key_ax: Axes, judge: Judge, plane: Plane, codes: Codes, key: ClassKey, truth: Codes | None
) -> list[str]:
    """The regions, and any margin. Returns the lines of the title."""
    estimator, size, depth = judge.model.values, _grid_size(plane), np.full(codes.shape, 0.2)
    subject, n_classes = subject_of(estimator), len(judge.classes)
    if hasattr(estimator, "predict_proba") and n_classes > 1:
        points = (part.ravel() for part in plane.grid(size))
        highest = plane.ask(lambda X: np.max(estimator.predict_proba(X), axis=1), *points, n_outputs=n_classes)
        sureness = np.nan_to_num((highest.reshape(size, size) * n_classes - 1) / (n_classes - 1)).clip(0, 1)
        depth = 0.06 + 0.26 * ndimage.zoom(sureness, len(codes) / size, order=1, mode="nearest")
        guide(key_ax, [], [], "a deeper shade is a higher probability", linestyle="none")
    image = 1 - depth[..., None] * (1 - to_rgba_array(key.colours)[codes, :3])
    image[ndimage.maximum_filter(codes, 2) != ndimage.minimum_filter(codes, 2)] = 0.25
    (left, right), (bottom, top) = (axis.limits for axis in plane.axes)
    ax.imshow(image, origin="lower", extent=(left, right, bottom, top), aspect="auto", interpolation="hanning")
    kind = "model" if is_trained_model(estimator) else subject.name
    title = [judge.model.name or f"Decision boundary: {kind}"]
    if truth is not None:
        title.append(f"accuracy {with_interval(estimator_of(metrics.accuracy_score)(truth, judge.predicted))}")
    if is_machine(subject.learner):
        draw_margin(ax, key_ax, subject, plane, size, key)
        title.append(ring_support(ax, key_ax, subject, plane, truth))
    return [line for line in title if line]


def _scatter(ax: Axes, plane: Plane, rows: Codes, codes: Codes, key: ClassKey) -> None:
    """The largest classes go first, so that they bury no rare one."""
    x, y = (axis.places[rows] for axis in plane.axes)
    groups = [(codes == code, key.colours[code], key.markers[code]) for code in key.named]
    groups.sort(key=lambda group: -np.count_nonzero(group[0]))
    size = 5.0 if len(rows) <= 400 else 3.2
    for chosen, colour, marker in [(~np.isin(codes, key.named), CROWD, "o"), *groups]:
        ax.plot(x[chosen], y[chosen], marker, color=colour, markersize=size, mec="white", mew=size / 12, zorder=2.2)


def _label(ax: Axes, plane: Plane, labels: list[str]) -> list[Text]:
    """Returns the texts that hold users' names."""
    across, up = plane.axes
    ax.set(xlim=across.limits, ylim=up.limits, xlabel=labels[0], ylabel=labels[1])
    ax.grid(False)
    if across.levels:
        names = short_names(across.levels, 16)
        upright = len(names) * (2 + max(map(display_width, names))) <= 36
        ax.set_xticks(range(len(names)), names, fontsize=9, rotation=0 if upright else 90)
    else:
        ax.locator_params("x", nbins=5)
    if up.levels:
        ax.set_yticks(range(len(up.levels)), short_names(up.levels, 16), fontsize=9)
    ticks = [*(ax.get_xticklabels() if across.levels else ()), *(ax.get_yticklabels() if up.levels else ())]
    return [ax.title, ax.xaxis.label, ax.yaxis.label, *ticks]


def _left_out(plane: Plane, labels: list[str], n_drawn: int, n_drawable: int) -> list[str]:
    remarks = [
        f"{label}: the {len(axis.levels)} commonest of {axis.n_levels:,} categories"
        for axis, label in zip(plane.axes, labels, strict=True)
        if axis.n_levels > len(axis.levels)
    ]
    if n_lost := plane.rows.table.n_rows - n_drawable:
        remarks.append(f"{counted(n_lost, 'row')} not drawn, for a value that is missing or off these axes")
    return remarks + [f"a sample of {n_drawn:,} of {n_drawable:,} rows is drawn"] * (n_drawn < n_drawable)
