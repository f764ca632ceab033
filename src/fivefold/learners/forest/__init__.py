"""Forests: the mean of many deep trees, each made different by chance."""

from collections.abc import Mapping
from typing import Any

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

_RESAMPLED = "weights are chances of being drawn, so they equal repeats only in distribution"
_BOOTSTRAP_EXEMPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": _RESAMPLED,
    "check_sample_weight_equivalence_on_sparse_data": _RESAMPLED,
}


def _bytes_a_row(settings: Mapping[str, Any], n_outputs: int) -> float:
    """A leaf for every few rows in each tree, with its parent and its values, twice over while they are joined."""
    leaves = settings.get("n_estimators", 100) / max(settings.get("min_samples_leaf", 1), 1) / 2
    return leaves * 2 * (80 + 8 * n_outputs)


LEARNERS = tuple(
    Learner(
        f"{stem}{ending}",
        "fivefold.learners.forest.estimators",
        name,
        summary,
        tasks,
        inputs=("missing", "categories", "sparse"),
        exports=True,
        rank=rank,
        memory=_bytes_a_row,
        portfolio=({"n_estimators": 100, "min_samples_leaf": 2, "max_features": share},),
        space={"min_samples_leaf": Range(1, 20, log=True), "max_features": Range(0.1, 1.0)},
        exemptions=exemptions,
    )
    for stem, name, summary, rank, share, exemptions in (
        ("RandomForest", "forest", "a random forest", 30, 0.33, _BOOTSTRAP_EXEMPTIONS),
        ("ExtraTrees", "extra-trees", "extremely randomised trees", 40, 0.6, {}),
    )
    for ending, tasks in (("Classifier", CLASSIFICATION), ("Regressor", REGRESSION))
)
STEPS = {"trees": "fivefold.engines.trees.ensemble:TreeEnsemble"}
