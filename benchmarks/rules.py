"""Learners of rules. scikit-learn has none of the three, so the peer is its nearest: an entropy tree of like size."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race, Scaling
from benchmarks.workloads import Data, classes, fitting

_TEST_ROWS = 20_000
_COLUMNS = 20


def _planted_rules(rows: int, seed: int, *, n_levels: int = 4) -> Data:
    """Codes of categories. The class is whether any of six rules of three conditions holds, wrong in 5% of rows."""
    random = np.random.default_rng(seed)
    X = random.integers(n_levels, size=(rows + _TEST_ROWS, _COLUMNS))
    rules = [(random.choice(_COLUMNS, 3, replace=False), random.integers(n_levels, size=3)) for _ in range(6)]
    holds = np.any([(X[:, columns] == levels).all(axis=1) for columns, levels in rules], axis=0)
    X, y = X.astype(np.float32), (holds ^ (random.random(len(X)) < 0.05)).astype(np.int64)
    return Data(X[_TEST_ROWS:], y[_TEST_ROWS:], X[:_TEST_ROWS], y[:_TEST_ROWS])


def _one_hot_tree(data: Data) -> Callable[[], Any]:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder
    from sklearn.tree import DecisionTreeClassifier

    encoder = OneHotEncoder(sparse_output=False, dtype=np.float32)
    tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=1e-4, random_state=0)
    return lambda: make_pipeline(encoder, tree).fit(data.X, data.y)


def _error_rate(data: Data, model: Any) -> float:
    return float(np.mean(model.predict(data.X_test) != data.y_test))


_CLASSES = partial(classes, columns=28)
_CATEGORIES = {"categorical_features": list(range(_COLUMNS))}
_RULE_LIST = fitting("fivefold.RuleListClassifier", **_CATEGORIES)
_JUDGED: dict[str, Any] = {"rows": 100_000, "loss_name": "error rate", "loss": _error_rate, "must": 1, "goal": 5}

RACES = [
    Race(
        name="id3",
        title="ID3 against a full tree, 20 columns of two values",
        workload=partial(_planted_rules, n_levels=2),
        contestants={
            OURS: fitting("fivefold.ID3Classifier", **_CATEGORIES),
            "sklearn": fitting("sklearn.tree.DecisionTreeClassifier", criterion="entropy", random_state=0),
        },
        loss_slack=0.02,  # on two values it is the same algorithm, but the peer settles ties at random
        **_JUDGED,
    ),
    Race(
        name="c45",
        title="C4.5 against a tree of two rows a leaf, 28 columns of numbers",
        workload=_CLASSES,
        contestants={
            OURS: fitting("fivefold.C45Classifier"),
            "sklearn": fitting(
                "sklearn.tree.DecisionTreeClassifier", criterion="entropy", min_samples_leaf=2, random_state=0
            ),
        },
        **_JUDGED,
    ),
    Race(
        name="rule-list",
        title="RIPPER against a tree that stops at small gains, 20 columns of categories",
        workload=_planted_rules,
        contestants={OURS: _RULE_LIST, "sklearn": _one_hot_tree},
        **_JUDGED,
    ),
    # The cost is rows x rules tried, and more rows bear out more rules, so it is not linear.
    Scaling("rule-list-scaling", "RIPPER", _planted_rules, 20_000, _RULE_LIST, limit=25),
]
