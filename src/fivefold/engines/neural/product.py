"""The matrix product of all three passes: forward, backward, and the gradient of the weights.

Each cell is summed in order in one lane. So, unlike with BLAS, it does not depend on the other rows, on how the work
is shared between threads, or on the width of the processor's vectors. It is cut into blocks that fit the caches.
"""

from typing import Any

import numpy as np

from fivefold.core.kernel import inline, subkernel
from fivefold.core.simd import HAS_AVX512, load, splat, store
from fivefold.core.spans import Float32s, on_stack
from fivefold.engines.neural.lanes import LANES, fused

TILE_ROWS = 6

_WIDE = 4 * LANES if HAS_AVX512 else LANES  # as many columns as the registers hold
_STRIP_CELLS = 4096  # of the right matrix: half of the first-level cache
_STRIP_DEPTH = _STRIP_CELLS // _WIDE
_BLOCK_ROWS = 32 * TILE_ROWS  # of the left, which stay in the second-level cache


def _panel_of(lanes: int) -> Any:
    """The code for `lanes` columns of the product. It keeps six rows of sums in registers."""

    @inline
    def panel(left: Any, right: Any, out: Any, strides: Any, n_rows: int, depth: int, adds: bool) -> None:
        down, across, right_step, out_step = strides
        strip = on_stack(_STRIP_CELLS, np.float32)  # in place, rows a power of two apart would evict each other
        for k in range(depth):
            store(strip, k * lanes, load(right, k * right_step, lanes))
        last = n_rows - 1
        for a in range(0, n_rows, TILE_ROWS):
            # Past the end, the last row is computed again.
            b, c, d, e, f = min(a + 1, last), min(a + 2, last), min(a + 3, last), min(a + 4, last), min(a + 5, last)
            sum_a = sum_b = sum_c = sum_d = sum_e = sum_f = splat(np.float32(0), lanes)
            if adds:
                sum_a, sum_b = load(out, a * out_step, lanes), load(out, b * out_step, lanes)
                sum_c, sum_d = load(out, c * out_step, lanes), load(out, d * out_step, lanes)
                sum_e, sum_f = load(out, e * out_step, lanes), load(out, f * out_step, lanes)
            for k in range(depth):
                terms, at = load(strip, k * lanes, lanes), k * across
                sum_a = fused(left[a * down + at], terms, sum_a)
                sum_b = fused(left[b * down + at], terms, sum_b)
                sum_c = fused(left[c * down + at], terms, sum_c)
                sum_d = fused(left[d * down + at], terms, sum_d)
                sum_e = fused(left[e * down + at], terms, sum_e)
                sum_f = fused(left[f * down + at], terms, sum_f)
            store(out, a * out_step, sum_a)
            store(out, b * out_step, sum_b)
            store(out, c * out_step, sum_c)
            store(out, d * out_step, sum_d)
            store(out, e * out_step, sum_e)
            store(out, f * out_step, sum_f)

    return panel


_narrow_panel = _panel_of(LANES)
_wide_panel = _panel_of(_WIDE) if HAS_AVX512 else _narrow_panel


@subkernel
def multiply(
    left: Float32s,
    down: int,
    across: int,
    right: Float32s,
    right_step: int,
    out: Float32s,
    out_step: int,
    n_rows: int,
    depth: int,
    width: int,
) -> None:
    """out[i out_step + j] = Σₖ left[i down + k across] right[k right_step + j], for i < n_rows, k < depth, j < width.

    `width` is a multiple of LANES. Swapping `down` and `across` transposes the left matrix.
    """
    strides, wide = (down, across, right_step, out_step), width - width % _WIDE
    n_strips = (depth + _STRIP_DEPTH - 1) // _STRIP_DEPTH
    for i in range(0, n_rows, _BLOCK_ROWS):
        rows, sums = min(_BLOCK_ROWS, n_rows - i), out[i * out_step :]
        for strip in range(n_strips):
            k, stop = depth * strip // n_strips, depth * (strip + 1) // n_strips
            factors, terms = left[i * down + k * across :], right[k * right_step :]
            for j in range(0, wide, _WIDE):
                _wide_panel(factors, terms[j:], sums[j:], strides, rows, stop - k, k > 0)
            for j in range(wide, width, LANES):
                _narrow_panel(factors, terms[j:], sums[j:], strides, rows, stop - k, k > 0)
