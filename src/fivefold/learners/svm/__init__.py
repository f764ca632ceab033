"""Support vector machines: with kernels, and linear ones for many rows or columns."""

from typing import Any

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_EXEMPTIONS = {
    "scale_invariance": "a margin depends on the units of the columns",
    "equal_weights": "a weight multiplies C",
} | dict.fromkeys(
    ("check_sample_weight_equivalence_on_dense_data", "check_sample_weight_equivalence_on_sparse_data"),
    "the two fits agree to within tol, and the check asks for more than the default gives",
)
# A number for gamma, because scikit-learn's "scale" changes when one column is shifted.
_QUICK_KERNEL = {"tol": 1e-9, "gamma": 0.1}
_KERNEL_SPACE: dict[str, Any] = {"relative_gamma": Range(0.05, 4.0, log=True), "features": (None, "ranks", "ramps")}

LEARNERS = (
    Learner(
        estimator="SVC",
        module="fivefold.learners.svm.svc",
        name="svm",
        summary="the widest margin between classes, in the space of a kernel",
        tasks=CLASSIFICATION,
        rank=50,
        most_rows=50_000,
        most_classes=30,  # each pair of classes takes a machine, and a round that no deadline stops
        quadratic=True,
        calibrated=False,
        portfolio=({"C": 3.0, "relative_gamma": 1.0},),
        space={"C": Range(0.3, 100.0, log=True), **_KERNEL_SPACE},
        quick=_QUICK_KERNEL,
        exemptions=_EXEMPTIONS,
    ),
    Learner(
        estimator="SVR",
        module="fivefold.learners.svm.svr",
        name="svm",
        summary="the flattest function within epsilon of the targets, in the space of a kernel",
        tasks=REGRESSION,
        rank=50,
        most_rows=50_000,
        quadratic=True,
        portfolio=({"scale_target": True, "relative_gamma": 0.5},),
        space={"C": Range(0.3, 20.0, log=True), "epsilon": Range(0.03, 0.5, log=True), **_KERNEL_SPACE},
        quick=_QUICK_KERNEL,
        exemptions=_EXEMPTIONS,
    ),
    Learner(
        estimator="LinearSVC",
        module="fivefold.learners.svm.linear",
        name="linear-svm",
        summary="the widest margin between classes, for many rows or sparse columns",
        tasks=CLASSIFICATION,
        inputs=("sparse",),
        exports=True,
        rank=70,
        calibrated=False,
        reads_text=True,
        portfolio=({"C": 0.3}, {"C": 0.01}),
        space={"C": Range(1e-3, 10.0, log=True), "loss": ("squared_hinge", "hinge")},
        quick={"tol": 1e-10},
        exemptions=_EXEMPTIONS,
    ),
    Learner(
        estimator="LinearSVR",
        module="fivefold.learners.svm.linear",
        name="linear-svm",
        summary="the flattest plane within epsilon of the targets, for many rows or sparse columns",
        tasks=REGRESSION,
        inputs=("sparse",),
        exports=True,
        rank=90,
        portfolio=({"scale_target": True, "C": 0.3, "epsilon": 0.1},),
        space={
            "C": Range(1e-3, 10.0, log=True),
            "epsilon": Range(0.01, 1.0, log=True),
            "loss": ("epsilon_insensitive", "squared_epsilon_insensitive"),
        },
        quick={"tol": 1e-10},
        exemptions=_EXEMPTIONS,
    ),
)

STEPS = {
    "support_vectors": "fivefold.learners.svm.predictor:SupportVectors",
    "sparse_support_vectors": "fivefold.learners.svm.predictor:SparseSupportVectors",
}
