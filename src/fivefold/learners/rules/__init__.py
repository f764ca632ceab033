"""Learners whose models read as if-then rules."""

from fivefold.base.catalog import CLASSIFICATION, Input, Learner, Range

_AS_THEY_ARE: tuple[Input, ...] = ("missing", "categories")
_COUNTING = {"equal_weights": "a weight counts as so many rows, and more rows are more evidence for a rule"}

LEARNERS = (
    Learner(
        "ID3Classifier",
        "fivefold.learners.rules.id3",
        "id3",
        "a tree of many-way splits, by information gain (ID3)",
        CLASSIFICATION,
        inputs=_AS_THEY_ARE,
        rank=140,
        most_rows=0,
        calibrated=False,
        portfolio=({"min_samples_split": 20}, {}),
        space={"min_samples_split": Range(2, 500, log=True), "max_depth": Range(2, 20, log=True)},
        exemptions=_COUNTING,
    ),
    Learner(
        "C45Classifier",
        "fivefold.learners.rules.c45",
        "c45",
        "a pruned tree, by gain ratio (C4.5)",
        CLASSIFICATION,
        inputs=_AS_THEY_ARE,
        rank=120,
        most_rows=0,
        calibrated=False,
        portfolio=({}, {"min_samples_leaf": 10}),
        space={"confidence": Range(0.01, 0.5, log=True), "min_samples_leaf": Range(1, 100, log=True)},
        exemptions=_COUNTING,
    ),
    Learner(
        "RuleListClassifier",
        "fivefold.learners.rules.ripper",
        "rules",
        "a short list of if-then rules (RIPPER)",
        CLASSIFICATION,
        inputs=_AS_THEY_ARE,
        rank=130,
        most_rows=0,
        calibrated=False,
        space={"min_samples_leaf": Range(1, 50, log=True), "n_optimizations": Range(1, 4)},
        exemptions=_COUNTING,
    ),
)
STEPS = {
    "multiway_tree": "fivefold.learners.rules.multiway_tree:MultiwayTree",
    "rule_list": "fivefold.learners.rules.rule_list:RuleList",
}
