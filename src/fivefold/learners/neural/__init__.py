"""Neural networks: the perceptron, and the multilayer perceptron."""

from typing import Any

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_UNSCALED = {
    "shift_invariance": "gradient descent depends on where the columns are centred",
    "scale_invariance": "gradient descent depends on the units of the columns",
}
_MLP: dict[str, Any] = {
    "module": "fivefold.learners.neural.mlp",
    "name": "mlp",
    "summary": "a multilayer perceptron, trained by backpropagation",
    "rank": 50,
    "exports": True,
    "steps": "max_iter",
    "steps_growth": -0.1,
    "portfolio": (
        {"hidden_layer_sizes": (128, 64), "max_iter": 300, "n_iter_no_change": 300, "batch_size": 128}
        | {"learning_rate_init": 0.003, "average": 30, "dropout": 0.1, "weight_decay": 0.05, "features": "ramps"},
    ),
    "space": {
        "hidden_layer_sizes": ((128,), (64, 64), (128, 64), (256, 128), (96, 96, 96)),
        "activation": ("relu", "silu"),
        "batch_size": (32, 64, 128, 256),
        "learning_rate_init": Range(1.5e-3, 2e-2, log=True),
        "weight_decay": Range(0.01, 1.0, log=True),
        "dropout": (0.0, 0.0, 0.1, 0.2, 0.4),
        "features": ("dense", "ranks", "ramps", "ramps"),
    },
    "quick": {"hidden_layer_sizes": (16,), "max_iter": 15, "learning_rate_init": 0.03},
    "exemptions": _UNSCALED
    | {
        "integer_weights": "only in distribution, once the rows fill more than one batch",
        "equal_weights": "larger weights weaken the penalty",
    },
}
_ONE_STEP = "a weight makes one longer step, where a repeated row makes several"

LEARNERS = (
    Learner(
        estimator="Perceptron",
        module="fivefold.learners.neural.perceptron",
        name="perceptron",
        summary="Rosenblatt's perceptron: plain, pocket or averaged",
        tasks=CLASSIFICATION,
        inputs=("sparse",),
        exports=True,
        most_rows=0,
        calibrated=False,
        portfolio=({"variant": "averaged"}, {"variant": "pocket"}),
        space={"variant": ("averaged", "pocket"), "penalty": (None, "l2"), "alpha": Range(1e-6, 1e-2, log=True)},
        quick={"variant": "averaged"},
        exemptions=_UNSCALED
        | {
            "check_sample_weight_equivalence_on_dense_data": _ONE_STEP,
            "check_sample_weight_equivalence_on_sparse_data": _ONE_STEP,
            "integer_weights": _ONE_STEP,
            "equal_weights": "larger weights make longer steps",
        },
    ),
    Learner(estimator="MLPClassifier", tasks=CLASSIFICATION, **_MLP),
    Learner(estimator="MLPRegressor", tasks=REGRESSION, **_MLP),
)

STEPS = {
    "network": "fivefold.learners.neural.predictors:NetworkPredictor",
    "perceptron": "fivefold.learners.neural.predictors:PerceptronPredictor",
}
