"""A fitted tree-augmented model: for each column, a table by its parent's state, its own state and the class."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.learners.bayes.naive_predictor import add_tables
from fivefold.learners.bayes.posterior import Array, BayesPredictor
from fivefold.learners.bayes.states import States


@dataclass(eq=False)
class TreePredictor(BayesPredictor):
    _kind: ClassVar[str] = "tree_bayes"
    _version: ClassVar[int] = 1

    log_prior: Array
    states: States  # of every column
    parents: NDArray[np.int64]  # -1 for none
    log_tables: Array  # (for each column, its parent's states times its own, classes); the missing cell is a last state

    @property
    def n_inputs(self) -> int:
        return len(self.parents)

    def starts(self) -> NDArray[np.int64]:
        """Of each column's lines in `log_tables`, and their end."""
        widths = self.states.sizes + 1
        return np.append(0, np.cumsum(widths * np.where(self.parents < 0, 1, widths[self.parents])))

    def _add_log_likelihood(self, X: Any, rows: slice, scores: Array) -> None:
        codes = self.states.encode(X[rows])
        strides = np.where(self.parents < 0, 0, self.states.sizes + 1).astype(np.int32)
        codes += codes[self.parents] * strides[:, None]
        add_tables(codes, self.starts(), self.log_tables, scores)

    def _check(self) -> None:
        self._check_prior()
        self._require_array("parents", np.int64, (None,))
        self._require(((self.parents >= -1) & (self.parents < self.n_inputs)).all(), "a stray parent")
        self._require(isinstance(self.states, States), "no states")
        self._require(np.array_equal(self.states.columns, np.arange(self.n_inputs)), "a stray column")
        self._require_array("log_tables", np.float64, (int(self.starts()[-1]), self.n_outputs))
        self._require((self.log_tables < math.inf).all(), "a probability that is not finite")
