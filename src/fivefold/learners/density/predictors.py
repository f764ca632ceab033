"""Fitted densities. The one output of each is a row's log density."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.engines.spatial.kd_tree import KDTree
from fivefold.engines.spatial.tiles import threads_for
from fivefold.learners.density import shapes, sums

Floats = NDArray[np.float64]

FINEST_TOLERANCE = 2.0**-53
MOST_BINS_FROM_ORIGIN = 2.0**46  # beyond it, rounding would blur the edges

_WORK_OF_A_CALL = 2**25


@dataclass(eq=False)
class KernelSum(Predictor):
    _kind: ClassVar[str] = "kernel_sum"
    _version: ClassVar[int] = 1

    rows: Floats
    shares: Floats  # positive, and summing to 1
    kernel: str
    bandwidth: float
    tolerance: float  # the relative error allowed

    @property
    def n_inputs(self) -> int:
        return self.rows.shape[1]

    @property
    def n_outputs(self) -> int:
        return 1

    def predict(self, X: Any, n_threads: int = 1) -> Floats:
        return self.log_densities(X, self.bandwidth, n_threads)[:, None]

    def log_densities(self, X: Any, bandwidth: float, n_threads: int, of_others: bool = False) -> Floats:
        """With `of_others`, rows equal to the query add nothing."""
        tree, columns, weights, exponent = self._prepared(n_threads)
        kind, out = shapes.NAMES.index(self.kernel), np.empty(len(X))
        cutoff = -math.log(self.tolerance)
        bumps = sums.Bumps(kind, math.ldexp(bandwidth, exponent), columns, weights, cutoff, 1e-20 * of_others)
        with np.errstate(over="ignore"):
            queries = np.ldexp(X, exponent, dtype=np.float64)
        order = np.argsort(tree.leaves_of(queries))  # so that neighbours find the same leaves in the cache

        def fill(piece: slice) -> None:
            sums.log_sums(tree.nodes, queries[order[piece]], bumps, own := np.empty(piece.stop - piece.start))
            out[order[piece]] = own

        work = self.rows.size + 8 * len(self.rows)
        size = min(8 + _WORK_OF_A_CALL // work, 1 + len(X) // n_threads)
        parallel_map(fill, blocks(len(X), size), threads_for(work * len(X), n_threads))
        return out - shapes.log_volume(kind, self.n_inputs) - self.n_inputs * math.log(bandwidth)

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        offsets = shapes.draws(shapes.NAMES.index(self.kernel), count, self.n_inputs, random)
        return self.rows[random.choice(len(self.rows), count, p=self.shares)] + self.bandwidth * offsets

    def _prepared(self, n_threads: int) -> tuple[KDTree, Floats, Floats, int]:
        """The tree; its columns and weights; and the power of two that brings the bandwidth near 1, for the squares."""
        if "_tree" not in vars(self):
            exponent = -math.frexp(self.bandwidth)[1]
            reaches_everywhere = shapes.NAMES.index(self.kernel) <= shapes.EXPONENTIAL
            leaf = sums.MOST_ROWS_OF_A_LEAF // (1 if reaches_everywhere else 4)  # a short reach skips more small ones
            tree = KDTree(np.ldexp(self.rows, exponent), leaf, n_threads)
            columns = np.zeros((self.n_inputs, len(self.rows) + sums.LANES))
            columns[:, : len(self.rows)], shares = tree.nodes.rows[tree.nodes.order].T, self.shares[tree.nodes.order]
            weights = np.append(np.log(shares) if reaches_everywhere else shares, np.full(sums.LANES, -np.inf))
            self._tree = tree, columns, weights, exponent
        return self._tree

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check(self) -> None:
        self._require_array("rows", np.float64, (None, None))
        self._require_array("shares", np.float64, (len(self.rows),))
        self._require(self.kernel in shapes.NAMES, "an unknown kernel")
        self._require(
            0 < self.bandwidth < math.inf and 0 < self.tolerance <= 1, "a bandwidth or tolerance out of range"
        )
        self._require(self.rows.size and is_in_reach(self.rows, self.bandwidth), "rows that are absent or too large")
        self._require((self.shares > 0).all() and abs(self.shares.sum() - 1) < 1e-6, "shares that do not sum to 1")


def is_in_reach(rows: Floats, bandwidth: float) -> bool:
    return bool(np.abs(rows).max() / 1e140 <= bandwidth)


@dataclass(eq=False)
class Bins(Predictor):
    """Bin i of a column runs from origin + i · width, included, to the next. Only those that hold rows are listed."""

    _kind: ClassVar[str] = "bins"
    _version: ClassVar[int] = 1

    origins: Floats
    widths: Floats
    closed: Floats  # for each column, the number of an edge that belongs to the bin below it; or NaN
    cells: NDArray[np.int64]  # (bins, columns), in the order of `keys_of`
    shares: Floats

    @property
    def n_inputs(self) -> int:
        return len(self.origins)

    @property
    def n_outputs(self) -> int:
        return 1

    def cells_of(self, X: Any) -> NDArray[np.int64]:
        """A value on an edge but for rounding, as 0.3 is with a width of 0.1, counts as on it."""
        with np.errstate(over="ignore", invalid="ignore"):
            steps = (X - self.origins) / self.widths
            rounding = np.finfo(X.dtype).eps / 2 * np.abs(X) + 2.0**-52 * (np.abs(X) + 2 * np.abs(self.origins))
            edges = np.rint(steps)
            is_on_edge = np.abs(steps - edges) <= np.minimum(rounding / self.widths + 2.0**-51 * np.abs(steps), 0.01)
        cells = np.where(is_on_edge, edges - (edges == self.closed), np.floor(steps))
        return cells.clip(-2 * MOST_BINS_FROM_ORIGIN, 2 * MOST_BINS_FROM_ORIGIN).astype(np.int64)

    def predict(self, X: Any, n_threads: int = 1) -> Floats:
        known, wanted = keys_of(self.cells), keys_of(self.cells_of(X))
        places = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        logs = np.log(self.shares) - np.log(self.widths).sum()
        return np.where(known[places] == wanted, logs[places], -np.inf)[:, None]

    def sample(self, count: int, random: np.random.Generator) -> Floats:
        cells = self.cells[random.choice(len(self.cells), count, p=self.shares)]
        return self.origins + (cells + random.random(cells.shape)) * self.widths

    def _check(self) -> None:
        self._require_array("origins", np.float64, (None,))
        for name in ("widths", "closed"):
            self._require_array(name, np.float64, self.origins.shape)
        self._require_array("shares", np.float64, (None,))
        self._require_array("cells", np.int64, (len(self.shares), len(self.origins)))
        self._require(self.cells.size and (self.widths > 0).all() and (self.shares > 0).all(), "an empty bin")
        self._require(np.isfinite(self.origins + self.widths).all(), "an edge that is not finite")


def keys_of(cells: NDArray[np.int64]) -> NDArray[Any]:
    """One value for each row, which NumPy can sort and search."""
    if cells.shape[1] == 1:
        return cells[:, 0]
    return np.ascontiguousarray(cells, "<i8").view(f"V{8 * cells.shape[1]}")[:, 0]
