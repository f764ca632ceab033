"""TreeSHAP, each library on its own model of the same size. Fitting is not timed.

The loss is the largest gap between a row's score and the sum of its contributions.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, THREADS, Race
from benchmarks.workloads import Data, classes, fitting

_TRAINING_ROWS = 20_000
_CALLS_FOR_ONE_ROW = 200  # since one call is too short to time


def _workload(rows: int, seed: int) -> Data:
    """The rows are those to explain, which are in the place of the test rows."""
    X, y, *_ = classes(_TRAINING_ROWS + rows, seed, columns=28)
    return Data(X[rows:], y[rows:], X[:rows], y[:rows])


def _ours(trees: int, leaves: int, data: Data) -> Callable[[], Any]:
    import fivefold

    size = {"n_estimators": trees, "max_leaf_nodes": leaves, "min_samples_leaf": 1, "early_stopping": False}
    model = fitting("fivefold.GradientBoostingClassifier", n_jobs=THREADS, **size)(data)()
    scores = model.decision_function(data.X_test)

    def explain() -> Any:
        found = fivefold.explain(model, data.X_test)
        return scores, found.baseline, found.contributions

    return _repeated(explain, data)


def _xgboost(trees: int, leaves: int, data: Data) -> Callable[[], Any]:
    import xgboost

    size = {"n_estimators": trees, "max_leaves": leaves, "max_depth": 0, "grow_policy": "lossguide"}
    model = fitting("xgboost.XGBClassifier", learning_rate=0.1, n_jobs=THREADS, **size)(data)()
    scores = model.predict(data.X_test, output_margin=True)
    booster = model.get_booster()
    return _repeated(lambda: (scores, 0, booster.predict(xgboost.DMatrix(data.X_test), pred_contribs=True)), data)


def _repeated(call: Callable[[], Any], data: Data) -> Callable[[], Any]:
    return call if len(data.X_test) > 1 else lambda: [call() for _ in range(_CALLS_FOR_ONE_ROW)].pop()


def _largest_gap(_: Data, outcome: Any) -> float:
    scores, baseline, contributions = outcome
    return float(np.abs(baseline + contributions.sum(axis=1, dtype=np.float64) - scores).max())


RACES = [
    Race(
        name=name,
        title=f"TreeSHAP of {trees} trees of {leaves} leaves, 28 columns",
        workload=_workload,
        rows=rows,
        contestants={OURS: partial(_ours, trees, leaves), "XGBoost": partial(_xgboost, trees, leaves)},
        loss_name="largest gap",
        loss=_largest_gap,
        must=1,
        goal=goal,
    )
    for name, trees, leaves, rows, goal in (
        ("treeshap", 100, 31, 5000, 20),
        ("treeshap-deep", 50, 255, 1000, 20),
        ("treeshap-one-row", 100, 31, 1, 1),
    )
]
