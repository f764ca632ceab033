"""`fit` on a Dask array or frame."""

from typing import Any

import dask
import numpy as np

from fivefold.base.estimator import Unsupervised
from fivefold.core.errors import InputError, warn_user
from fivefold.distributed import boosting, k_means, logistic, moments
from fivefold.distributed.cluster import connected
from fivefold.distributed.shards import Shards, blocks_of
from fivefold.learners.boosting.gradient_boosting import GradientBoostingClassifier, GradientBoostingRegressor
from fivefold.learners.cluster.k_means import KMeans
from fivefold.learners.decomposition.pca import PCA
from fivefold.learners.linear.logistic import LogisticRegression
from fivefold.learners.linear.ordinary import LinearRegression
from fivefold.learners.linear.ridge import Ridge

_MOST_COLUMNS_OF_A_TRIANGLE = 5000
_FITS = {
    (GradientBoostingClassifier, GradientBoostingRegressor): boosting.fit_boosting,
    (LinearRegression, Ridge): moments.fit_least_squares,
    (PCA,): moments.fit_components,
    (KMeans,): k_means.fit_k_means,
}


def fit(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """On the current Dask client; or if there is none, on threads in this process."""
    y = None if isinstance(estimator, Unsupervised) else y
    if y is None and not isinstance(estimator, Unsupervised):
        raise InputError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    if reason := _reason_to_gather(estimator, X):
        warn_user(f"{reason} cannot be fitted in shards, so the rows are gathered in this process")
        X, y, weights = dask.compute(X, y, sample_weight)
        return estimator.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    with connected(None) as client:
        return fit_blocks(estimator, client, blocks_of(X, y, sample_weight))


def fit_blocks(estimator: Any, client: Any, blocks: list[Any]) -> Any:
    earlier = vars(estimator).get("_predictor")
    shards = Shards(client, blocks, estimator)
    if isinstance(estimator, LogisticRegression):
        logistic.fit_logistic(estimator, shards, earlier)
    else:
        next(own for kinds, own in _FITS.items() if isinstance(estimator, kinds))(estimator, shards)
    return estimator


def _reason_to_gather(estimator: Any, X: Any) -> str | None:
    if not any(isinstance(estimator, kinds) for kinds in _FITS) and not isinstance(estimator, LogisticRegression):
        return type(estimator).__name__
    if isinstance(estimator, GradientBoostingRegressor) and estimator.loss != "squared_error":
        return f"loss={estimator.loss!r}"
    if hasattr(X, "chunks") and not isinstance(X._meta, np.ndarray):
        return "a sparse array"
    is_wide = X.ndim == 2 and X.shape[1] > _MOST_COLUMNS_OF_A_TRIANGLE
    return (
        f"over {_MOST_COLUMNS_OF_A_TRIANGLE:,} columns"
        if is_wide and isinstance(estimator, LinearRegression | Ridge | PCA)
        else None
    )
