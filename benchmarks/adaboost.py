"""AdaBoost. The classifiers run the same algorithm on exact values, so their losses should be equal."""

from functools import partial

from benchmarks.harness import OURS, Race, Scaling
from benchmarks.workloads import classes, fitting, held_out_log_loss, held_out_rmse, noisy_plane

_CLASSES = partial(classes, columns=28)

RACES = [
    Race(
        name="adaboost-stumps",
        title="AdaBoost, 50 stumps, 28 columns",
        workload=_CLASSES,
        rows=30_000,
        contestants={
            OURS: fitting("fivefold.AdaBoostClassifier"),
            "sklearn": fitting("sklearn.ensemble.AdaBoostClassifier", random_state=0),
        },
        loss_name="log loss",
        loss=held_out_log_loss,
        loss_slack=1e-4,  # scikit-learn does not cut between values closer than 1e-7
        must=20,
        goal=100,
    ),
    Race(
        name="adaboost-regression",
        title="AdaBoost.R2, 50 trees of depth 3, 20 float64 columns",
        workload=partial(noisy_plane, columns=20),
        rows=10_000,
        contestants={
            OURS: fitting("fivefold.AdaBoostRegressor", random_state=0),
            "sklearn": fitting("sklearn.ensemble.AdaBoostRegressor", random_state=0),
        },
        loss_name="RMSE",
        loss=held_out_rmse,
        loss_slack=0.03,  # the same algorithm, but rows are drawn at random
        must=1,
        goal=10,
    ),
    Scaling("adaboost-scaling", "AdaBoost, 50 stumps", _CLASSES, 30_000, fitting("fivefold.AdaBoostClassifier")),
]
