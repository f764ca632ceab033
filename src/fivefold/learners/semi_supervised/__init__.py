"""Learning from a few labelled rows among many that have none."""

from typing import Any

from fivefold.base.catalog import CLASSIFICATION, Learner, Range

_NO_WEIGHTS = {"weights": "a row without a label has no outcome for its weight to speak of"}
_SHARED: dict[str, Any] = {"tasks": CLASSIFICATION, "semi_supervised": True, "calibrated": False}

LEARNERS = (
    Learner(
        estimator="LabelSpreading",
        module="fivefold.learners.semi_supervised.label_spreading",
        name="label-spreading",
        summary="labels flow along a graph of nearest neighbours",
        rank=10,
        quadratic=True,
        portfolio=({"features": "spans"}, {"features": "dense", "alpha": 0.9}),
        space={
            "n_neighbors": Range(4, 30, log=True),
            "alpha": (0.8, 0.9, 0.99),
            "features": ("spans", "dense", "ranks"),
        },
        exemptions=_NO_WEIGHTS | {"scale_invariance": "distances depend on the units of the columns"},
        **_SHARED,
    ),
    Learner(
        estimator="SelfTrainingClassifier",
        module="fivefold.learners.semi_supervised.self_training",
        name="self-training",
        summary="a classifier that learns from its own surest guesses",
        rank=20,
        portfolio=({"features": "spans"}, {"features": "sparse"}),
        space={"max_iter": Range(3, 20, log=True), "features": ("spans", "dense", "ranks")},
        exemptions=_NO_WEIGHTS
        | {
            "scale_invariance": "its logistic regression has a penalty",
            "check_non_transformer_estimators_n_iter": "with every row labelled there are no rounds",
        },
        **_SHARED,
    ),
    Learner(
        estimator="PretrainedClassifier",
        module="fivefold.learners.semi_supervised.pretrained",
        name="pretrained",
        summary="a network that first learns to mend noisy rows, and then the labels",
        rank=30,
        portfolio=({"features": "spans"},),
        space={"noise": Range(0.2, 0.7), "hidden_layer_sizes": ((128,), (256, 64), (256, 256))},
        quick={"hidden_layer_sizes": (16,), "pretrain_iter": 3, "max_iter": 15, "learning_rate_init": 0.03},
        exemptions=_NO_WEIGHTS,
        **_SHARED,
    ),
    Learner(
        estimator="Autoencoder",
        module="fivefold.learners.semi_supervised.autoencoder",
        name="autoencoder",
        summary="a code for each row, from which a network rebuilds it",
        tasks=(),
    ),
)

STEPS = {"rescaled": "fivefold.learners.semi_supervised.rescaled:Rescaled"}
