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


def _correlated_columns(rows: int, seed: int, *, n_used: int, signal_to_noise: float) -> Data:
    """Five columns a row, each correlated 0.6 with the last. y is scaled so that alpha = 1 just drops every column."""
    random = np.random.default_rng(seed)
    columns = random.standard_normal((5 * rows, rows))
    for index in range(1, len(columns)):
        columns[index] = 0.6 * columns[index - 1] + 0.8 * columns[index]
    y = random.standard_normal(n_used) @ columns[random.choice(len(columns), n_used, replace=False)]
    y += random.standard_normal(rows) * y.std() / signal_to_noise
    return Data(np.ascontiguousarray(columns.T), y * rows / np.abs(columns @ (y - y.mean())).max(), None, None)


def _lasso_objective(data: Data, model: Any) -> float:
    return np.mean((data.y - model.predict(data.X)) ** 2) / 2 + model.alpha * np.abs(model.coef_).sum()


def _huber_objective(data: Data, model: Any) -> float:
    sizes = np.abs(data.y - model.predict(data.X)) / model.scale_
    slopes = np.minimum(sizes, model.epsilon)
    return model.scale_ * np.mean(1 + slopes * (2 * sizes - slopes)) + model.alpha * np.sum(model.coef_**2) / len(sizes)


def _lasso_race(name: str, n_used: int, signal_to_noise: float) -> Race:
    modules = {OURS: "fivefold", "sklearn": "sklearn.linear_model", "skglm": "skglm"}
    return Race(
        name=name,
        title=f"lasso, five correlated float64 columns a row, {n_used} of them used, alpha a hundredth of its maximum",
        workload=partial(_correlated_columns, n_used=n_used, signal_to_noise=signal_to_noise),
        rows=2000,
        contestants={contestant: fitting(f"{module}.Lasso", alpha=0.01) for contestant, module in modules.items()},
        loss_name="objective",
        loss=_lasso_objective,
        must=1.5,
        goal=4,
    )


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
    _lasso_race("lasso", n_used=50, signal_to_noise=8),
    _lasso_race("lasso-noisy", n_used=100, signal_to_noise=3),
    Race(
        name="huber",
        title="Huber regression, 100 float64 columns",
        workload=_PLANE,
        rows=100_000,
        contestants={
            OURS: fitting("fivefold.HuberRegressor"),
            "sklearn": fitting("sklearn.linear_model.HuberRegressor"),
        },
        loss_name="objective",
        loss=_huber_objective,
        loss_slack=1e-9,
        must=1,
        goal=4,
    ),
    Scaling("logistic-scaling", "logistic regression", _CLASSES, 100_000, fitting("fivefold.LogisticRegression")),
    Scaling("ridge-scaling", "ridge regression", _PLANE, 100_000, fitting("fivefold.Ridge")),
    Scaling("least-squares-scaling", "least squares", _PLANE, 100_000, fitting("fivefold.LinearRegression")),
]
