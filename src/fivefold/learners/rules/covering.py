"""The rules for one class: covering, optimising, and the description length that judges both."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.learners.rules.conditions import (
    Examples,
    add_claims,
    best_condition,
    count_held_out,
    hold_out,
    keep_covered,
    keep_unclaimed,
    weigh_unclaimed,
)

_MOST_SURPLUS_BITS = 64  # covering stops once the description is this much longer than the shortest so far
_TIE = 1e-9

Conditions = NDArray[np.int32]  # a row (column, lowest code, highest code) for each
Rows = NDArray[np.int32]


class CoveringRule(NamedTuple):
    conditions: Conditions
    rows: Rows  # all that it covers
    bits: float


def covered(examples: Examples, conditions: Conditions, rows: Rows) -> Rows:
    kept = np.empty_like(rows)
    for condition in conditions:
        rows = kept[: keep_covered(examples, condition, rows, kept)]
    return rows.copy()


class RuleSet:
    """Rules that tell `label` from the other classes among `rows`. A row is claimed if any of them covers it.

    `cover` and `optimize` yield after each rule, so that several classes can take turns.
    """

    def __init__(self, examples: Examples, label: int, rows: Rows, floor: float, seed: int) -> None:
        self.rules: list[CoveringRule] = []
        self._examples, self._label, self._rows, self._floor = examples, label, rows, floor - _TIE
        self._random = np.random.default_rng([seed, label])
        self._n_claims = np.zeros(len(examples.y), np.int32)
        self._all, self._claimed, self._rule_bits = self._weigh_unclaimed(rows), np.zeros(2), 0.0
        self._n_possible = int(examples.n_levels @ np.where(examples.categorical, 1, 2)) + 2

    def cover(self, prunes: bool) -> Iterator[None]:
        """Add rules for the unclaimed positive rows while they pay, and then drop those that did not."""
        shortest = self.bits()
        while not deadline.expired():
            rows = self._unclaimed()
            growing = self._split(rows) if prunes else self._examples.weights
            conditions = self._grow(np.empty((0, 3), np.int32), rows, growing)
            if not len(conditions):
                break
            if prunes:
                n, p = self._held_out(conditions, rows, growing)
                conditions = _best_prefix(conditions, (p + 1) / (p + n + 2))
            rule = self._rule(conditions)
            n, p = self._weigh_unclaimed(rule.rows)
            if p <= n:
                break
            self._insert(len(self.rules), rule)
            shortest = min(shortest, self.bits())
            if prunes and self.bits() > shortest + _MOST_SURPLUS_BITS:
                break
            yield
        if prunes:
            self._drop_costly()

    def optimize(self) -> Iterator[None]:
        """Let a new rule and a longer one compete with each rule, on the rows that the others leave; cover again."""
        for index in range(len(self.rules)):
            if deadline.expired():
                return
            rivals = [self._remove(index)]
            rows = self._unclaimed()
            growing = self._split(rows)
            for start in (rivals[0].conditions[:0], rivals[0].conditions):
                if len(conditions := self._grow(start, rows, growing)):
                    n, p = self._held_out(conditions, rows, growing)
                    rivals.append(self._rule(_best_prefix(conditions, p - n)))  # the fewest errors of the whole set
            lengths = np.array([self._bits_with(rule) for rule in rivals])
            self._insert(index, rivals[np.argmax(lengths <= lengths.min() + 1e-6)])
            yield
        yield from self.cover(prunes=True)

    def bits(self) -> float:
        """The length of a description of the rules, and of the rows that they get wrong."""
        return self._rule_bits + exception_bits(self._claimed, self._all - self._claimed)

    def bits_saved(self) -> float:
        """Against having no rules. `bits` cannot say: it charges for errors all of one kind, so noise would pay."""
        sides = _label_bits(self._claimed) + _label_bits(self._all - self._claimed)
        return _label_bits(self._all) - sides - self._rule_bits

    def _bits_with(self, rule: CoveringRule) -> float:
        claimed = self._claimed + self._weigh_unclaimed(rule.rows)
        return self._rule_bits + rule.bits + exception_bits(claimed, self._all - claimed)

    def _drop_costly(self) -> None:
        for index in reversed(range(len(self.rules))):
            rule = self._remove(index)
            n, p = self._weigh_unclaimed(rule.rows)
            if p > n and self._bits_with(rule) < self.bits():
                self._insert(index, rule)

    def _insert(self, index: int, rule: CoveringRule) -> None:
        self._claimed += self._weigh_unclaimed(rule.rows)
        add_claims(rule.rows, 1, self._n_claims)
        self._rule_bits += rule.bits
        self.rules.insert(index, rule)

    def _remove(self, index: int) -> CoveringRule:
        rule = self.rules.pop(index)
        self._rule_bits -= rule.bits
        add_claims(rule.rows, -1, self._n_claims)
        self._claimed -= self._weigh_unclaimed(rule.rows)
        return rule

    def _unclaimed(self) -> Rows:
        kept = np.empty_like(self._rows)
        return kept[: keep_unclaimed(self._rows, self._n_claims, kept)]

    def _weigh_unclaimed(self, rows: Rows) -> NDArray[np.float64]:
        """The weights of the negative and the positive rows."""
        return np.array(weigh_unclaimed(self._examples, self._label, rows, self._n_claims))

    def _split(self, rows: Rows) -> NDArray[np.float64]:
        growing = np.empty(len(self._n_claims))
        hold_out(self._examples, self._label, rows, int(self._random.integers(2**63)), growing)
        return growing

    def _grow(self, start: Conditions, rows: Rows, growing: NDArray[np.float64]) -> Conditions:
        """Add conditions until the rule covers no negative row, or none gains."""
        examples, conditions, new = self._examples, list(start), np.empty(3, np.int32)
        pairs = np.empty(2 * max(examples.cell_starts[-1], examples.n_levels.max() + 2))
        rows = covered(examples, start, rows)
        rows = rows.compress(growing.take(rows) > 0)
        while best_condition(examples, self._label, rows, growing, self._floor, pairs, new):
            conditions.append(new.copy())
            rows = rows[: keep_covered(examples, new, rows, rows)]
        return np.array(conditions, np.int32).reshape(-1, 3)

    def _held_out(self, conditions: Conditions, rows: Rows, growing: NDArray[np.float64]) -> NDArray[np.float64]:
        """The negative and the positive held-out weight under the first 1, 2, ... conditions."""
        counts = np.zeros(2 * len(conditions))
        count_held_out(self._examples, self._label, conditions, rows, growing, np.empty_like(rows), counts)
        return counts.reshape(-1, 2).T

    def _rule(self, conditions: Conditions) -> CoveringRule:
        """With the conditions on each column made one. Its bits are halved, as Cohen allows for redundant columns."""
        ranges: dict[int, tuple[int, int]] = {}
        for column, low, high in conditions.tolist():
            old_low, old_high = ranges.get(column, (low, high))
            ranges[column] = max(low, old_low), min(high, old_high)
        n_levels, categorical = self._examples.n_levels, self._examples.categorical
        size = sum(
            1 + int(not categorical[column] and low > 0 and high < n_levels[column] - 1)
            for column, (low, high) in ranges.items()
        )
        merged = np.array([(column, *bounds) for column, bounds in ranges.items()], np.int32)
        bits = math.log2(size + 1) + _subset_bits(self._n_possible, size, size / self._n_possible)
        return CoveringRule(merged, covered(self._examples, merged, self._rows), bits / 2)


def _best_prefix(conditions: Conditions, worth: NDArray[np.float64]) -> Conditions:
    return conditions[: np.argmax(worth >= worth.max() - _TIE) + 1]


def _subset_bits(size: float, chosen: float, rate: float) -> float:
    """To say which of `size` things are chosen, to one who expects that rate."""
    rate = min(max(rate, 1e-15), 1 - 1e-15)
    return -chosen * math.log2(rate) - (size - chosen) * math.log2(1 - rate)


def _label_bits(weights: NDArray[np.float64]) -> float:
    """To state the share of positive rows, and then which they are."""
    total, positive = float(weights.sum()), float(weights[1])
    return math.log2(total + 1) / 2 + _subset_bits(total, positive, positive / total) if total > 0 else 0.0


def exception_bits(claimed: NDArray[np.float64], unclaimed: NDArray[np.float64]) -> float:
    """To point out the errors, given the (negative, positive) weights on each side.

    The larger side is expected to hold half of them, which favours rules whose two kinds of error balance (Quinlan,
    1995, "MDL and categorical theories (continued)").
    """
    (small, small_errors), (large, large_errors) = sorted(
        [(float(claimed.sum()), float(claimed[0])), (float(unclaimed.sum()), float(unclaimed[1]))]
    )
    bits = _subset_bits(large, large_errors, (small_errors + large_errors) / (2 * large))
    return bits + (_subset_bits(small, small_errors, small_errors / small) if small > 0 else 0.0)
