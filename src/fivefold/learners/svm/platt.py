"""Platt's (1999) sigmoid from a score to a probability: logistic regression on scores of held-out rows."""

from collections.abc import Callable

import numpy as np

from fivefold.engines.linear.design import Design
from fivefold.engines.linear.log_loss import LogLoss
from fivefold.engines.optimize import newton
from fivefold.learners.svm.gram import Indices
from fivefold.learners.svm.kernels import Array

_FOLDS = 5
_LEAST_SLOPE = 1e-6


def held_out_scores(signs: Array, score: Callable[[Indices, Indices], Array], seed: int) -> Array:
    """`score(fitted, held_out)` over stratified folds. If a class cannot fill them, no row is held out."""
    rows = np.random.default_rng(seed).permutation(len(signs))
    rows = rows[np.argsort(signs[rows], kind="stable")]
    scores = np.empty(len(rows))
    if min((signs > 0).sum(), (signs < 0).sum()) < _FOLDS:
        scores[rows] = score(rows, rows)
        return scores
    for fold in range(_FOLDS):
        held_out = rows[fold::_FOLDS]
        scores[held_out] = score(np.setdiff1d(rows, held_out), held_out)
    return scores


def fit_sigmoid(scores: Array, signs: Array, weights: Array) -> tuple[float, float]:
    """The slope and offset of the log odds. The slope is positive, so chance cannot turn the classes round."""
    n_positive, n_negative = (signs > 0).sum(), (signs < 0).sum()
    # Laplace's rule softens the labels, which keeps the slope finite. A soft label is two weighted rows.
    labels = np.where(signs > 0, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    shares = np.concatenate([weights * (1 - labels), weights * labels]) / weights.sum()
    design = Design.of(np.tile(scores, 2)[:, None], shares, True, 1)
    loss = LogLoss(design, np.repeat(np.arange(2, dtype=np.int32), len(scores)), shares, 1e-12)
    slope, offset = design.unshifted(newton.minimize(loss.expand, np.zeros((1, 2)), 0.0, 1e-8, 100).point)[0]
    if slope > _LEAST_SLOPE:
        return slope, offset
    prior = np.average(labels, weights=weights)
    return _LEAST_SLOPE, np.log(prior / (1 - prior))
