"""A tree as users inspect it."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import export_graphviz

import fivefold as ff


@pytest.fixture(scope="module")
def fitted():
    random = np.random.default_rng(0)
    X = np.column_stack([random.normal(size=(300, 2)), random.integers(8, size=300)])
    y = np.digitize(X[:, 0] - X[:, 1] + X[:, 2] % 3 + random.normal(size=300), [0, 2])
    X[random.random(X.shape) < 0.1] = np.nan
    weights = random.uniform(1, 2, 300)
    return ff.DecisionTreeClassifier(max_depth=6, categorical_features=[2]).fit(X, y, weights), X, y, weights


def path_of(tree, row):
    path = [0]
    while tree.children_left[node := path[-1]] >= 0:
        value, categories = row[tree.feature[node]], tree.left_categories(node)
        if categories is not None:
            left = value in categories
        else:
            left = tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        path.append(tree.children_left[node] if left else tree.children_right[node])
    return path


def test_following_the_arrays_gives_apply_the_path_and_the_prediction(fitted):
    model, X, *_ = fitted
    tree = model.tree_
    paths = [path_of(tree, row) for row in X]
    leaves = [path[-1] for path in paths]
    assert np.isnan(tree.threshold).any()
    assert_array_equal(model.apply(X), leaves)
    assert [np.flatnonzero(row).tolist() for row in model.decision_path(X).toarray()] == paths
    assert_array_equal(model.predict_proba(X), tree.value[leaves, 0])
    assert (model.get_depth(), model.get_n_leaves()) == (max(map(len, paths)) - 1, len(set(leaves)))


def test_a_node_holds_the_shares_of_its_rows(fitted):
    model, X, y, weights = fitted
    sums = model.decision_path(X).T @ (np.eye(3)[y] * weights[:, None])
    assert_allclose(model.tree_.value[:, 0], sums / sums.sum(axis=1, keepdims=True), atol=1e-12)


def test_values_of_several_targets(fitted):
    X = np.nan_to_num(fitted[1])
    tree = ff.DecisionTreeRegressor(max_depth=2).fit(X, X[:, :2]).tree_
    assert tree.value.shape == (7, 2, 1)
    assert_allclose(tree.value[0, :, 0], X[:, :2].mean(axis=0))


def test_editing_the_arrays_cannot_damage_the_model(fitted):
    model, X, *_ = fitted
    expected, tree = model.predict_proba(X), model.tree_
    for array in (tree.value, tree.children_left, tree.feature, tree.threshold, tree.weighted_n_node_samples):
        array[:] = 99
    assert_array_equal(model.predict_proba(X), expected)


def test_text_speaks_in_the_names_of_the_table():
    table = pl.DataFrame({"颜色": ["红"] * 3 + ["blue"] * 5, "cost $": [1.0, 1, 1, 1, 1, 1, 2, None]})
    model = ff.DecisionTreeClassifier().fit(table, list("aaabbbcc"))
    assert model.export_text().splitlines() == [
        "|--- 颜色 in {红}",
        "|   |--- class: a, 100% (3 rows)",
        "|--- 颜色 not in {红}",
        "|   |--- cost $ <= 1.5",
        "|   |   |--- class: b, 100% (3 rows)",
        "|   |--- cost $ > 1.5 or missing",
        "|   |   |--- class: c, 100% (2 rows)",
    ]
    assert model.export_text(max_depth=1).endswith("class: b, 60% (5 rows, split further)")
    assert model.export_text(feature_names=["x", "y"]).startswith("|--- x in")
    assert str(model) == f"DecisionTreeClassifier()\n{model.export_text()}"
    with pytest.raises(ff.InputError, match="1 names"):
        model.export_text(feature_names=["x"])


def test_text_of_a_split_on_missingness_and_of_a_lone_leaf():
    X = np.array([[1], [2], [np.nan]])
    assert ff.DecisionTreeRegressor().fit(X, [5, 5, 7]).export_text().splitlines() == [
        "|--- feature_0 is present",
        "|   |--- value: 5 (2 rows)",
        "|--- feature_0 is missing",
        "|   |--- value: 7 (1 row)",
    ]
    assert ff.DecisionTreeRegressor().fit(X, [5, 5, 5]).export_text() == "|--- value: 5 (3 rows)"


@pytest.mark.parametrize("origin", [0.1, 1_712_345_678, 1_712_345_678_901_234])
def test_a_printed_threshold_separates_what_the_tree_does(origin):
    X = np.array([[origin], [origin + 1]])
    printed = float(ff.DecisionTreeRegressor().fit(X, [0, 1]).export_text().splitlines()[0].split()[-1])
    assert X[0, 0] <= printed < X[1, 0]


def test_a_chain_deeper_than_the_recursion_limit():
    X, y = np.arange(1500.0)[:, None], np.arange(1500) % 2
    model = ff.DecisionTreeClassifier().fit(X, y)
    assert model.get_depth() > 1000 and model.score(X, y) == 1
    assert model.export_text().count("class:") == 1500


def test_scikit_learn_can_draw_it(fitted):
    model = fitted[0]
    assert export_graphviz(model, filled=True).count(" -> ") == model.tree_.node_count - 1
