import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fivefold import InputError
from fivefold.base.columns import Table
from fivefold.search.splits import Grouped, Ordered, Stratified, sample


def column(values):
    return Table.of({"c": values}).columns[0]


def assert_partition(parts, rows):
    assert_array_equal(np.sort(np.concatenate(parts)), rows)


@pytest.mark.parametrize("seed", range(20))
def test_stratified_splits_keep_every_class_in_proportion(seed):
    random = np.random.default_rng(seed)
    y = random.permutation(np.repeat(np.arange(7), [1, 2, 3, *random.integers(10, 90, 4)]))
    rows, splitter = np.arange(len(y)), Stratified(y, seed)
    training, test = splitter.hold_out(rows, 0.2)
    assert_partition([training, test], rows)
    assert np.abs(np.bincount(y[test], minlength=7) - 0.2 * np.bincount(y)).max() <= 1
    folds = splitter.folds(training, 5)
    assert_partition([fold.held_out for fold in folds], training[y[training] != 0])
    assert np.ptp([np.bincount(y[fold.held_out], minlength=7) for fold in folds], axis=0).max() <= 1
    for fold in folds:
        assert_partition(fold, training)
        assert set(y[fold.fit]) == set(y)
    assert set(y[sample(rows, 30, y, seed)]) == set(y)


@pytest.mark.parametrize("seed", range(20))
def test_a_group_is_never_on_both_sides(seed):
    groups = np.random.default_rng(seed).integers(0, 4 + 3 * seed, 200)
    rows, splitter = np.arange(200), Grouped(column(groups), seed)
    training, test = splitter.hold_out(rows, 0.2)
    folds = splitter.folds(training, 5)
    assert abs(len(test) - 40) <= np.bincount(groups).max()
    assert_partition([test, *(fold.held_out for fold in folds)], rows)
    for fit, held_out in [(training, test), *folds]:
        assert len(fit) and len(held_out) and not set(groups[fit]) & set(groups[held_out])


@pytest.mark.parametrize("seed", range(20))
def test_ordered_splits_test_only_on_later_rows(seed):
    days = np.random.default_rng(seed).integers(1, 4 + seed, 100)
    rows = np.arange(100)
    splitter = Ordered(column([f"2024-01-{day:02}" for day in days]), rows)
    training, test = splitter.hold_out(rows, 0.2)
    folds = splitter.folds(training, 5)
    assert_partition([test, *(fold.held_out for fold in folds), folds[-1].fit], rows)
    for fit, held_out in [(training, test), *folds]:
        assert days[fit].max() < days[held_out].min()


def test_columns_that_cannot_split_are_named():
    rows = np.arange(3)
    with pytest.raises(InputError, match="'c' has only one group"):
        Grouped(column(["a"] * 3), 0).hold_out(rows, 0.2)
    with pytest.raises(InputError, match="'c' is empty in row 2"):
        Ordered(column([1, None, 3]), rows)
    with pytest.raises(InputError, match="gives no order"):
        Ordered(column([1, 1, 1]), rows).folds(rows, 2)
