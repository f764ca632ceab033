"""Fitting one candidate on some rows, and keeping only what predicts."""

import warnings
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.catalog import Learner
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, usable_cores
from fivefold.data.features.encoding import Encoding, Form
from fivefold.data.features.supervised import Supervision
from fivefold.model.predictors import Constant, Encoded, Smoothed
from fivefold.model.truth import Warn
from fivefold.search.candidates import Candidate
from fivefold.search.problem import Problem, Rows
from fivefold.search.splits import Split, Splitter

_INNER_FOLDS = 5
_MOST_KEPT_CELLS = 2**25  # a quarter of a gigabyte
_BLOCKS_OF_A_FOLD = 8
_FEWEST_ROWS_OF_A_BLOCK = 512


class OutOfTimeError(Exception):
    """A trial cannot finish in time, and is dropped."""


def fit_baseline(problem: Problem, rows: Rows) -> Constant:
    """The mean (the median for MAE), or each class's share, smoothed as a learner's probabilities are."""
    y, weights = problem.y[rows], problem.weights[rows]
    if problem.classes is not None:
        shares = np.bincount(y, weights, problem.n_outputs) / weights.sum()
        outputs = (shares * len(rows) + 1 / problem.n_outputs) / (len(rows) + 1)
    elif problem.metric.name == "mae":
        outputs = np.quantile(y, [0.5], weights=weights, method="inverted_cdf")
    else:
        outputs = np.array([np.average(y, weights=weights)])
    return Constant(problem.X.width, outputs)


class _Prepared(NamedTuple):
    """Rows in the form that some learners need."""

    encoding: Encoding
    X: Any
    held_out: Any
    seconds: float


class Fitter:
    """Its predictors take `problem.X`, and have an output for each of the problem's classes."""

    def __init__(self, problem: Problem, splitter: Splitter, seed: int) -> None:
        self.problem = problem
        self.seed = seed
        self.seconds_saved = 0.0  # by encoding each fold once, which a fit on other rows cannot count on
        self.seconds_predicting = 0.0
        self._splitter = splitter
        self._folds: dict[tuple[int, Form], _Prepared] = {}

    def fit(self, candidate: Candidate, rows: Rows, power: float, warn: Warn) -> Predictor:
        """`power` rescales a classifier's probabilities. `warn` hears if the fit did not converge."""
        if candidate.learner is None or np.ptp(self.problem.y[rows]) == 0:
            return fit_baseline(self.problem, rows)
        prepared = self._prepare(_form_for(candidate.learner, self.problem), Split(rows, rows[:0]))
        return with_power(Encoded(prepared.encoding, self._fit_prepared(candidate, prepared, rows, warn)), power)

    def validate(
        self, candidate: Candidate, number: int, fold: Split, end: float
    ) -> tuple[Predictor, NDArray[np.float64]]:
        """The predictor for one fold, and its outputs for the rows held out, before any smoothing.

        No predictor stops at a deadline, so the rows go in blocks, and the trial is dropped if `end` passes.
        """
        if candidate.learner is None or np.ptp(self.problem.y[fold.fit]) == 0:
            baseline = fit_baseline(self.problem, fold.fit)
            return baseline, baseline.predict(fold.held_out)
        key = number, _form_for(candidate.learner, self.problem)
        if prepared := self._folds.get(key):
            self.seconds_saved += prepared.seconds
        else:
            prepared = self._prepare(key[1], fold)
            if sum(one.X.size + one.held_out.size for one in (*self._folds.values(), prepared)) <= _MOST_KEPT_CELLS:
                self._folds[key] = prepared
        learner = self._fit_prepared(candidate, prepared, fold.fit, None)
        predict = learner.unsmoothed if isinstance(learner, Smoothed) else learner.predict
        started, n_rows = deadline.now(), len(fold.held_out)
        outputs: list[NDArray[np.float64]] = []
        for rows in blocks(n_rows, max(_FEWEST_ROWS_OF_A_BLOCK, 1 + n_rows // _BLOCKS_OF_A_FOLD)):
            if outputs and deadline.now() > end:
                raise OutOfTimeError
            outputs.append(predict(prepared.held_out[rows], usable_cores()))
        self.seconds_predicting += deadline.now() - started
        return Encoded(prepared.encoding, learner), np.concatenate(outputs)

    def forget_folds(self) -> None:
        self._folds.clear()

    def _prepare(self, form: Form, split: Split) -> _Prepared:
        problem, rows, started = self.problem, split.fit, deadline.now()
        splits = cache(lambda: self._inner_splits(rows))
        supervision = Supervision.of(problem.y[rows], problem.classes is not None, problem.weights[rows], splits)
        inputs = problem.X if len(rows) == len(problem.X) else problem.X[rows]
        encoding, X = Encoding.learn(inputs, problem.columns.schema.kinds, form, supervision)
        held_out = encoding.apply(problem.X[split.held_out]) if len(split.held_out) else None
        return _Prepared(encoding, X, held_out, deadline.now() - started)

    def _inner_splits(self, rows: Rows) -> list[tuple[Rows, Rows]]:
        """As places among the sorted `rows`. Groups and the order in time hold here too."""
        try:
            folds = self._splitter.folds(rows, _INNER_FOLDS)
        except InputError:  # one group or one moment: nothing can be held out
            return []
        return [(np.searchsorted(rows, fold.fit), np.searchsorted(rows, fold.held_out)) for fold in folds]

    def _fit_prepared(self, candidate: Candidate, prepared: _Prepared, rows: Rows, warn: Warn | None) -> Predictor:
        problem, learner = self.problem, candidate.learner
        assert learner is not None
        estimator = learner.load()(**candidate.parameters)
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=self.seed)
        if "categories" in learner.inputs and (flags := prepared.encoding.category_flags).any():
            estimator.set_params(categorical_features=flags)
        weights = {"sample_weight": problem.weights[rows]} if problem.weighted else {}
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("ignore")  # they speak of settings that the user never chose
            warnings.simplefilter("always", ConvergenceWarning)
            estimator.fit(prepared.X, problem.y[rows], **weights)
        if caught and warn:
            warn(f"the final fit of {learner.name} has not converged, so it may predict less well than it could")
        if problem.classes is None:
            return estimator._predictor
        return Smoothed(estimator._predictor, np.isin(np.arange(problem.n_outputs), estimator.classes_), len(rows))


def with_power(predictor: Predictor, power: float) -> Predictor:
    if isinstance(predictor, Encoded) and isinstance(predictor.learner, Smoothed):
        return replace(predictor, learner=replace(predictor.learner, power=power))
    return predictor


def _form_for(learner: Learner, problem: Problem) -> Form:
    if "codes" in learner.inputs or "counts" in learner.inputs:
        return "codes" if "codes" in learner.inputs else "counts"
    if {"missing", "categories"} <= set(learner.inputs):
        return "trees"
    return "sparse" if "sparse" in learner.inputs and problem.X.texts else "dense"
