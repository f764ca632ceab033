"""Choosing columns with a genetic algorithm (Holland, 1975; Siedlecki and Sklansky, 1989).

It seeks the set of columns with the greatest

    cross-validated score - parsimony × (the share of the columns that it keeps).

A set is a string of bits. Each generation keeps its two best, and breeds the rest by tournaments, uniform crossover and
bit flips. All sets meet the same folds and none is scored twice, so it costs at most population × generations × folds
fits. Unless `max_features` forbids it, the first generation holds the set of all columns, so the result is never less
fit than that.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import MetaEstimatorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.metrics import get_scorer_names
from sklearn.utils import check_array, get_tags

from fivefold.base import validation
from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, Rule, real, seed_from, whole
from fivefold.base.wrapping import CV, ESTIMATOR, as_rows
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import parallel_map, thread_count
from fivefold.engines.blas import one_blas_thread
from fivefold.learners.evolution.judging import Judge, columns_of, default_tree

Masks = NDArray[np.bool_]

_ELITE = 2
_TOURNAMENT = 3


class GeneticFeatureSelector(SelectorMixin, MetaEstimatorMixin, Estimator):
    """Keeps the columns on which `estimator`, by default a decision tree, does best in cross-validation.

    `scoring` and `cv` are as in `cross_val_score`. `parsimony` is the score that all the columns together must be
    worth, and `max_features` the most to keep. It breeds `population_size` sets of columns for `max_iter` generations,
    or until `n_iter_no_change` have brought nothing better, or for `max_time` seconds.

    Fitted: `support_`, `n_features_`, `best_score_`, `n_iter_`, and `history_`: figures for each generation.
    """

    _rules: ClassVar = {
        "estimator": NONE | ESTIMATOR,
        "scoring": NONE
        | Rule(
            "the name of a scikit-learn scorer", lambda value: isinstance(value, str) and value in get_scorer_names()
        )
        | Rule("a function of an estimator, X and y", callable),
        "cv": CV,
        "parsimony": real(0),
        "max_features": NONE | whole(1),
        "population_size": whole(4, 100_000),
        "max_iter": whole(1),
        "n_iter_no_change": whole(1),
        "max_time": NONE | real(0, ends="(]"),
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        scoring: str | Callable[..., float] | None = None,
        cv: Any = 5,
        parsimony: float = 0.02,
        max_features: int | None = None,
        population_size: int = 24,
        max_iter: int = 40,
        n_iter_no_change: int = 6,
        max_time: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        theirs = get_tags(default_tree(of_classes=False) if self.estimator is None else self.estimator).input_tags
        tags.input_tags.allow_nan, tags.input_tags.sparse = theirs.allow_nan, theirs.sparse
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "support_" in vars(self)

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`groups` goes to the splitter. The estimator sees the columns as they are, so a frame stays a frame."""
        self._forget_fit()
        self._check_parameters()
        X, seed = _indexable(X), seed_from(self.random_state)
        if names := validation.column_names(X):
            if len(set(names)) < len(names):
                validation.as_table(X).select(names)  # raises, naming the repeated column
            self.feature_names_in_ = np.array(names, object)
        self.n_features_in_ = X.shape[1]
        judge = Judge(self.estimator, X, y, groups, self.scoring, self.cv, seed)
        with deadline.within(self.max_time or math.inf), one_blas_thread():
            self._evolve(judge, np.random.default_rng(seed))
        return self

    def _evolve(self, judge: Judge, random: np.random.Generator) -> None:
        n_columns, n_threads = self.n_features_in_, thread_count(self.n_jobs)
        population = random.random((self.population_size, n_columns)) < random.random((self.population_size, 1))
        population[0] = True
        scores: dict[bytes, float] = {}
        history: list[dict[str, Any]] = []
        best, idle = (-math.inf, 0), 0

        def score(mask: Masks) -> None:
            if not (scores and deadline.expired()):
                scores[mask.tobytes()] = judge(mask)

        for generation in range(1, self.max_iter + 1):
            _repair(population, self.max_features or n_columns, random)
            if not scores:
                score(population[0])  # alone, so that a fault in the data is reported the same way every time
            unseen = {mask.tobytes(): mask for mask in population if mask.tobytes() not in scores}
            parallel_map(score, list(unseen.values()), n_threads)
            known, sizes = np.array([scores.get(mask.tobytes(), math.nan) for mask in population]), population.sum(1)
            fitness = np.where(np.isfinite(known), known - self.parsimony * sizes / n_columns, -math.inf)
            order = np.lexsort((sizes, -fitness))
            population, leader = population[order], order[0]
            if fitness[leader] == -math.inf:
                raise InputError("no set of columns got a finite score; use fewer folds or another scoring")
            standing = float(fitness[leader]), -int(sizes[leader])
            best, idle, support = standing, 0 if standing > best else idle + 1, population[0].copy()
            history.append(
                {
                    "generation": generation,
                    "fitness": standing[0],
                    "score": float(known[leader]),
                    "n_features": -standing[1],
                    "evaluations": len(scores),
                }
            )
            if idle >= self.n_iter_no_change or deadline.expired():
                break
            population[_ELITE:] = _offspring(population, random)[_ELITE:]
        self.history_, self.n_iter_, self.best_score_ = history, len(history), history[-1]["score"]
        self.n_features_, self.support_ = int(support.sum()), support

    def _get_support_mask(self) -> Masks:
        self._require_fitted()
        return self.support_

    def transform(self, X: Any) -> Any:
        """The chosen columns, in the kind of container that X is. A frame's are found by name."""
        chosen, X = np.flatnonzero(self._get_support_mask()), _indexable(X)
        names, known = validation.column_names(X), vars(self).get("feature_names_in_")
        if names and known is not None:
            places = {name: place for place, name in enumerate(names)}
            if absent := [name for name in known[chosen] if name not in places or names.count(name) > 1]:
                raise InputError(f"X must have exactly one column named {absent[0]!r}, which the selector keeps")
            return columns_of(X, np.array([places[name] for name in known[chosen]]))
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {self.n_features_in_} features "
                "as input"
            )
        return columns_of(X, chosen)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            super()._require_fitted()

    def _check_loaded(self) -> None:
        support, shape = vars(self).get("support_"), (vars(self).get("n_features_in_"),)
        is_mask = isinstance(support, np.ndarray) and support.dtype == bool and support.shape == shape
        if not is_mask or np.shape(vars(self).get("feature_names_in_", support)) != shape:
            raise InputError(f"its {type(self).__name__}'s support_ does not agree with its columns")


def _indexable(X: Any) -> Any:
    """A frame, an array or a CSR matrix. Its cells are for the estimator to judge."""
    X = as_rows(X)
    if validation.is_frame(X) and hasattr(X, "shape") and all(X.shape):
        return X
    if isinstance(X, list) and np.asarray(X, object).ndim == 2 and np.asarray(X).dtype.kind in "US":
        X = np.asarray(X, object)  # numbers among text stay numbers
    try:
        return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    except (TypeError, ValueError) as error:
        lines = str(error).splitlines()
        advice = "; Reshape your data to rows of columns" if "Reshape" in lines[-1] else ""
        raise InputError(f"X must be a frame or a matrix: {lines[0].rstrip(':')}{advice}") from None


def _repair(population: Masks, most: int, random: np.random.Generator) -> None:
    """Give each set from one to `most` columns, by adding or dropping at random."""
    priorities = random.random(population.shape) + population
    ranks = np.argsort(np.argsort(-priorities, axis=1), axis=1)
    population[:] = ranks < np.clip(population.sum(axis=1, keepdims=True), 1, most)


def _offspring(ranked: Masks, random: np.random.Generator) -> Masks:
    """As many children as there are sets. These are sorted from the best, so the lowest place wins a tournament."""
    mothers, fathers = ranked[random.integers(len(ranked), size=(2, len(ranked), _TOURNAMENT)).min(axis=2)]
    children = np.where(random.random(ranked.shape) < 0.5, mothers, fathers)
    # One flip a child on average, as likely to drop a column as to add one: else small sets could only grow.
    alike = np.where(children, children.sum(axis=1, keepdims=True), (~children).sum(axis=1, keepdims=True))
    return children ^ (random.random(ranked.shape) < 0.5 / alike)
