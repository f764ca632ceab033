from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from scipy.stats import binom

import fivefold as ff
from fivefold.learners.rules.c45 import pessimistic_errors

CATEGORICAL = [0, 1]


class Node(NamedTuple):
    counts: np.ndarray
    column: int = -1
    tests: tuple = ()
    children: tuple = ()


def information(amounts):
    shares = np.array([amount for amount in amounts if amount > 0]) / sum(amounts)
    return -shares @ np.log(shares)


def best_question(values, is_category, y, weights):
    """The gain, the split information and a test for each branch; or None."""
    known = ~np.isnan(values)
    levels, total = np.unique(values[known]), weights[known].sum()
    if is_category:
        floor, questions = 2, [[lambda x, level=level: x == level for level in levels]]
    else:
        cuts = [(low + high) / 2 for low, high in pairwise(levels)]
        floor = max(2, min(0.1 * total / 3, 25))
        questions = [[lambda x, cut=cut: x <= cut, lambda x, cut=cut: x > cut] for cut in cuts]
    tried = []
    for tests in questions:
        branches = [np.bincount(y, weights * test(values), 3) for test in tests]
        sizes = [counts.sum() for counts in branches]
        if sum(size >= floor - 1e-9 for size in sizes) >= 2:
            gain = total * information(sum(branches)) - np.dot(sizes, list(map(information, branches)))
            tried.append((gain, information([*sizes, weights[~known].sum()]), tests))
    if not tried:
        return None
    gain, split_information, tests = max(tried, key=lambda question: round(question[0], 8))
    return (gain - np.log(len(tried))) / weights.sum(), split_information, tests


def grown(X, y, weights, depth):
    counts = np.bincount(y, weights, 3)
    if depth == 0 or len(set(y)) == 1:
        return Node(counts)
    questions = {column: best_question(X[:, column], column in CATEGORICAL, y, weights) for column in range(4)}
    questions = {column: question for column, question in questions.items() if question and question[0] > -1e-9}
    if not questions:
        return Node(counts)
    average = np.mean([gain for gain, _, _ in questions.values()])
    ratios = {column: round(gain / bits, 9) for column, (gain, bits, _) in questions.items() if gain >= average - 1e-9}
    column = max(ratios, key=ratios.get)
    tests, unknown, children = questions[column][2], np.isnan(X[:, column]), []
    for test in tests:
        share = weights[test(X[:, column])].sum() / weights[~unknown].sum()
        parts = weights * np.where(unknown, share, test(X[:, column]))
        children.append(grown(X[parts >= 0.01], y[parts >= 0.01], parts[parts >= 0.01], depth - 1))
    return Node(counts, column, tests, children)


def pruned(node, confidence):
    """For whole counts. Gives the node and its estimated errors."""
    rows, wrong = round(node.counts.sum()), round(node.counts.sum() - node.counts.max())
    as_leaf = rows * brentq(lambda rate: binom.cdf(wrong, rows, rate) - confidence, 0, 1)
    if node.children:
        children, errors = zip(*(pruned(child, confidence) for child in node.children), strict=True)
        if sum(errors) + 0.1 < as_leaf:
            return node._replace(children=children), sum(errors)
    return Node(node.counts), as_leaf


def probabilities(node, row, prior):
    if node.children and np.isnan(row[node.column]):
        sizes = [child.counts.sum() for child in node.children]
        return np.average([probabilities(child, row, prior) for child in node.children], axis=0, weights=sizes)
    for test, child in zip(node.tests, node.children, strict=True):
        if test(row[node.column]):
            return probabilities(child, row, prior)
    return (node.counts + prior) / (node.counts.sum() + 1)


def problem(seed, gaps):
    random = np.random.default_rng(seed)
    X = np.column_stack([random.integers([3, 4, 6], size=(400, 3)), random.normal(size=400).round(2)])
    y = ((X[:, 0] == 1) * 1 + (X[:, 2] > 2) + (X[:, 3] > 0.4) * (X[:, 1] > 1) + (random.random(400) < 0.2)) % 3
    X[random.random(X.shape) < gaps] = np.nan
    return X[:250], y[:250], X[250:]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("gaps", [0, 0.15])
def test_the_grown_tree_is_the_books(seed, gaps):
    X, y, new = problem(seed, gaps)
    root = grown(X, y, np.ones(len(y)), 5)
    model = ff.C45Classifier(confidence=None, max_depth=5, ask_if_missing=False, categorical_features=CATEGORICAL)
    assert model.fit(X, y).get_depth() > 3
    assert_allclose(model.predict_proba(new), [probabilities(root, row, root.counts / len(y)) for row in new])


@pytest.mark.parametrize(("seed", "confidence"), [(0, 0.25), (1, 0.25), (2, 0.01), (3, 0.5)])
def test_the_pruned_tree_is_the_books(seed, confidence):
    X, y, new = problem(seed, 0)
    root, _ = pruned(grown(X, y, np.ones(len(y)), 99), confidence)
    model = ff.C45Classifier(confidence=None, categorical_features=CATEGORICAL)
    assert model.fit(X, y).n_rules_ > model.set_params(confidence=confidence).fit(X, y).n_rules_ > 1
    assert_allclose(model.predict_proba(new), [probabilities(root, row, root.counts / len(y)) for row in new])


@pytest.mark.parametrize("rows", [1, 6, 9.5])
def test_a_pure_leafs_error_rate_by_hand(rows):
    assert pessimistic_errors(rows, rows, 0.25) == pytest.approx(rows * (1 - 0.25 ** (1 / rows)))


def test_a_missing_value_goes_down_every_branch_by_hand():
    table = pl.DataFrame({"sky": ["dry"] * 6 + ["wet"] * 2 + [None]})
    model = ff.C45Classifier(confidence=None).fit(table, [1] * 6 + [0] * 3)
    gain = 8 / 9 * information([6, 2])
    assert_allclose([*model.gains_, *model.gain_ratios_], [gain / np.log(2), gain / information([6, 2, 1])])
    dry, wet = (6 + 2 / 3) / (6.75 + 1), (0 + 2 / 3) / (2.25 + 1)
    assert_allclose(model.predict_proba(table[[0, 6, 8]])[:, 1], [dry, wet, 0.75 * dry + 0.25 * wet])


def test_gain_ratio_passes_over_a_column_of_many_values():
    y = np.arange(200) // 100
    table = pl.DataFrame({"ticket": (np.arange(200) // 2).astype(str), "sex": np.roll(y, 4).astype(str)})
    assert ff.ID3Classifier().fit(table, y).export_text().startswith("if ticket")
    assert ff.C45Classifier().fit(table, y).export_text().startswith("if sex")


@pytest.mark.parametrize(("ask_if_missing", "accuracy"), [(True, 1), (False, 0.75)])
def test_a_class_known_only_by_its_gaps(ask_if_missing, accuracy):
    X, y = np.array([[1], [2], [3], [np.nan]] * 15), np.arange(60) % 4
    assert ff.C45Classifier(ask_if_missing=ask_if_missing).fit(X, y).score(X, y) == accuracy


def test_gaps_that_fall_at_random_are_not_asked_about():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 1))
    y = X[:, 0] > 0
    X[random.random(1000) < 0.2] = np.nan
    assert "missing" not in ff.C45Classifier().fit(X, y).export_text()
