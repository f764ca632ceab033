"""A fitted classifier as a table of text, with a column for each class."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fivefold.base import cells
from fivefold.learners.bayes.posterior import Array
from fivefold.learners.bayes.states import BIN

MISSING = "(missing)"
LINES_PRINTED = 40  # of one column's table


def heading(model: Any) -> list[list[str]]:
    priors = [f"{prior:.3f}" for prior in np.exp(model._predictor.log_prior)]
    return [["class", *map(cells.as_text, model.classes_.tolist())], ["prior", *priors]]


def normal(mean: float, deviation: float) -> str:
    """The mean keeps enough digits to show a difference of a hundredth of the deviation."""
    digits = min(15, 3 + max(0, math.ceil(math.log10(abs(mean) / deviation + 1))))
    return f"{mean:.{digits}g} ± {deviation:.3g}"


def state_names(model: Any, index: int) -> list[str]:
    states, schema = model._predictor.states, model._schema
    marks, column = states.marks_of(index).tolist(), states.columns[index]
    if states.readings[index] == BIN:
        is_date = schema is not None and schema.kinds[column] == "date"
        cuts = [str(np.datetime64(int(cut), "s")) if is_date else cells.as_text(cut) for cut in marks[:-1]]
        inner = [f"({low}, {high}]" for low, high in pairwise(cuts)]
        return [f"<= {cuts[0]}", *inner, f"> {cuts[-1]}"] if cuts else ["any"]
    levels = (False, True) if column in model._booleans else schema.levels(column) if schema else []
    return [
        cells.as_text(levels[int(mark)] if 0 <= mark < len(levels) and mark.is_integer() else mark) for mark in marks
    ]


def lines(names: Any, probabilities: Array, most: int | None = None) -> list[list[str]]:
    """From (states, classes). `names` may be lazy, since only the first `most` are shown."""
    pairs = zip(names, probabilities[:most], strict=False)
    shown = [[f"  {name}", *(f"{chance:.3f}" for chance in chances)] for name, chances in pairs]
    n_left = len(probabilities) - len(shown)
    return shown + [[f"  and {n_left:,} more; export_text() gives them all"]] * (n_left > 0)


def aligned(rows: list[list[str]]) -> str:
    widths = [max(cells.display_width(row[at]) for row in rows if len(row) > max(at, 1)) for at in range(len(rows[0]))]

    def line(row: list[str]) -> str:
        pads = [" " * (width - cells.display_width(cell)) for cell, width in zip(row, widths, strict=False)]
        return "  ".join([row[0] + pads[0], *(pad + cell for pad, cell in zip(pads[1:], row[1:], strict=True))])

    return "\n".join(line(row).rstrip() for row in rows)
