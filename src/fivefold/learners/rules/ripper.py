"""RIPPER: an ordered list of rules, learnt one at a time, each on the rows that the earlier ones leave.

Classes take turns from the rarest, and the last needs no rules. A rule is grown on two thirds of the rows by FOIL gain,
and cut back to the length that is most precise on the other third. Rules are added, revised and dropped to minimise

    the bits that describe the rules + the bits that point out their errors

(Cohen, 1995, "Fast effective rule induction"). It costs about rows x columns x rules.

Departures: a class is learnt against all the rows of the later classes, so that classes can be learnt side by side; of
two classes, the one with the shorter description gets the rules; a class whose rules together save no bits gets none;
a rule is revised on the rows that no other covers; and a condition may ask whether a value is missing. A missing value
fails every other condition.
"""

import math
import time
from collections.abc import Iterator
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import FLAG, seed_from, whole
from fivefold.core import deadline
from fivefold.core.threads import parallel_map
from fivefold.engines.discretize import readable_cuts
from fivefold.learners.rules.coding import CodedTable
from fivefold.learners.rules.conditions import Examples, examples_of
from fivefold.learners.rules.covering import Conditions, RuleSet, covered
from fivefold.learners.rules.estimator import RuleClassifier
from fivefold.learners.rules.rule_list import RuleList
from fivefold.learners.rules.wording import Wording

_FEWEST_CELLS_FOR_THREADS = 2**16  # on fewer, the kernels are so short that threads only wait for Python
_TURN_SECONDS = 0.5


class RuleListClassifier(RuleClassifier):
    """A short list of if-then rules, of which the first that holds decides (RIPPER).

    A growing rule covers at least `min_samples_leaf` rows. It is pruned on a third of the rows, which `random_state`
    chooses; `prune=False` fits the training rows as closely as it can. In each of `n_optimizations` passes, every rule
    competes with a new one and a longer one. `categorical_features` lists the columns of codes to read as categories,
    as text always is. `class_weight` is "balanced" or a weight for each label.
    """

    _rules: ClassVar = {"min_samples_leaf": whole(1, 2**53), "n_optimizations": whole(0, 100), "prune": FLAG}
    _predictor_class = RuleList

    def __init__(
        self,
        *,
        min_samples_leaf: int = 2,
        n_optimizations: int = 2,
        prune: bool = True,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, table: CodedTable, n_threads: int) -> RuleList:
        examples, seed = _distinct_rows(table), seed_from(self.random_state)
        n_threads = n_threads if examples.codes.size >= _FEWEST_CELLS_FOR_THREADS else 1
        totals = np.bincount(examples.y, examples.weights, table.n_classes)
        order = [int(label) for label in np.argsort(totals, kind="stable") if totals[label]]
        tries_both = len(order) == 2 and self.prune
        contests = [order, order[::-1]] if tries_both else [order[turn:] for turn in range(len(order) - 1)]

        def rule_set_for(labels: list[int]) -> RuleSet:
            """The first of these classes against the others."""
            rows = np.flatnonzero(np.isin(examples.y, labels)).astype(np.int32)
            return RuleSet(examples, labels[0], rows, self.min_samples_leaf, seed)

        rule_sets = list(map(rule_set_for, contests))
        # Every class gets rules before any is optimised, in case the deadline comes.
        _take_turns([rule_set.cover(self.prune) for rule_set in rule_sets], n_threads)
        for _ in range(self.n_optimizations if self.prune else 0):
            _take_turns([rule_set.optimize() for rule_set in rule_sets], n_threads)
        if tries_both:
            rule_sets = [rule_sets[rule_sets[1].bits_saved() > rule_sets[0].bits_saved() + 1e-6]]
        rule_sets = [rule_set for rule_set in rule_sets if not self.prune or rule_set.bits_saved() > 0]
        rules = [rule.conditions for rule_set in rule_sets for rule in rule_set.rules]
        return _as_list(rules, examples, table, totals / totals.sum())

    def _lines(self, wording: Wording) -> Iterator[str]:
        for number, rule in enumerate(self._predictor.rules()):
            if premise := wording.premise(rule):
                yield f"{'else if' if number else 'if'} {premise} then {wording.conclusion(rule)}"
            else:
                yield f"{'else' if number else 'always'} {wording.conclusion(rule)}"


def _take_turns(searches: list[Iterator[None]], n_threads: int) -> None:
    """Run them to their ends in short turns, so that the classes share a deadline and Ctrl-C waits for none."""

    def goes_on(search: Iterator[None]) -> bool:
        end = time.monotonic() + min(_TURN_SECONDS, deadline.remaining() / (2 * len(searches)))
        return any(time.monotonic() >= end for _ in search)

    while searches:
        searches = list(compress(searches, parallel_map(goes_on, searches, n_threads)))


def _distinct_rows(table: CodedTable) -> Examples:
    """Sorted and merged, so that what is held out depends neither on the rows' order nor on how repeats are given."""
    rows = np.empty((len(table.y), len(table.codes) + 1), ">i4")
    rows[:, 0], rows[:, 1:] = table.y, table.codes.T
    _, first, inverse = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), return_index=True, return_inverse=True)
    codes, weights = table.codes.take(first, axis=1), np.bincount(inverse, table.weights).astype(np.float64)
    return examples_of(codes, table.y[first], weights, table.n_levels, table.categorical.view(np.uint8))


def _as_list(rules: list[Conditions], examples: Examples, table: CodedTable, prior: NDArray[np.float64]) -> RuleList:
    """Count the rows that each rule decides, and leave out the rules that decide none."""
    rows, is_left = np.arange(len(examples.y), dtype=np.int32), np.ones(len(examples.y), bool)
    kept, counts = [], []
    for conditions in [*rules, np.empty((0, 3), np.int32)]:
        decided = covered(examples, conditions, rows)
        decided = decided[is_left[decided]]
        is_left[decided] = False
        if len(decided) or not len(conditions):
            kept.append(conditions)
            counts.append(np.bincount(examples.y[decided], examples.weights[decided], table.n_classes))
    every = np.concatenate(kept)
    low, high = np.array([_bounds(table, *condition) for condition in every.tolist()]).reshape(-1, 2).T.copy()
    starts = np.cumsum([0, *map(len, kept[:-1])])
    return RuleList(len(table.levels), starts, every[:, 0].copy(), low, high, np.array(counts, np.float64), prior)


def _bounds(table: CodedTable, column: int, low: int, high: int) -> tuple[float, float]:
    """A range of codes as one of values."""
    levels = table.levels[column]
    if low == len(levels):
        return math.nan, math.nan
    if table.categorical[column] and low == high:
        return levels[low], levels[low]
    return (
        math.nextafter(readable_cuts(levels[low - 1], levels[low]), math.inf) if low else -math.inf,
        float(readable_cuts(levels[high], levels[high + 1])) if high + 1 < len(levels) else math.inf,
    )
