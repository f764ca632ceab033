"""No free lunch (Wolpert, 1996): over all the ways to label a space, every learner is as good as guessing."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from fivefold.core.errors import InputError
from fivefold.metrics._inputs import as_array, require_count

_MOST_LABELLINGS = 2**20
_MOST_FITS = 2**12


def no_free_lunch(
    learner: Any,
    space: Any = 3,
    train: Any = None,
    *,
    n_classes: int = 2,
    prior: Callable[[NDArray[np.intp]], float] | None = None,
) -> float:
    """The learner's error rate on the points that it was not trained on, averaged over every labelling of `space`.

    `learner` is a classifier, or a function `(X_train, y_train, X_new) -> labels`. `space` is a number of binary
    features, or a matrix with a row for each point. `train` is how many of the first points to train on (by default
    half), or their indices. The result is 1 - 1 / n_classes whatever the learner, unless `prior`, a function of a
    labelling, gives some more weight than others: learning works only where the world has such a bent.
    """
    if not hasattr(learner, "fit") and not callable(learner):
        raise InputError("learner must be a classifier, or a function of X_train, y_train and X_new")
    points = _points(space, require_count("n_classes", n_classes, 2))
    seen = _training_points(train, len(points))
    if n_classes ** len(seen) > _MOST_FITS:
        raise InputError(f"train has {len(seen)} points, which takes over {_MOST_FITS:,} fits; use fewer")
    unseen = np.setdiff1d(np.arange(len(points)), seen)
    truths = _labellings(n_classes, len(unseen))
    whole = np.empty((len(truths), len(points)), np.intp)
    whole[:, unseen] = truths
    wrong = total = 0.0
    for labels in _labellings(n_classes, len(seen)):
        whole[:, seen] = labels
        weights = np.ones(len(whole)) if prior is None else np.array([float(prior(row.copy())) for row in whole])
        if not (weights >= 0).all():
            raise InputError("prior must give each labelling a weight of 0 or more")
        if weights.any():
            guesses = _guesses(learner, points[seen], labels, points[unseen], n_classes)
            wrong, total = wrong + weights @ (truths != guesses).sum(axis=1), total + weights.sum()
    if not total:
        raise InputError("prior gives every labelling a weight of 0")
    return float(wrong / (total * len(unseen)))


def _points(space: Any, n_classes: int) -> NDArray[Any]:
    is_count = isinstance(space, numbers.Number)
    given = None if is_count else as_array("space", space, matrix=True)
    n_points = 2 ** min(require_count("space", space, 1), 8) if given is None else len(given)
    if n_classes ** min(n_points, 64) > _MOST_LABELLINGS:
        raise InputError(f"space has over {_MOST_LABELLINGS:,} labellings; use fewer points or classes")
    points = _labellings(2, space) if given is None else given.reshape(n_points, -1)
    if len(set(map(tuple, points.tolist()))) < n_points:
        raise InputError("space must list each point once")
    return points


def _training_points(train: Any, n_points: int) -> NDArray[np.intp]:
    if train is None or isinstance(train, numbers.Number):
        seen = np.arange(min(n_points, n_points // 2 if train is None else require_count("train", train, 1)))
    else:
        seen = as_array("train", train)
        if seen.dtype.kind not in "iu" or seen.min() < 0 or seen.max() >= n_points:
            raise InputError(f"train must hold indices of the points, from 0 to {n_points - 1}")
    if not 0 < len(seen := np.unique(seen)) < n_points:
        raise InputError(f"train must take some of the {n_points} points, and leave some to test on")
    return seen


def _labellings(n_classes: int, n_points: int) -> NDArray[np.intp]:
    return np.indices((n_classes,) * n_points, np.intp).reshape(n_points, -1).T


def _guesses(learner: Any, X: NDArray[Any], y: NDArray[np.intp], new: NDArray[Any], n_classes: int) -> NDArray[Any]:
    if not hasattr(learner, "fit"):
        guesses = np.asarray(learner(X, y.copy(), new))
    elif y.min() == y.max():  # many estimators refuse one class; the others predict it
        guesses = np.full(len(new), y[0])
    else:
        guesses = np.asarray(clone(learner, safe=False).fit(X, y).predict(new))
    if guesses.shape != (len(new),) or not np.isin(guesses, np.arange(n_classes)).all():
        raise InputError(f"learner must give each of the {len(new)} new points a label from 0 to {n_classes - 1}")
    return guesses
