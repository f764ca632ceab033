"""The confusion matrix as a shaded table."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from fivefold import metrics
from fivefold.base.cells import display_width
from fivefold.core.errors import InputError
from fivefold.metrics._figure import estimator_of
from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import as_classes, as_decisions, in_order
from fivefold.report.canvas import axes_for, figure_of, grid_of_panels
from fivefold.report.fonts import keep_as_text
from fivefold.report.series import Entrant, models_of
from fivefold.report.thinning import most_confused
from fivefold.report.wording import number, short_names, with_interval

_MOST_CLASSES = 20
_MOST_PANELS = 12
_LETTER = 0.075  # inches, at 9 points
_SHARES = {"true": "shares of each true class", "pred": "shares of each predicted class", "all": "shares of all rows"}


def confusion_matrix(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
    name: Any = None,
    ax: Axes | None = None,
) -> Figure:
    """True classes down and predicted ones across, with the accuracy. A dict of models gives a panel each.

    Counts are shaded by their share of the true class, so that a rare class shows. Of more than 20 classes, those in
    the largest confusions are drawn.
    """
    models = models_of("y_pred", y_pred, name)
    if len(models) > (_MOST_PANELS if ax is None else 1):
        room = f"a chart has room for {_MOST_PANELS} matrices" if ax is None else "ax has room for one matrix"
        raise InputError(f"y_pred holds {len(models):,} models, but {room}")
    found = in_order(label for model in models for label in _classes_of(y_true, model))
    classes = found if labels is None else as_classes(labels)
    options = {"labels": classes, "sample_weight": sample_weight}
    matrices = [metrics.confusion_matrix(y_true, model.values, normalize=normalize, **options) for model in models]
    shown = most_confused(np.nansum(matrices, axis=0), _MOST_CLASSES)
    names, block = short_names([classes[code] for code in shown], 20), np.ix_(shown, shown)
    cells = [[[_cell(value, normalize) for value in row] for row in matrix[block]] for matrix in matrices]
    cell_width = max(3.0 / len(shown), 0.1 + _LETTER * np.char.str_len(np.array(cells)).max(), 0.3)
    name_width = _LETTER * max(map(display_width, names))
    upright = name_width < cell_width
    size = len(shown) * cell_width + name_width + 1, max(3, 0.3 * len(shown)) + 1.2 + (not upright) * 0.75 * name_width
    across = min(len(models), 2 if len(models) == 4 or size[0] > 5 else 3)
    panels = grid_of_panels(len(models), across, *size) if ax is None else [axes_for(ax)]
    remarks = [_SHARES[normalize]] if normalize else []
    remarks += [f"the {len(shown)} most confused of {len(classes):,} classes"] * (len(shown) < len(classes))
    texts = []
    for panel, model, matrix, written in zip(panels, models, matrices, cells, strict=True):
        totals = matrix.sum(axis=1, keepdims=True)
        shades = np.nan_to_num(matrix) if normalize else matrix / np.where(totals > 0, totals, 1)
        accuracy = estimator_of(metrics.accuracy_score)(y_true, model.values, sample_weight=sample_weight)
        title = [model.name or "Confusion matrix", f"accuracy {with_interval(accuracy)}", *remarks]
        panel.set_title("\n".join(title), fontsize=10)
        texts += _draw(panel, shades[block], written, names, upright)
    keep_as_text(texts)
    return figure_of(panels[0])


def _classes_of(y_true: Any, model: Entrant) -> list[Any]:
    try:
        return as_decisions(y_true, model.values).classes
    except InputError as error:
        raise InputError(str(error).replace("y_pred", model.argument, 1)) from None


def _cell(value: float, normalize: str | None) -> str:
    if math.isnan(value):
        return "n/a"
    if normalize and value:
        return f"{value:.2f}" if value >= 0.005 else "<.01"
    return f"{value:,.0f}" if value == round(value) and value < 1e9 else number(value)


def _draw(ax: Axes, shades: Floats, cells: list[list[str]], names: list[str], upright: bool) -> list[Text]:
    """Returns the texts that hold users' names."""
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    for (row, column), shade in np.ndenumerate(shades):
        colour = "white" if shade > 0.6 else "black" if shade else "#999999"
        ax.text(column, row, cells[row][column], ha="center", va="center", color=colour, fontsize=9, in_layout=False)
    slant: dict[str, Any] = {} if upright else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, fontsize=9, **slant)
    ax.set_yticks(range(len(names)), names, fontsize=9)
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.grid(False)
    return [ax.title, *ax.get_xticklabels(), *ax.get_yticklabels()]
