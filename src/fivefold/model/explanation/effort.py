"""What an explanation will cost, in seconds of one core.

The cost is reckoned from the size of the model and never from a clock, because it sets how much is sampled, and the
same question must get the same answer on any machine.
"""

import dataclasses
import logging
import math
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.step import Predictor, Step
from fivefold.core.threads import usable_cores
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import Inputs
from fivefold.engines.trees.ensemble import TreeEnsemble

MOST_MINUTES = 20
MOST_CONTRIBUTIONS = 2**27  # a gigabyte

A_CELL = 4e-9  # that NumPy copies or compares a few times
A_TREE_STEP = 0.4e-9  # of `TreeShap`
A_LINK = 30e-9  # for one contribution
_A_ROW = 1e-7
_A_TEST = 3e-9
_A_COEFFICIENT = 1e-10
_A_VECTOR = 2e-9
_A_CHARACTER = 1e-7
_WORTH_SAYING = 20.0

_log = logging.getLogger(__name__)


def seconds_to_predict(predictor: Predictor, X: Inputs | None = None) -> float:
    """For one row; with `X`, for one of those, whose texts count too."""
    characters = 0.0 if X is None else sum(float(texts.lengths.mean()) for texts in X.texts)
    return _A_ROW + _seconds_of(predictor, characters)


def _seconds_of(part: Any, characters: float) -> float:
    """All but a tree reads every number that it stores."""
    if isinstance(part, TreeEnsemble):
        return _A_TEST * len(part.roots) * math.log2(1 + len(part.feature) / len(part.roots))
    if isinstance(part, Encoding):
        return 2 * A_CELL * part.n_dense + _A_CHARACTER * characters
    if isinstance(part, np.ndarray):
        return _A_COEFFICIENT * part.size + _A_VECTOR * len(part) * (part.ndim == 2)
    if isinstance(part, Step) and dataclasses.is_dataclass(part):
        part = [getattr(part, field.name) for field in dataclasses.fields(part)]
    return sum(_seconds_of(item, characters) for item in part) if isinstance(part, list) else 0.0


def require_time(n_rows: int, seconds_a_row: float) -> None:
    """Refuse work that is past the limit, and say so if it is long."""
    most = int(60 * MOST_MINUTES / seconds_a_row)
    if n_rows > most:
        advice = f"pass at most {most:,} rows at a time" if most else "use a model of fewer columns"
        raise InputError(
            f"explaining {n_rows:,} row{'s' * (n_rows > 1)} of this model is about {n_rows * seconds_a_row / 60:,.0f} "
            f"minutes of work for one core, and the limit is {MOST_MINUTES}; {advice}"
        )
    if (seconds := n_rows * seconds_a_row / usable_cores()) > _WORTH_SAYING:
        _log.info(f"Explaining {n_rows:,} rows, which may take about {round(seconds, -1):,.0f} s")


def require_room(n_rows: int, cells_a_row: int) -> None:
    if n_rows * cells_a_row > MOST_CONTRIBUTIONS:
        raise InputError(
            f"{n_rows:,} rows have {n_rows * cells_a_row:,} contributions, and the limit is {MOST_CONTRIBUTIONS:,}; "
            f"pass at most {MOST_CONTRIBUTIONS // cells_a_row:,} rows at a time"
        )
