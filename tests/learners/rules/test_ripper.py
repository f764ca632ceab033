import itertools
import re
import threading

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff
from fivefold.core import deadline
from fivefold.learners.rules import ripper
from fivefold.learners.rules.conditions import best_condition, examples_of, hold_out
from fivefold.learners.rules.covering import RuleSet, exception_bits

N_LEVELS, CATEGORICAL = np.array([4, 30, 7, 3], np.int32), np.array([1, 0, 0, 1], np.uint8)


def coded(seed, n_rows=200):
    """A code equal to the number of levels is a missing value."""
    random = np.random.default_rng(seed)
    codes = random.integers(N_LEVELS + 1, size=(n_rows, 4), dtype=np.int32).T.copy()
    column = seed % 4
    y = (random.random(n_rows) < random.random(N_LEVELS[column] + 1)[codes[column]]).astype(np.int32)
    return examples_of(codes, y, random.uniform(0.5, 2, n_rows), N_LEVELS, CATEGORICAL)


def every_condition():
    for column, count in enumerate(N_LEVELS):
        yield from [(column, count, count), (column, 0, count - 1)]
        for code in range(count):
            yield from [(column, code, code)] if CATEGORICAL[column] else [(column, 0, code), (column, code, count - 1)]


def meets(examples, column, low, high):
    return (low <= examples.codes[column]) & (examples.codes[column] <= high)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("floor", [1.0, 60.0])
def test_the_next_condition_has_the_greatest_foil_gain(seed, floor):
    examples, found = coded(seed), np.empty(3, np.int32)
    rows = np.arange(40, 200, dtype=np.int32)
    before = np.bincount(examples.y[rows], examples.weights[rows])

    def gain(condition):
        n, p = np.bincount(examples.y[rows], (examples.weights * meets(examples, *condition))[rows], 2)
        return p * np.log(p / (p + n) / (before[1] / before.sum())) if p and p + n >= floor else 0

    assert best_condition(examples, 1, rows, examples.weights, floor, np.empty(200), found)
    assert gain(found) == pytest.approx(max(map(gain, every_condition())))


def test_a_third_of_each_side_is_held_out():
    examples, growing = coded(0)._replace(weights=np.arange(200) % 5 + 1.0), np.empty(200)
    hold_out(examples, 1, np.arange(200, dtype=np.int32), 7, growing)
    assert ((growing >= 0) & (growing <= examples.weights)).all()
    assert_allclose(np.bincount(examples.y, growing), np.bincount(examples.y, examples.weights) * 2 / 3, atol=1)


def test_the_bits_of_the_errors_by_hand():
    # 2 of 20 claimed rows are wrong, and 6 of the other 80, where half of all 8 are expected.
    expected = -(2 * np.log2(2 / 20) + 18 * np.log2(18 / 20) + 6 * np.log2(4 / 80) + 74 * np.log2(76 / 80))
    assert exception_bits(np.array([2.0, 18]), np.array([74.0, 6])) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
def test_the_running_description_length_equals_a_recount(seed):
    examples = coded(seed, 1500)
    rule_set = RuleSet(examples, 1, np.arange(1500, dtype=np.int32), 2, seed)
    for _ in itertools.chain(rule_set.cover(True), rule_set.optimize()):
        claimed = np.zeros(1500, bool)
        for rule in rule_set.rules:
            claimed |= np.all([meets(examples, *condition) for condition in rule.conditions], axis=0)
        sides = [np.bincount(examples.y, examples.weights * side, 2) for side in (claimed, ~claimed)]
        assert rule_set.bits() == pytest.approx(sum(rule.bits for rule in rule_set.rules) + exception_bits(*sides))
    assert rule_set.rules


@pytest.mark.parametrize("seed", range(3))
def test_planted_rules_are_found_under_noise(seed):
    every_row = np.array(list(itertools.product(range(3), repeat=6)))
    truth = (every_row[:, :2] == [0, 1]).all(axis=1) | (every_row[:, 2:5] == 2).all(axis=1)
    random = np.random.default_rng(seed)
    rows = random.integers(len(truth), size=3000)
    model = ff.RuleListClassifier(categorical_features=list(range(6)))
    model.fit(every_row[rows], truth[rows] ^ (random.random(3000) < 0.05))
    first_two = {frozenset(re.findall(r"feature_(.) = (.)", line)) for line in model.export_text().splitlines()[:2]}
    assert first_two == {frozenset(zip("01", "01", strict=True)), frozenset(zip("234", "222", strict=True))}
    assert model.score(every_row, truth) > 0.99


@pytest.mark.parametrize("seed", range(3))
def test_noise_earns_no_rule_unless_pruning_is_off(seed):
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(400, 5)), random.random(400) < 0.3
    assert ff.RuleListClassifier().fit(X, y).export_text().startswith("always class = False")
    assert ff.RuleListClassifier(prune=False, min_samples_leaf=1).fit(X, y).score(X, y) > 0.98


def test_a_threshold_is_exact_among_more_values_than_bins():
    x = np.arange(5000.0)
    model = ff.RuleListClassifier(prune=False).fit(pl.DataFrame({"x": x}), x > 3777)
    assert model.export_text().startswith("if x > 3777.5 then class = True (1,222 rows, 100% right)")


def test_probabilities_by_hand():
    table = pl.DataFrame({"sky": ["wet"] * 20 + ["dry"] * 60})
    model = ff.RuleListClassifier().fit(table, [1] * 18 + [0] * 60 + [1] * 2)
    assert_allclose(model.predict_proba(table[[0, 20]])[:, 1], [(18 + 0.25) / 21, (2 + 0.25) / 61])


@pytest.mark.parametrize("seed", range(6))
def test_rounding_in_heavy_weights_earns_no_condition(seed):
    random = np.random.default_rng(seed)
    weights, codes = random.uniform(1e8, 2e8, 50), np.zeros((1, 50), np.int32)
    for y in random.integers(2, size=(20, 50), dtype=np.int32):
        examples = examples_of(codes, y, weights, np.ones(1, np.int32), np.ones(1, np.uint8))
        rows, found = np.arange(50, dtype=np.int32), np.empty(3, np.int32)
        assert not best_condition(examples, 1, rows, weights, 2.0, np.empty(8), found)


def test_neither_the_order_of_rows_nor_the_length_of_turns_matters(mixed_table, monkeypatch):
    X, y = mixed_table(0)
    expected = ff.RuleListClassifier().fit(X, y).predict_proba(X)
    monkeypatch.setattr(ripper, "_TURN_SECONDS", 0)
    assert_array_equal(ff.RuleListClassifier().fit(X[::-1], y[::-1]).predict_proba(X), expected)


def test_classes_share_a_deadline(monkeypatch):
    X, y = np.arange(1200.0)[:, None] // 40, np.arange(1200) // 40 % 3
    checks = itertools.count()
    monkeypatch.setattr(deadline, "expired", lambda: next(checks) >= 4)
    with deadline.within(0):
        model = ff.RuleListClassifier(n_jobs=1).fit(X, y)
    assert (model.n_rules_, set(model.predict(X))) == (5, {0, 1, 2})


def test_an_interruption_does_not_wait_for_another_class():
    has_begun, steps = threading.Event(), itertools.count()

    def long():
        while next(steps) < 1000:
            has_begun.set()
            threading.Event().wait(0.01)
            yield

    def interrupted():
        has_begun.wait()
        yield
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ripper._take_turns([long(), interrupted()], 2)
    assert next(steps) < 1000
