"""How many rounds or epochs a trial gets: the one number that is best for all its folds together.

Letting each fold stop at its own best would flatter the trial, by more the smaller the folds.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fivefold.metrics._inputs import Floats

_GROWTH = 1.25  # from one look to the next
_MOST_STEPS_A_FIRST_LOOK = 300
_LEAST_GAIN = 0.0005
_ROWS_FOR_A_SMOOTH_CURVE = 1500


class Curve:
    """One fold's losses as its fit goes on: a `base.watch.Watch`.

    `judge` gives the loss under each of a few calibrations. Stopping by the best of them lets a model go on while it
    ranks better, though it grows too sure (Berta et al., 2025).
    """

    def __init__(self, X: Any, judge: Callable[[Floats], Floats], most_steps: int, earlier: Sequence["Curve"]) -> None:
        self.X, self._judge, self._earlier = X, judge, earlier
        self.next_step = self._least_gap = max(1, most_steps // _MOST_STEPS_A_FIRST_LOOK)
        self.n_rows: int = X.shape[0]
        self.steps: list[int] = []
        self.losses: list[Floats] = []
        self._best, self._best_step = math.inf, 0

    def see(self, step: int, outputs: Floats) -> bool:
        self.steps.append(step)
        self.losses.append(np.nan_to_num(self._judge(outputs), nan=np.inf))
        self.next_step = max(step + self._least_gap, round(step * _GROWTH))
        curves = [*self._earlier, self]
        if (loss := _joint_loss(curves, step)) < self._best * (1 - _LEAST_GAIN):
            self._best, self._best_step = loss, step
        patience = 1.2 if sum(curve.n_rows for curve in curves) >= _ROWS_FOR_A_SMOOTH_CURVE else 1.5
        return step < patience * self._best_step + max(10, 2 * self._least_gap)

    def place_of(self, step: int) -> int:
        """The last look at or before a step. A fit that ended sooner stays as it ended."""
        return max(bisect_right(self.steps, step) - 1, 0)


def _joint_loss(curves: Sequence[Curve], step: int) -> float:
    return float(np.sum([curve.losses[curve.place_of(step)] for curve in curves], axis=0).min())


def best_step(curves: Sequence[Curve]) -> int:
    return min(sorted({step for curve in curves for step in curve.steps}), key=lambda step: _joint_loss(curves, step))
