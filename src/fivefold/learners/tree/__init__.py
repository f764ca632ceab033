"""Decision trees."""

from fivefold.base.catalog import CLASSIFICATION, REGRESSION, Learner, Range

LEARNERS = tuple(
    Learner(
        estimator,
        "fivefold.learners.tree.decision_tree",
        "tree",
        "one decision tree (CART)",
        tasks,
        inputs=("missing", "categories", "sparse"),
        exports=True,
        rank=60,
        portfolio=({"max_depth": 8, "min_samples_leaf": 10},),
        space={"max_depth": Range(2, 20, log=True), "min_samples_leaf": Range(1, 100, log=True)},
    )
    for estimator, tasks in (("DecisionTreeClassifier", CLASSIFICATION), ("DecisionTreeRegressor", REGRESSION))
)
STEPS = {"trees": "fivefold.engines.trees.ensemble:TreeEnsemble"}
