"""Clusters of a table: choosing the method and k, and numbering them from the largest."""

import logging
import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.core.errors import InputError, warn_user
from fivefold.data.features.space import Floats
from fivefold.engines.spatial.tiles import Measure
from fivefold.learners.cluster.k_means import KMeans
from fivefold.learners.cluster.k_medians import KMedians
from fivefold.learners.cluster.k_prototypes import KModes, KPrototypes
from fivefold.metrics._partitions import adjusted_rand_score, normalized_mutual_info_score
from fivefold.metrics._silhouette import silhouettes_by
from fivefold.model.special.unlabelled import ClusterModel
from fivefold.unsupervised.study import Study
from fivefold.unsupervised.traits import Trait, traits_of

_log = logging.getLogger(__name__)

_METHODS = {"k-means": KMeans, "k-medians": KMedians, "k-modes": KModes, "k-prototypes": KPrototypes}

_ROWS_FOR_SILHOUETTE, _ROWS_FOR_RESTARTS = 4000, 30_000
_MOST_RESTARTS_TO_CHOOSE = 3
_TINY_SHARE = 0.005
_PRICE_OF_A_TINY_CLUSTER = 0.02


class Trial(NamedTuple):
    k: int
    error: float  # as a share of that of one cluster
    silhouette: float | None  # without the rows of tiny clusters, or setting one wild row apart would always win
    n_tiny: int = 0

    @property
    def merit(self) -> float:
        return -np.inf if self.silhouette is None else self.silhouette - _PRICE_OF_A_TINY_CLUSTER * self.n_tiny


@dataclass(eq=False)
class Clusters:
    study: Study
    model: ClusterModel
    method: str
    labels: NDArray[np.int64]
    silhouette: float | None
    trials: list[Trial]  # none if k was given
    traits: list[list[Trait]]
    agreement: dict[str, float]  # with the target, if there is one

    @property
    def sizes(self) -> list[int]:
        return np.bincount(self.labels).tolist()

    @property
    def elbow(self) -> int | None:
        """The k whose error lies farthest below the line from the first trial to the last."""
        if len(self.trials) < 3:
            return None
        errors = np.array([trial.error for trial in self.trials])
        return self.trials[int((np.linspace(errors[0], errors[-1], len(errors)) - errors).argmax())].k


class Settings(NamedTuple):
    k: int | None = None
    max_k: int = 10
    method: str = "auto"
    restarts: int = 10
    batch_size: int | None = None
    scaled: bool = True
    seed: int = 0


def find_clusters(study: Study, settings: Settings, weights: Floats | None = None) -> Clusters:
    method = settings.method
    if method == "auto":
        has_categories = study.categorical.any() and settings.batch_size is None
        method = "k-modes" if study.categorical.all() else "k-prototypes" if has_categories else "k-means"
    if settings.batch_size is not None and method != "k-means":
        raise InputError("--batch-size is for k-means; add --method k-means, or leave it out")
    space = study.space("indicators" if method in ("k-means", "k-medians") else "codes", settings.scaled)
    points = space.apply(study.cells)
    options: dict[str, Any] = {"n_init": settings.restarts, "random_state": settings.seed}
    if method == "k-prototypes":
        options["categorical_features"] = np.arange(points.shape[1]) >= len(space.numbers)
    fitter = _Fitter(_METHODS[method], options, points, weights)
    few, trials = fitter.counted(study.sample(_ROWS_FOR_SILHOUETTE, settings.seed)), list[Trial]()
    if (k := settings.k) is None:
        trials = fitter.trials(few, min(settings.max_k, len(few) - 1))
        k = max(trials, key=lambda trial: trial.merit).k
    some = fitter.counted(study.sample(max(_ROWS_FOR_RESTARTS, 100 * k), settings.seed))
    fitted = fitter.fit(some, min(k, len(some)))
    if len(some) < study.n_rows or settings.batch_size:
        batches = {"batch_size": settings.batch_size} if settings.batch_size else {}
        fitted = fitter.fit(slice(None), fitted.n_clusters, init=fitted.cluster_centers_, **batches)

    sizes = np.bincount(fitted.labels_)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    centres = replace(fitted._predictor, centres=fitted._predictor.centres[order])
    model = ClusterModel(*study.parts(space, centres))
    labels = model._outputs(points)[:, 0].astype(np.int64)
    _warn_of_sizes(np.bincount(labels), k)
    silhouette = _silhouette(fitted, points[few], labels[few])
    traits = traits_of(study, labels, fitter.weights)
    return Clusters(study, model, method, labels, silhouette, trials, traits, _agreement(study, labels))


class _Fitter:
    def __init__(self, kind: type, options: dict[str, Any], points: Floats, weights: Floats | None) -> None:
        self._kind, self._options, self._points, self.weights = kind, options, points, weights

    def counted(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        """Those that have weight; or, if they are hardly any, the first that do."""
        if self.weights is None:
            return rows
        kept = rows[self.weights[rows] > 0]
        return kept if 10 * len(kept) > len(rows) else np.flatnonzero(self.weights)[: len(rows)]

    def fit(self, rows: Any, k: int, **changes: Any) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # too few distinct rows, which is said in our words
            estimator = self._kind(k, **self._options | changes)
            return estimator.fit(self._points[rows], sample_weight=None if self.weights is None else self.weights[rows])

    def trials(self, rows: NDArray[np.intp], max_k: int) -> list[Trial]:
        _log.info(f"Trying up to {max_k} clusters on {len(rows):,} rows")
        whole, trials = self.fit(rows, 1).inertia_ or 1.0, [Trial(1, 1.0, None)]
        for k in range(2, max_k + 1):
            fitted = self.fit(rows, k, n_init=min(self._options["n_init"], _MOST_RESTARTS_TO_CHOOSE))
            if len(np.unique(fitted.labels_)) < k:
                break
            counts = ~(is_tiny := _are_tiny(np.bincount(fitted.labels_)))[fitted.labels_]
            silhouette = _silhouette(fitted, self._points[rows[counts]], fitted.labels_[counts])
            trials.append(Trial(k, fitted.inertia_ / whole, silhouette, int(is_tiny.sum())))
        return trials


def _silhouette(fitted: Any, points: Floats, labels: NDArray[Any]) -> float | None:
    """By the distance that the method itself goes by."""
    centres, codes = fitted._predictor, np.unique(labels, return_inverse=True)[1]
    if not 1 <= codes.max() < len(codes) - 1:
        return None
    measure = Measure(centres.absolute, centres.n_numbers, centres.mismatch)
    return float(silhouettes_by(centres.arranged(points), codes, measure, rooted=not centres.absolute).mean())


def _are_tiny(sizes: NDArray[np.intp]) -> NDArray[np.bool_]:
    return (sizes < max(_TINY_SHARE * sizes.sum(), 2)) & (sizes < 0.05 * sizes.mean())


def _warn_of_sizes(sizes: NDArray[np.intp], k: int) -> None:
    if len(sizes) < k:
        warn_user(f"k is {k:,}, more than the distinct rows, so there are only {len(sizes):,} clusters")
    elif _are_tiny(sizes)[-1]:
        warn_user(
            f"the smallest cluster has only {sizes[-1]:,} of the rows, which may be outliers; see fivefold anomalies, "
            "or try --method k-medians"
        )


def _agreement(study: Study, labels: NDArray[np.int64]) -> dict[str, float]:
    if study.label is None or not (is_known := (codes := study.label.distinct.codes) >= 0).any():
        return {}
    pair = codes[is_known], labels[is_known]
    return {"adjusted_rand": adjusted_rand_score(*pair), "normalized_mutual_info": normalized_mutual_info_score(*pair)}
