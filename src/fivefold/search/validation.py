"""Cross-validation and learning curves for any estimator, judged by our metrics. The splitters are scikit-learn's."""

import numbers
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone, is_classifier

from fivefold.core.errors import InputError
from fivefold.metrics._inputs import Floats, as_array, as_numbers, as_weights, require_count, require_number
from fivefold.metrics._labels import as_labels
from fivefold.search.scorers import Scorer, scorer_for
from fivefold.search.splits import Split


class LearningCurve(NamedTuple):
    """The scores have a row for each size and a column for each split."""

    train_sizes: NDArray[np.intp]
    train_scores: Floats
    test_scores: Floats


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
    return_train_score: bool = False,
    return_estimator: bool = False,
) -> dict[str, Any]:
    """Fit on each split's training rows and score on the rest: `test_score`, `fit_time` and `score_time`.

    `cv` is a number of shuffled folds (5), a share to hold out once, any splitter, or a list of index pairs. The first
    two keep classes in proportion and `groups` together. `scoring` is a metric, the name of one, or a list or a dict of
    them, which gives a `test_<name>` for each; by default accuracy or R². Weights count in fitting and in scoring.
    """
    data = _Data(estimator, X, y, sample_weight)
    scorers = {name: scorer_for(one, estimator) for name, one in _by_name(scoring).items()}
    results = []
    for split in _splits(cv, data, groups, random_state):
        started = time.perf_counter()
        fitted = data.fit(split.fit)
        result: dict[str, Any] = {"fit_time": time.perf_counter() - started}
        result |= {f"test_{name}": data.score(scorer, fitted, split.held_out) for name, scorer in scorers.items()}
        result["score_time"] = time.perf_counter() - started - result["fit_time"]
        if return_train_score:
            result |= {f"train_{name}": data.score(scorer, fitted, split.fit) for name, scorer in scorers.items()}
        results.append(result | ({"estimator": fitted} if return_estimator else {}))
    columns = {key: [result[key] for result in results] for key in results[0]}
    return {key: values if key == "estimator" else np.array(values) for key, values in columns.items()}


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Floats:
    """One metric on each split; see `cross_validate`."""
    options = {"groups": groups, "cv": cv, "sample_weight": sample_weight, "random_state": random_state}
    return cross_validate(estimator, X, y, scoring={"score": scoring}, **options)["test_score"]


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    random_state: int = 0,
) -> LearningCurve:
    """Scores on the training rows and on held-out ones, as the training rows grow. Options are `cross_validate`'s.

    `train_sizes` holds counts, or shares of the smallest training part. Each sample is random, holds the smaller ones,
    and keeps the classes in proportion.
    """
    data, scorer = _Data(estimator, X, y, sample_weight), scorer_for(scoring, estimator)
    splits = _splits(cv, data, groups, random_state)
    most, wanted = min(len(split.fit) for split in splits), as_numbers("train_sizes", train_sizes)
    are_shares = np.asarray(train_sizes).dtype.kind == "f"
    if wanted.min() <= 0 or wanted.max() > (1 if are_shares else most):
        raise InputError(f"train_sizes must hold shares above 0 and up to 1.0, or whole numbers from 1 to {most:,}")
    sizes = np.unique(np.maximum(wanted * most + 1e-9, 1) // 1 if are_shares else wanted).astype(np.intp)
    random, scores = np.random.default_rng(random_state), np.empty((2, len(sizes), len(splits)))
    for column, split in enumerate(splits):
        order = _in_proportion(random.permutation(split.fit), data.strata)
        for row, size in enumerate(sizes):
            fitted = data.fit(rows := np.sort(order[:size]))
            scores[:, row, column] = [data.score(scorer, fitted, part) for part in (rows, split.held_out)]
    return LearningCurve(sizes, *scores)


def _in_proportion(rows: NDArray[np.intp], strata: NDArray[np.intp]) -> NDArray[np.intp]:
    """Reordered so that every class comes early, and then as often as its share."""
    rows = rows[np.argsort(strata[rows], kind="stable")]
    sizes = np.bincount(own := strata[rows])
    return rows[np.argsort((np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[own]) / sizes[own], kind="stable")]


class _Data:
    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
        if not hasattr(estimator, "fit") or isinstance(estimator, type):
            raise InputError("estimator must be an estimator, such as fivefold.Ridge()")
        self.estimator, self.y = estimator, as_array("y", y, matrix=True)
        self.X = X.tocsr() if sparse.issparse(X) else X
        if (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(self.y):
            raise InputError(f"X has {n_rows:,} rows, but y has {len(self.y):,}")
        self.weights = None if sample_weight is None else as_weights(sample_weight, n_rows)
        self.has_classes = hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator) and self.y.ndim == 1
        self.strata = as_labels("y", y).codes if self.has_classes else np.zeros(n_rows, np.intp)

    def _rows_of_X(self, rows: NDArray[np.intp]) -> Any:
        if isinstance(self.X, list | tuple):
            return [self.X[row] for row in rows]
        return self.X.iloc[rows] if hasattr(self.X, "iloc") else self.X[rows]

    def fit(self, rows: NDArray[np.intp]) -> Any:
        steps = getattr(self.estimator, "steps", None)
        keyword = f"{steps[-1][0]}__sample_weight" if steps else "sample_weight"
        weights = {} if self.weights is None else {keyword: self.weights[rows]}
        return clone(self.estimator, safe=False).fit(self._rows_of_X(rows), self.y[rows], **weights)

    def score(self, scorer: Scorer, fitted: Any, rows: NDArray[np.intp]) -> float:
        return scorer(fitted, self._rows_of_X(rows), self.y[rows], None if self.weights is None else self.weights[rows])


def _by_name(scoring: Any) -> Mapping[str, str | Callable[..., Any] | None]:
    if isinstance(scoring, Mapping):
        return scoring
    if isinstance(scoring, list | tuple | set):
        return {getattr(one, "__name__", str(one)): one for one in scoring}
    return {"score": scoring}


def _splits(cv: Any, data: _Data, groups: Any, seed: int) -> list[Split]:
    groups = None if groups is None else as_labels("groups", groups, len(data.y)).codes
    splitter = _splitter(5 if cv is None else cv, data.has_classes, groups is not None, seed)
    if isinstance(splitter, str | type) or not (hasattr(splitter, "split") or isinstance(splitter, Iterable)):
        raise InputError(f"cv must be a number of folds, a share to hold out, or a splitter like KFold(5), not {cv!r}")
    rows, y = np.arange(len(data.y)), data.strata if data.has_classes else data.y
    try:
        pairs = splitter.split(rows[:, None], y, groups) if hasattr(splitter, "split") else splitter
        splits = [Split(rows[fit], rows[held_out]) for fit, held_out in pairs]
    except (ValueError, IndexError) as error:
        raise InputError(f"cv cannot split these rows: {' '.join(str(error).split())}") from None
    if not splits or not all(len(part) for split in splits for part in split):
        raise InputError("cv must give some splits, each with rows to fit and rows to score")
    return splits


def _splitter(cv: Any, has_classes: bool, has_groups: bool, seed: int) -> Any:
    if isinstance(cv, numbers.Integral):
        name = f"{'Stratified' * has_classes}{'Group' * has_groups}KFold"
        return getattr(model_selection, name)(require_count("cv", cv, 2), shuffle=True, random_state=seed)
    if isinstance(cv, numbers.Real):
        name = f"{'Group' if has_groups else 'Stratified' * has_classes}ShuffleSplit"
        return getattr(model_selection, name)(
            1, test_size=require_number("cv", cv, 0, 1, ends=False), random_state=seed
        )
    return cv
