"""Short float32 stand-ins for rows, whose products bound Euclidean keys from below.

For centred rows, key(q, x) = |q|² + |x|² − 2 q·x. Let P project onto a few orthonormal directions, and r be the length
of what it leaves out. By Cauchy and Schwarz, q·x ≤ Pq·Px + r(q) r(x). So with the sketches

    (Pq, r(q), 1) for a query and (Px, r(x), −|x|²/2) for a row,

key(q, x) ≥ |q|² − 2 score, where the score is their product. The bound is tight if the directions are the leading
principal ones and hold most of the variance; where none do, P keeps every column. Both squared lengths are shrunk by
the most that float32 can err, so the bound holds as computed, in whatever order BLAS adds.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.spans import Float32Matrix, Float64s, FloatMatrix
from fivefold.engines.spatial.distances import LANES

_SAMPLED_ROWS = 1024
_ROWS_FOR_THE_CENTER = 63
_PROBES = 64
_WIDTHS = (14, 30, 62, 94, 126)  # with the two further cells, whole vectors
_COST_OF_MEASURING = 12  # a row exactly, in products of the same width
_LARGEST_SQUARE = 1e30  # that float32 products hold safely
_UNDERFLOW = 1e-30


@dataclass(frozen=True)
class Sketcher:
    center: NDArray[np.float64]
    scale: float  # brings usual rows to lengths near 1; keys are in its square
    directions: NDArray[np.float32] | None = None  # (columns, width), orthonormal

    @classmethod
    def suited_to(cls, rows: Any) -> "Sketcher":
        """Chosen on a sample. The choice affects speed alone."""
        random = np.random.default_rng(0)
        sample = rows[random.choice(len(rows), min(len(rows), _SAMPLED_ROWS), replace=False)]
        few = sample[:_ROWS_FOR_THE_CENTER].astype(np.float64)
        center = np.sort(few, axis=0)[len(few) // 2]  # medians, which an outlier does not drag from the other rows
        spread = np.median(np.abs(few - center).max(axis=1))
        whole = cls(center, 2.0 ** -max(math.frexp(spread)[1], -400))
        widths = [width for width in _WIDTHS if 3 * width <= rows.shape[1]]
        if not widths or len(rows) < 4 * _SAMPLED_ROWS:
            return whole
        probes, others = np.split(sample, [_PROBES])
        directions = _leading_directions(whole._centered(others)[0], widths[-1], random)
        choices = [whole, *(replace(whole, directions=directions[:, :width].copy()) for width in widths)]
        nearest = whole._least_keys(probes, others).min(axis=1, keepdims=True)

        def cost(choice: Sketcher) -> float:
            # The nearest in the sample is farther than a query's neighbours in all the rows, so this errs high.
            measured = np.mean(choice._least_keys(probes, others) <= nearest)
            return choice.width + measured * _COST_OF_MEASURING * rows.shape[1]

        return min(choices, key=cost)

    @property
    def width(self) -> int:
        return 2 + (len(self.center) if self.directions is None else self.directions.shape[1])

    def of_rows(self, rows: Any) -> NDArray[np.float32]:
        sketches, squares = self._sketch(rows)
        sketches[:, -1] = np.minimum(-squares / 2, _LARGEST_SQUARE)
        return sketches

    def of_queries(self, queries: Any) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        """The sketches, and the squared lengths that go with them in the bound."""
        sketches, squares = self._sketch(queries)
        sketches[:, -1] = 1
        return sketches, squares

    def _least_keys(self, queries: Any, rows: Any) -> NDArray[np.float64]:
        sketches, squares = self.of_queries(queries)
        return squares[:, None] - 2 * (sketches @ self.of_rows(rows).T)

    def _centered(self, rows: Any) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        centered, squares = np.empty(rows.shape, np.float32), np.empty(len(rows))
        _center(rows, self.center, self.scale, centered, squares)
        return centered, squares

    def _sketch(self, rows: Any) -> tuple[NDArray[np.float32], NDArray[np.float64]]:
        centered, squares = self._centered(rows)
        sketches = np.zeros((len(rows), self.width), np.float32)
        error = (rows.shape[1] + 8) * 2.0**-24  # of a float32 product, relative to its factors' lengths
        if self.directions is None:
            sketches[:, :-2] = centered
        else:
            error *= 1 + math.sqrt(self.width)  # of a projection, which is that many products
            sketches[:, :-2] = kept = centered @ self.directions
            left_out = squares * (1 + 4 * error) - np.einsum("ij,ij->i", kept, kept)
            sketches[:, -2] = np.sqrt(np.maximum(left_out, 0))
        return sketches, np.where(squares < 0, -np.inf, squares * (1 - 4 * error) - _UNDERFLOW)


def _leading_directions(sample: NDArray[np.float32], count: int, random: np.random.Generator) -> NDArray[np.float32]:
    """Roughly the principal ones, by a step of subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    lengths = np.linalg.norm(sample, axis=1, keepdims=True)
    sample = sample / np.maximum(lengths, np.float32(1e-10))  # so that no outlier takes over
    start = sample.T @ random.standard_normal((len(sample), count), np.float32)
    basis = np.linalg.qr((sample.T @ (sample @ start)).astype(np.float64))[0]
    within = (sample @ basis.astype(np.float32)).astype(np.float64)
    return (basis @ np.linalg.eigh(within.T @ within)[1][:, ::-1]).astype(np.float32)


@kernel
def _center(rows: FloatMatrix, center: Float64s, scale: float, centered: Float32Matrix, squares: Float64s) -> None:
    """A row too far out for float32 becomes zeros with a squared length of −1; nothing will rule it out."""
    whole = len(center) - len(center) % LANES
    for row in range(len(rows)):
        sums = simd.splat(0.0, LANES)
        for column in range(0, whole, LANES):
            cells = simd.convert(simd.load(rows[row], column, LANES), np.float64)
            cells = (cells - simd.load(center, column, LANES)) * scale
            simd.store(centered[row], column, simd.convert(cells, np.float32))
            sums += cells * cells
        square = simd.total(sums)
        for column in range(whole, len(center)):
            centered[row, column] = cell = (rows[row, column] - center[column]) * scale
            square += cell * cell
        squares[row] = square
        if square > _LARGEST_SQUARE:
            simd.clear(centered[row])
            squares[row] = -1.0
