"""A fitted naive Bayes model: normal densities for the numbers, and tables for the states."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix, FloatMatrix, Int32Matrix, Int64s
from fivefold.learners.bayes.posterior import Array, BayesPredictor
from fivefold.learners.bayes.states import States

_LANES = 8
_LARGEST_SQUARE = 1e290  # so that their sum stays finite


@dataclass(eq=False)
class NaivePredictor(BayesPredictor):
    _kind: ClassVar[str] = "naive_bayes"
    _version: ClassVar[int] = 1

    log_prior: Array
    # The next four are (classes, inputs). The first three are 0 where a column is not a number that varies.
    means: Array
    scales: Array  # 1 / sqrt(2 variance)
    log_peaks: Array  # the log-likelihood of a cell at the mean
    log_gaps: Array  # and that of a missing number
    states: States
    log_tables: Array  # (each column's states and then its missing cell, classes)

    @property
    def n_inputs(self) -> int:
        return self.means.shape[1]

    def _add_log_likelihood(self, X: Any, rows: slice, scores: Array) -> None:
        if len(self.states.columns) < self.n_inputs:
            _add_densities(X[rows], self.means, self.scales, self.log_peaks, self.log_gaps, scores)
        if len(self.states.columns):
            starts = self.states.starts + np.arange(len(self.states.starts))
            add_tables(self.states.encode(X[rows]), starts, self.log_tables, scores)

    def _check(self) -> None:
        self._check_prior()
        self._require_array("means", np.float64, (self.n_outputs, None))
        for name in ("scales", "log_peaks", "log_gaps"):
            self._require_array(name, np.float64, self.means.shape)
        self._require(np.isfinite([self.means, self.scales]).all(), "a mean or a scale that is not finite")
        self._require(isinstance(self.states, States) and (self.states.columns < self.n_inputs).all(), "a stray column")
        n_lines = len(self.states.marks) + len(self.states.columns)
        self._require_array("log_tables", np.float64, (n_lines, self.n_outputs))
        logs = (self.log_peaks, self.log_gaps, self.log_tables)
        self._require(all((part < math.inf).all() for part in logs), "a probability that is not finite")


@kernel
def _add_densities(
    X: FloatMatrix,
    means: Float64Matrix,
    scales: Float64Matrix,
    log_peaks: Float64Matrix,
    log_gaps: Float64Matrix,
    scores: Float64Matrix,
) -> None:
    """The tables are (classes, inputs). Adds each row's log density to `scores`, which is (rows, classes)."""
    for row in range(len(X)):
        for label in range(len(means)):
            sums = simd.splat(0.0, _LANES)
            for at in range(0, X.shape[1], _LANES):
                cells = simd.convert(simd.load_rest(X[row], at, _LANES), np.float64)
                z = (cells - simd.load_rest(means[label], at, _LANES)) * simd.load_rest(scales[label], at, _LANES)
                density = simd.load_rest(log_peaks[label], at, _LANES) - min(z * z, _LARGEST_SQUARE)
                sums += simd.where(cells - cells == 0.0, density, simd.load_rest(log_gaps[label], at, _LANES))
            scores[row, label] += simd.total(sums)


@kernel
def add_tables(codes: Int32Matrix, starts: Int64s, log_tables: Float64Matrix, scores: Float64Matrix) -> None:
    """For each column of a row, add the line of `log_tables` at the column's start plus the cell's code."""
    for row in range(len(scores)):
        for column in range(len(codes)):
            line = log_tables[starts[column] + codes[column, row]]
            for label in range(len(line)):
                scores[row, label] += line[label]
