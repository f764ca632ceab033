"""Learning by analogy: nearest neighbours."""

from typing import Any

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_SPACE: dict[str, Any] = {"n_neighbors": Range(2, 100, log=True), "p": (1, 2), "features": (None, "ranks")}
_SHARED: dict[str, Any] = {
    "module": "fivefold.learners.neighbors.k_neighbors",
    "name": "knn",
    "inputs": ("sparse",),
    "rank": 70,
    # The work is all in predicting, which no deadline stops, and it grows with the square of the rows.
    "most_rows": 20_000,
    "quadratic": True,
    "exemptions": {
        "weights": "every row has one vote, as in scikit-learn",
        "scale_invariance": "distances depend on the units of the columns",
    },
}

LEARNERS = (
    Learner(
        estimator="NearestNeighbors",
        module="fivefold.learners.neighbors.nearest",
        name="neighbors",
        summary="exact search for the nearest rows, or those within a radius",
        tasks=(),
        inputs=("sparse",),
    ),
    Learner(
        estimator="KNeighborsClassifier",
        summary="a vote among the k nearest rows",
        tasks=CLASSIFICATION,
        calibrated=False,
        portfolio=(
            {"n_neighbors": 15, "weights": "distance", "smoothing": 0.5},
            {"n_neighbors": 5, "weights": "distance", "smoothing": 0.5},
            {"n_neighbors": 50, "weights": "distance", "smoothing": 0.5, "p": 1},
        ),
        space=_SPACE | {"smoothing": Range(0.03, 3.0, log=True)},
        **_SHARED,
    ),
    Learner(
        estimator="KNeighborsRegressor",
        summary="the mean target of the k nearest rows",
        tasks=REGRESSION,
        portfolio=({"n_neighbors": 10, "weights": "distance"}, {"n_neighbors": 20, "weights": "distance", "p": 1}),
        space=_SPACE,
        **_SHARED,
    ),
)

STEPS = {
    "neighbor_index": "fivefold.engines.spatial.index:NeighborIndex",
    "neighbor_vote": "fivefold.learners.neighbors.predictor:NeighborVote",
    "neighbor_mean": "fivefold.learners.neighbors.predictor:NeighborMean",
}
