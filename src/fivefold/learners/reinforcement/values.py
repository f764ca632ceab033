"""What an agent has learnt: the value of each action in each state."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.learners.reinforcement.coding import Coder, encode_all

Floats = NDArray[np.float64]


@dataclass(eq=False)
class ActionValues(Step):
    _kind: ClassVar[str] = "action_values"
    _version: ClassVar[int] = 1

    shape: tuple[int, ...]  # of a state: none for a single number
    is_discrete: bool
    lows: Floats  # these are as in `Coder`
    scales: Floats
    counts: NDArray[np.int64]
    n_tilings: int
    table: Floats  # (rows, actions)
    first_action: int

    @property
    def coder(self) -> Coder:
        each = len(self.table) // self.n_tilings
        return Coder(self.lows, self.scales, self.counts, self.n_tilings, each, math.prod(self.counts.tolist()) > each)

    def of(self, states: Any) -> Floats:
        """For one state, or with one more axis for several."""
        given = as_numbers(states)
        is_one = given.shape == self.shape
        if not (is_one or given.shape[1:] == self.shape):
            raise InputError(f"a state has the shape {self.shape}, so give that or a list of them, not {given.shape}")
        given = np.ascontiguousarray(given.reshape(-1, len(self.lows)))
        places = given - self.lows
        is_known = (places >= 0) & (places < self.counts) & (places % 1 == 0) if self.is_discrete else ~np.isnan(given)
        if not is_known.all():
            raise InputError(f"{given[is_known.all(axis=1).argmin()].tolist()} is not a state of the environment")
        encode_all(self.coder, given, rows := np.empty((len(given), self.n_tilings), np.int64))
        values = self.table[rows].sum(axis=1)
        return values[0] if is_one else values

    def _check(self) -> None:
        self._require(isinstance(self.shape, tuple) and all(type(size) is int for size in self.shape), "no shape")
        for name, dtype in (("lows", np.float64), ("scales", np.float64), ("counts", np.int64)):
            self._require_array(name, dtype, (math.prod(self.shape),))
        self._require_array("table", np.float64, (None, None))
        self._require(type(self.n_tilings) is int and 0 < self.n_tilings <= len(self.table), "too many tilings")
        self._require(self.table.size and (self.counts > 0).all() and type(self.first_action) is int, "no cells")
        self._require(abs(self.first_action) < 2**62, "an action out of range")


def as_numbers(state: Any) -> Floats:
    """A dict's parts come in the order of their names, and a state of several parts is flat."""
    if isinstance(state, Mapping):
        return np.concatenate([as_numbers(state[name]).ravel() for name in sorted(state)])
    if isinstance(state, list) and state and isinstance(state[0], Mapping):
        return np.array([as_numbers(one) for one in state])
    try:
        return np.asarray(state, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"a state must be made of numbers, not {state!r:.60}") from None
