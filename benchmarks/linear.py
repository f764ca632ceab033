"""Linear models. All contestants minimise the same convex objective, so quality is how low they bring it."""

from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race, Scaling
from benchmarks.workloads import Data, classes, fitting, log_loss, noisy_plane


def _logistic_objective(data: Data, model: Any) -> float:
    return log_loss(data.y, model.predict_proba(data.X)) + np.sum(model.coef_**2) / (2 * len(data.y))


def _ridge_objective(data: Data, model: Any) -> float:
    return (np.sum((data.y - model.predict(data.X)) ** 2) + np.sum(model.coef_**2)) / len(data.y)


_CLASSES = partial(classes, columns=100, dtype="float64")
_PLANE = partial(noisy_plane, columns=100)

RACES = [
    Race(
        name="logistic",
        title="logistic regression, 100 float64 columns, C = 1",
        workload=_CLASSES,
        rows=300_000,
        contestants={
            OURS: fitting("fivefold.LogisticRegression"),
            "sklearnex": fitting("sklearnex.linear_model.LogisticRegression"),
            "sklearn": fitting("sklearn.linear_model.LogisticRegression"),
            "sklearn newton-cholesky": fitting("sklearn.linear_model.LogisticRegression", solver="newton-cholesky"),
        },
        loss_name="objective",
        loss=_logistic_objective,
        loss_slack=1e-9,
        must=1.5,
        goal=4,
    ),
    Race(
        name="ridge",
        title="ridge regression, 100 float64 columns, alpha = 1",
        workload=_PLANE,
        rows=500_000,
        contestants={
            OURS: fitting("fivefold.Ridge"),
            "sklearnex": fitting("sklearnex.linear_model.Ridge"),
            "sklearn": fitting("sklearn.linear_model.Ridge"),
        },
        loss_name="objective",
        loss=_ridge_objective,
        loss_slack=1e-9,
        must=0.8,
        goal=1.3,
    ),
    Scaling("logistic-scaling", "logistic regression", _CLASSES, 100_000, fitting("fivefold.LogisticRegression")),
    Scaling("ridge-scaling", "ridge regression", _PLANE, 100_000, fitting("fivefold.Ridge")),
    Scaling("least-squares-scaling", "least squares", _PLANE, 100_000, fitting("fivefold.LinearRegression")),
]
