"""ID3: a tree with a branch for each value of the column that tells most about the class.

A node with rows S asks about the column A of greatest information gain, until it is pure or no column divides it
(Quinlan, 1986, "Induction of decision trees"):

    gain(S, A) = H(S) - sum over values v of |S_v| / |S| H(S_v)

Growing costs about rows x columns x depth. Departures: columns of numbers are first cut into intervals
(`engines.discretize`); "missing" is a value like any other; and there is no chi-square test, so nothing is pruned.
"""

import math
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.parameters import real, whole
from fivefold.core.threads import parallel_map
from fivefold.engines.discretize import cut_points
from fivefold.learners.rules.coding import CodedTable
from fivefold.learners.rules.estimator import MultiwayTreeClassifier
from fivefold.learners.rules.gains import TIE, Questions, Scores
from fivefold.learners.rules.growing import OpenNodes, grow
from fivefold.learners.rules.multiway_tree import MultiwayTree


class ID3Classifier(MultiwayTreeClassifier):
    """A tree of many-way splits, chosen by information gain and never pruned. Numbers are first cut into intervals.

    A node splits if it is less deep than `max_depth`, has `min_samples_split` rows, and gains at least `min_gain` bits
    a row. `categorical_features` lists the columns of codes to read as categories, as text always is. `class_weight` is
    "balanced" or a weight for each label.

    Fitted: `classes_`, and `gains_`: each column's gain at the root, in bits.
    """

    _rules: ClassVar = {"min_samples_split": whole(2, 2**53), "min_gain": real(0)}

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_gain: float = 0.0,
        class_weight: Any = None,
        categorical_features: Any = "from_dtype",
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _learn(self, table: CodedTable, n_threads: int) -> MultiwayTree:
        table, n_columns = _in_intervals(table, n_threads), len(table.levels)
        no_unknown, no_thresholds = np.full(n_columns, -1, np.int32), np.zeros(n_columns, np.uint8)
        tree, root = grow(
            table,
            Questions(table.codes, table.n_levels + 1, no_unknown, no_thresholds, table.n_classes, 0.0),
            self._merit,
            # Where a node has no rows in some intervals, their neighbours share them.
            lambda column, below, above: table.levels[column][(below + above - 1) // 2],
            max_depth=self.max_depth,
            min_weight=self.min_samples_split if self.min_samples_split > 2 else 0,  # any two rows, however light
            n_threads=n_threads,
        )
        self.gains_ = np.maximum(root.gain[:, 0], 0) / math.log(2)
        return tree

    def _merit(self, scores: Scores, _nodes: OpenNodes) -> NDArray[np.float64]:
        # A gain of 0 is enough by default: in exclusive or, only the second question gains.
        return np.where(scores.gain >= self.min_gain * math.log(2) - TIE, scores.gain, -np.inf)


def _in_intervals(table: CodedTable, n_threads: int) -> CodedTable:
    """Recode the columns of numbers in place. Their levels become the tops of their intervals."""

    def recode(column: int) -> NDArray[np.float64]:
        if table.categorical[column]:
            return table.levels[column]
        values, codes = np.append(table.levels[column], np.nan), table.codes[column]
        tops = np.append(cut_points(values[codes], table.y, table.weights, table.n_classes), np.inf)
        codes[:] = np.searchsorted(tops, values)[codes]  # NaN sorts after infinity
        return tops

    return table._replace(levels=parallel_map(recode, range(len(table.levels)), n_threads))
