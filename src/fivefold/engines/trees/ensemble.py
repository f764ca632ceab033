"""The fitted form of every tree model: a sum of trees, and a link from the sum to a prediction."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.kernel import kernel
from fivefold.core.spans import Float64Matrix
from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.trees.lanes import LanePlan, plan_lanes
from fivefold.engines.trees.nodes import CATEGORY_SET, LEAF, Nodes, extent, join, some_trees
from fivefold.engines.trees.walk import add_by_walking, find_leaves

_FEWEST_ROWS_FOR_LANES = 512  # below this, making the plan costs more than it saves
_FEWEST_WALKS_FOR_THREADS = 2**15
_CELLS_A_BLOCK = 2**18
_CELLS_OF_SPARSE_ROWS = 2**18
_COST_OF_A_WALK, _COST_OF_PLANNING = 12, 5000  # down one tree, and for one feature: in cells coded


@dataclass
class TreeEnsemble(Predictor):
    """Scores are `baseline` plus the values of the leaves reached; trees take the scores' columns in turn."""

    _kind: ClassVar[str] = "trees"
    _version: ClassVar[int] = 1

    roots: NDArray[np.int32]  # these seven are described in `Nodes`
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    rule: NDArray[np.uint8]
    left: NDArray[np.int32]
    set_starts: NDArray[np.int64]
    set_levels: NDArray[np.float64]
    cover: NDArray[np.float64]  # how much of the training data reached each node
    values: NDArray[np.float64]
    baseline: NDArray[np.float64]
    link: str  # "sum", "mean", "logistic" (one score for two classes) or "softmax"
    n_features: int

    @property
    def n_inputs(self) -> int:
        return self.n_features

    @property
    def n_outputs(self) -> int:
        return 2 if self.link == "logistic" else len(self.baseline)

    @cached_property
    def nodes(self) -> Nodes:
        return Nodes(*(getattr(self, name) for name in Nodes._fields))

    @cached_property
    def _lane_plan(self) -> LanePlan | None:
        return plan_lanes(self.nodes, self.values)

    def predict(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        return self.apply_link(self.scores(X, n_threads))

    def scores(self, X: Any, n_threads: int = 1) -> NDArray[np.float64]:
        """`X` is dense or CSR."""
        self._require_width(X)
        scores, is_dense = np.empty((X.shape[0], len(self.baseline))), isinstance(X, np.ndarray)
        if is_dense and len(X) < _FEWEST_ROWS_FOR_LANES:
            add_by_walking(X, self.nodes, self.values, self.baseline, scores)
            return scores
        plan = self._lane_plan if is_dense and self._suits_lanes(len(X)) else None

        def score_block(rows: slice, block: NDArray[np.floating]) -> None:
            if plan:
                scores[rows] = plan.sums(block, self.baseline)
            else:
                add_by_walking(block, self.nodes, self.values, self.baseline, scores[rows])

        self._for_blocks(score_block, X, n_threads)
        return scores

    def _suits_lanes(self, n_rows: int) -> bool:
        """Whether the walks that a plan saves outweigh making it, and coding every feature that it reads."""
        n_read = min(self.n_features, len(self.feature) // 2)
        planning = 0 if "_lane_plan" in vars(self) else _COST_OF_PLANNING
        return n_rows * len(self.roots) * _COST_OF_A_WALK > n_read * (n_rows + planning)

    def apply_link(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Predictions from scores, which may be overwritten."""
        if self.link in ("logistic", "softmax"):
            return to_probabilities(scores)
        if self.link == "mean":
            scores /= len(self.roots)
        return scores

    def leaves(self, X: Any, n_threads: int = 1) -> NDArray[np.int32]:
        """The node that each row ends at in each tree, counted from the tree's root."""
        self._require_width(X)
        leaves = np.empty((X.shape[0], len(self.roots)), np.int32)
        self._for_blocks(lambda rows, block: find_leaves(block, self.nodes, leaves[rows]), X, n_threads)
        return leaves

    def part(self, first: int, stop: int) -> "TreeEnsemble":
        """The trees from `first` up to `stop`, with the same baseline and link."""
        cover = self.cover[extent(self.nodes, first, stop)]
        nodes = some_trees(self.nodes, first, stop)
        return TreeEnsemble(*nodes, cover, self.values, self.baseline, self.link, self.n_features)

    def _require_width(self, X: Any) -> None:
        if X.shape[1] != self.n_features:
            raise ValueError(f"these trees take {self.n_features} columns, not {X.shape[1]}")

    def _for_blocks(self, work: Callable[[slice, NDArray[np.floating]], None], X: Any, n_threads: int) -> None:
        """Call `work` with slices of the rows, and those rows as a dense matrix."""
        n_rows = X.shape[0]
        n_threads = n_threads if n_rows * len(self.roots) >= _FEWEST_WALKS_FOR_THREADS else 1
        size = min(max(512, _CELLS_A_BLOCK // self.n_features), 8192, n_rows // n_threads + 1)
        if isinstance(X, np.ndarray):
            parallel_map(lambda rows: work(rows, X[rows]), blocks(n_rows, size), n_threads)
        else:
            parts = blocks(n_rows, min(2**16, n_rows // n_threads + 1))
            parallel_map(lambda rows: _for_sparse_rows(work, X, rows), parts, n_threads)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what is cached, so that a pickle is the same before and after use."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check(self) -> None:
        self._require_array("feature", np.int32, (None,))
        n_nodes = len(self.feature)
        by_node: dict[str, Any] = {"threshold": np.float64, "rule": np.uint8, "left": np.int32, "cover": np.float64}
        others: dict[str, Any] = {
            "roots": np.int32,
            "set_starts": np.int64,
            "set_levels": np.float64,
            "baseline": np.float64,
        }
        for name, dtype in (by_node | others).items():
            self._require_array(name, dtype, (n_nodes if name in by_node else None,))
        self._require_array("values", np.float64, (None, None))
        self._require(type(self.n_features) is int and self.n_features > 0, "a bad number of features")
        self._require(self.link in ("sum", "mean", "logistic", "softmax"), "an unknown link")
        n_scores = len(self.baseline)
        self._require(n_scores and self.values.shape[1] in (1, n_scores), "values that do not fit its baseline")
        self._require(self.link != ("logistic" if n_scores > 1 else "softmax"), "scores that do not fit its link")
        self._require(np.isfinite(self.values).all() and np.isfinite(self.baseline).all(), "a value that is not finite")
        self._require(np.all((self.feature >= LEAF) & (self.feature < self.n_features)), "a feature out of range")
        rows = self.left[self.feature == LEAF]
        self._require(np.all((rows >= 0) & (rows < len(self.values))), "a leaf without a value")
        self._check_shape_of_trees()
        self._check_tests()

    def _check_shape_of_trees(self) -> None:
        n_nodes, inner = len(self.feature), np.flatnonzero(self.feature != LEAF)
        sizes = np.diff(self.roots.astype(np.int64), append=n_nodes).astype(np.int64)
        self._require(len(sizes) and self.roots[0] == 0 and sizes.min() > 0, "roots out of order")
        left, tree_ends = self.left[inner].astype(np.int64), np.repeat(self.roots + sizes, sizes)[inner]
        self._require(np.all((left > inner) & (left + 1 < tree_ends)), "a child out of place")
        parents = np.bincount(np.concatenate([self.roots, left, left + 1]), minlength=n_nodes)
        self._require(np.all(parents == 1), "nodes that do not form trees")

    def _check_tests(self) -> None:
        starts, sets = self.set_starts, self.threshold[self.rule == CATEGORY_SET]
        self._require(self.rule.max() <= CATEGORY_SET, "an unknown rule")
        in_order = len(starts) and starts[0] == 0 and np.all(starts[1:] > starts[:-1])
        self._require(in_order and starts[-1] == len(self.set_levels), "malformed category sets")
        rising = np.append(self.set_levels[1:] > self.set_levels[:-1], True)
        rising[starts[1:] - 1] = True
        self._require(rising.all(), "a category set out of order")
        self._require(np.all((sets >= 0) & (sets < len(starts) - 1)), "a category set out of range")
        self._require(not np.isnan(self.threshold).any() and not np.isnan(self.set_levels).any(), "a test against NaN")


def _for_sparse_rows(work: Callable[[slice, NDArray[np.floating]], None], X: Any, rows: slice) -> None:
    """One dense block serves in turn. Only the stored cells are written and wiped, so its width costs no time."""
    block = np.zeros((min(1 + _CELLS_OF_SPARSE_ROWS // X.shape[1], 256), X.shape[1]), X.dtype)
    for first in range(rows.start, rows.stop, len(block)):
        starts = X.indptr[first : min(first + len(block), rows.stop) + 1]
        n_rows, cells = len(starts) - 1, slice(starts[0], starts[-1])
        places = (np.arange(n_rows) * X.shape[1]).repeat(np.diff(starts)) + X.indices[cells]
        block.ravel()[places] = X.data[cells]
        work(slice(first, first + n_rows), block[:n_rows])
        block.ravel()[places] = 0


def mean_of_both(first: TreeEnsemble, second: TreeEnsemble) -> TreeEnsemble:
    """One forest of the trees of two."""
    left = second.left + (second.feature == LEAF) * np.int32(len(first.values))
    nodes = join([first.nodes, second.nodes._replace(left=left)])
    cover, values = np.append(first.cover, second.cover), np.concatenate([first.values, second.values])
    return TreeEnsemble(*nodes, cover, values, first.baseline, "mean", first.n_features)


def to_probabilities(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    probabilities = np.empty((len(scores), max(scores.shape[1], 2)))
    _to_probabilities(scores, probabilities)
    return probabilities


@kernel
def _to_probabilities(scores: Float64Matrix, probabilities: Float64Matrix) -> None:
    """The softmax of each row; a single score is the log odds of the second of two classes."""
    for row in range(len(scores)):
        score, probability = scores[row], probabilities[row]
        if len(score) == 1:
            odds, likelier = math.exp(-abs(score[0])), int(score[0] > 0)
            probability[likelier], probability[1 - likelier] = 1 / (1 + odds), odds / (1 + odds)
            continue
        highest, total = -math.inf, 0.0
        for column in range(len(score)):
            highest = max(highest, score[column])
        for column in range(len(score)):
            probability[column] = math.exp(score[column] - highest)
            total += probability[column]
        for column in range(len(score)):
            probability[column] /= total
