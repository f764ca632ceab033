"""Fitting one candidate on some rows, and keeping only what predicts."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import Matcher
from fivefold.base.columns import list_some, quote
from fivefold.base.watch import Stages, Watch
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.step import Predictor
from fivefold.data.features.encoding import Encoding, Form
from fivefold.data.features.supervised import Supervision
from fivefold.data.sampling import Rows
from fivefold.engines.trees.bin_cache import reusing_bins
from fivefold.metrics._inputs import Floats
from fivefold.model.predictors import Constant, Smoothed, Unskewed
from fivefold.search.candidates import Candidate
from fivefold.search.fencing import fenced
from fivefold.search.problem import Problem
from fivefold.search.splits import Split, Splitter

_INNER_FOLDS = 5
_MOST_KEPT_CELLS = 2**25  # a quarter of a gigabyte
_LEAST_SKEWNESS = 0.75
_MARGIN = 0.05  # of a transformed target's range, by which predictions may pass it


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


def is_skewed(problem: Problem, rows: Rows) -> bool:
    """Whether the target is never negative and has a long right tail, as prices and counts do."""
    y = problem.y[rows]
    if problem.classes is not None or y.min() < 0 or np.ptp(y) == 0:
        return False
    centred = (y - y.mean()) / np.ptp(y)
    return bool((centred**3).mean() > _LEAST_SKEWNESS * centred.std() ** 3)


def form_for(candidate: Candidate, problem: Problem) -> Form:
    assert candidate.learner is not None
    inputs = candidate.learner.inputs
    if candidate.features:
        return candidate.features
    if "codes" in inputs or "counts" in inputs:
        return "codes" if "codes" in inputs else "counts"
    if {"missing", "categories"} <= set(inputs):
        return "trees"
    return "sparse" if "sparse" in inputs and problem.X.texts else "dense"


class Prepared(NamedTuple):
    """A split in the form that some learners need."""

    split: Split
    encoding: Encoding
    X: Any
    held_out: Any
    seconds: float
    bins: dict[Any, Any]


class Target(NamedTuple):
    """What a learner is given to learn, and the step that turns its outputs into the problem's."""

    y: NDArray[Any]
    wrap: Callable[[Predictor], Predictor]
    restore: Callable[[Floats], Floats]  # as that step does, short of smoothing


class Fitter:
    """Its predictors have an output for each of the problem's classes. Several threads may use it at once."""

    def __init__(
        self,
        problem: Problem,
        splitter: Splitter,
        seed: int,
        fences: bool = False,
        unlabelled: Rows | None = None,
        groups: Rows | None = None,
    ) -> None:
        self.unlabelled, self._groups = problem.unlabelled if unlabelled is None else unlabelled, groups
        self.problem, self.splitter, self.seed, self._fences = problem, splitter, seed, fences
        self._kept: dict[Hashable, Prepared] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)

    def __getstate__(self) -> dict[str, Any]:
        """A copy, as on a cluster's worker, keeps its own encodings."""
        return vars(self) | {"_kept": {}, "_locks": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _locks=defaultdict(threading.Lock))

    def prepared(self, candidate: Candidate, split: Split, name: Hashable) -> Prepared:
        """Encoded once for each form and `name` of a split, while there is room."""
        key = name, form_for(candidate, self.problem), candidate.is_semi_supervised
        with self._locks[key]:
            if key in self._kept:
                return self._kept[key]
            prepared = self._prepare(*key[1:], split)
            if sum(one.X.size + one.held_out.size for one in (*self._kept.values(), prepared)) <= _MOST_KEPT_CELLS:
                self._kept[key] = prepared
            return prepared

    def forget_splits(self) -> None:
        self._kept.clear()

    def _prepare(self, form: Form, with_unlabelled: bool, split: Split) -> Prepared:
        """The unlabelled rows come last. With them nothing is encoded by the target, which they would lack."""
        problem, rows, started = self.problem, split.fit, deadline.now()
        if with_unlabelled:
            inputs, supervision = problem.X[np.append(rows, self._unlabelled_beside(rows))], None
        else:
            inputs, supervision = problem.X if len(rows) == len(problem.X) else problem.X[rows], self._supervision(rows)
        encoding, X = Encoding.learn(inputs, problem.columns.schema.kinds, form, supervision)
        encoding = fenced(encoding, X) if self._fences else encoding
        held_out = encoding.apply(problem.X[split.held_out]) if len(split.held_out) else np.empty(0)
        return Prepared(split, encoding, X, held_out, deadline.now() - started, {})

    def _supervision(self, rows: Rows) -> Supervision:
        problem = self.problem
        splits, turns = cache(lambda: self._inner_splits(rows)), cache(lambda: self.splitter.turns(rows))
        return Supervision.of(problem.y[rows], problem.classes is not None, problem.weights[rows], splits, turns)

    def _unlabelled_beside(self, rows: Rows) -> Rows:
        """Not those of a group that is held out."""
        if self._groups is None:
            return self.unlabelled
        held_out = np.setdiff1d(self._groups[self.problem.rows], self._groups[rows])
        return self.unlabelled[~np.isin(self._groups[self.unlabelled], held_out)]

    def _inner_splits(self, rows: Rows) -> list[tuple[Rows, Rows]]:
        """As places among the sorted `rows`. Groups and the order in time hold here too."""
        try:
            folds = self.splitter.folds(rows, _INNER_FOLDS)
        except InputError:  # one group or one moment: nothing can be held out
            return []
        return [(np.searchsorted(rows, fold.fit), np.searchsorted(rows, fold.held_out)) for fold in folds]

    def target(self, candidate: Candidate, rows: Rows) -> Target:
        y = self.problem.y[rows]
        if self.problem.classes is not None:
            known = np.bincount(y, minlength=self.problem.n_outputs) > 0
            smoothed = Smoothed(Constant(1, np.empty(0)), known, len(rows))
            return Target(y, lambda learner: replace(smoothed, learner=learner), smoothed.over_all_classes)
        if candidate.transform is None or y.min() < 0 or np.ptp(y) == 0:
            return Target(y, lambda learner: learner, lambda outputs: outputs)
        least = _MARGIN * float(y.mean())  # near 0, a log would dwell on differences that hardly count
        shift = least if candidate.transform == "log" and y.min() < least else 0.0
        y = np.log(y + shift) if candidate.transform == "log" else np.sqrt(y)
        ends = float(y.min()), float(y.max() + _MARGIN * np.ptp(y))
        unskewed = Unskewed(Constant(1, np.empty(0)), candidate.transform, shift, *ends)
        return Target(y, lambda learner: replace(unskewed, learner=learner), unskewed.restored)

    def fit(
        self,
        candidate: Candidate,
        parameters: Mapping[str, Any],
        prepared: Prepared,
        target: Target,
        watch: Watch | None = None,
        repeat: int = 0,
    ) -> Stages:
        """The learner's own predictor after each step that `watch` saw; or with none, its last for any step."""
        problem, learner, rows = self.problem, candidate.learner, prepared.split.fit
        assert learner is not None
        if np.ptp(target.y) == 0:
            only = Constant(prepared.encoding.n_outputs, np.array([target.y[0] if problem.classes is None else 1.0]))
            return lambda _step: only
        estimator = learner.load()(**parameters)
        if hasattr(estimator, "random_state") and "random_state" not in parameters:
            estimator.random_state = (self.seed + repeat) % 2**32
        if problem.classes is not None and isinstance(by_label := parameters.get("class_weight"), Mapping):
            estimator.class_weight = _by_code(by_label, problem.classes, target.y)
        if "categories" in learner.inputs and (flags := prepared.encoding.category_flags).any():
            estimator.categorical_features = flags
        weights = problem.weights[rows] if problem.weighted else None
        with reusing_bins(prepared.X, prepared.bins):
            if watch:
                return estimator._fit_watched(prepared.X, target.y, weights, watch)
            y = target.y
            if learner.semi_supervised:  # two classes or more are there, so -1 cannot be taken for one
                y = np.pad(y, (0, prepared.X.shape[0] - len(y)), constant_values=-1)
            estimator.fit(prepared.X, y, **({} if weights is None else {"sample_weight": weights}))
        predictor = estimator._predictor
        return lambda _step: predictor


def _by_code(class_weight: Mapping[Any, float], classes: NDArray[Any], y: NDArray[Any]) -> dict[int, float]:
    """A grid names classes by their labels, but a learner sees their codes, and a fold may lack some."""
    matcher, weights = Matcher(classes.tolist()), {}
    for label, weight in class_weight.items():
        if (code := matcher.code(label)) is None:
            raise InputError(f"class_weight names {quote(label)}, but the classes are {list_some(classes.tolist())}")
        weights[code] = weight
    return {code: weight for code, weight in weights.items() if code in y}


def in_own_units(parameters: Mapping[str, Any], X: Any, y: NDArray[Any]) -> dict[str, Any]:
    """A kernel's width goes by the spread of the features, and an L1 penalty by that of the target."""
    settled = dict(parameters)
    if "relative_gamma" in settled:
        spread = X[:: 1 + len(X) // 2000].var(axis=0).sum()
        settled["gamma"] = float(f"{settled.pop('relative_gamma') / (spread or 1):.3g}")
    if "relative_alpha" in settled:
        settled["alpha"] = float(f"{settled.pop('relative_alpha') * (y.std() or 1):.3g}")
    return settled


def calibrated(learner: Predictor, correction: float) -> Predictor:
    if isinstance(learner, Smoothed):
        return replace(learner, power=correction)
    return replace(learner, factor=correction) if isinstance(learner, Unskewed) else learner
