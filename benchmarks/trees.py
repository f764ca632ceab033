"""Trees, forests and boosting. Quality is the loss on rows that no contestant has seen."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, THREADS, Contestant, Race, Scaling
from benchmarks.workloads import Data, classes, fitting, heavy_tailed, held_out_log_loss, held_out_rmse, log_loss

_SINGLE_ROWS = 500


def boosters(kind: str, n_trees: int = 100, n_threads: int = THREADS) -> dict[str, Contestant]:
    """Trees of 31 leaves on 255 bins, at a rate of 0.1, with no early stopping."""
    both = {"n_estimators": n_trees, "learning_rate": 0.1, "n_jobs": n_threads}
    leaf_wise = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide", "max_bin": 255}
    return {
        OURS: fitting(f"fivefold.GradientBoosting{kind}", max_leaf_nodes=31, early_stopping=False, **both),
        "XGBoost": fitting(f"xgboost.XGB{kind}", enable_categorical=True, **leaf_wise, **both),
        "LightGBM": fitting(f"lightgbm.LGBM{kind}", num_leaves=31, verbose=-1, **both),
        "sklearn": fitting(f"sklearn.ensemble.HistGradientBoosting{kind}", max_iter=n_trees, early_stopping=False),
    }


def _predicting_all(fit: Contestant, data: Data) -> Callable[[], Any]:
    model = fit(data)()
    return lambda: (model, model.predict_proba(data.X))


def _predicting_singly(fit: Contestant, data: Data) -> Callable[[], Any]:
    model, rows = fit(data)(), data.X_test[:_SINGLE_ROWS, None]
    return lambda: (model, [model.predict(row) for row in rows])


def _loss_of_predictor(data: Data, outcome: Any) -> float:
    return log_loss(data.y_test, outcome[0].predict_proba(data.X_test))


def _error_rate(data: Data, model: Any) -> float:
    return float(np.mean(model.predict(data.X_test) != data.y_test))


_CLASSES = partial(classes, columns=28)
_BOOSTERS = boosters("Classifier")
_LOG_LOSS: dict[str, Any] = {"loss_name": "log loss", "loss": held_out_log_loss, "loss_slack": 0.01}
_BOOSTED = _LOG_LOSS | {"loss_seeds": 5}
_PREDICTING: dict[str, Any] = _BOOSTED | {"loss": _loss_of_predictor, "workload": _CLASSES, "rows": 200_000}

RACES = [
    Race(
        name="boosting",
        title="boosting, 28 columns",
        workload=_CLASSES,
        rows=200_000,
        contestants=_BOOSTERS,
        must=2,
        goal=5,
        memory_peer="LightGBM",
        **_BOOSTED,
    ),
    Race(
        name="boosting-small",
        title="boosting, 20 columns",
        workload=partial(classes, columns=20),
        rows=5000,
        contestants=_BOOSTERS,
        must=2.5,
        goal=6,
        **_BOOSTED,
    ),
    Race(
        name="boosting-predict",
        title="predict_proba of a boosted model",
        contestants={name: partial(_predicting_all, fit) for name, fit in _BOOSTERS.items()},
        must=4,
        goal=10,
        **_PREDICTING,
    ),
    Race(
        name="boosting-one-row",
        title=f"predict of one row, {_SINGLE_ROWS} times",
        contestants={name: partial(_predicting_singly, fit) for name, fit in _BOOSTERS.items()},
        must=10,
        goal=60,
        **_PREDICTING,
    ),
    Race(
        name="boosting-heavy-tail",
        title="boosting, 20 columns, a heavy-tailed target",
        workload=partial(heavy_tailed, columns=20),
        rows=5_000_000,
        contestants={name: fit for name, fit in boosters("Regressor").items() if name in (OURS, "LightGBM")},
        loss_name="RMSE",
        loss=held_out_rmse,
        loss_slack=0.01,
        loss_seeds=5,
        must=1,
        goal=5,
        memory_peer="LightGBM",
    ),
    Race(
        name="forest",
        title="random forest, 28 columns, 100 full trees",
        workload=_CLASSES,
        rows=50_000,
        contestants={
            name: fitting(f"{module}.RandomForestClassifier", n_jobs=THREADS, random_state=0)
            for name, module in {
                OURS: "fivefold",
                "sklearnex": "sklearnex.ensemble",
                "sklearn": "sklearn.ensemble",
            }.items()
        },
        must=3,
        goal=8,
        **_LOG_LOSS,
    ),
    Race(
        name="tree",
        title="one exact full tree, 28 columns",
        workload=_CLASSES,
        rows=100_000,
        contestants={
            OURS: fitting("fivefold.DecisionTreeClassifier", random_state=0),
            "sklearn": fitting("sklearn.tree.DecisionTreeClassifier", random_state=0),
        },
        loss_name="error rate",
        loss=_error_rate,
        loss_slack=0.02,  # the same algorithm, but ties are settled at random
        must=5,
        goal=15,
    ),
    Scaling("boosting-scaling", "boosting", _CLASSES, 200_000, _BOOSTERS[OURS]),
]
