"""The SIMD helpers against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_array_max_ulp

from fivefold.core import simd
from fivefold.core.kernel import kernel
from fivefold.core.simd import load, load_rest, store, view
from fivefold.core.spans import Bytes, Float64Matrix, Float64s, Int32s, Int64Matrix, Int64s, aligned_zeros


@kernel
def exp_in_place(x: Float64s) -> None:
    for at in range(0, len(x), 8):
        store(x, at, simd.exp(load(x, at, 8)))


@kernel
def log_in_place(x: Float64s) -> None:
    for at in range(0, len(x), 4):
        store(x, at, simd.log(load(x, at, 4)))


def applied(function, x):
    padded = np.append(x, np.ones(-len(x) % 8))
    function(padded)
    return padded[: len(x)]


def test_exp():
    random = np.random.default_rng(0)
    x = np.concatenate([random.uniform(-708, 708, 10**5), random.normal(size=10**5), [0, 1e-300, -708, 708]])
    assert_array_max_ulp(applied(exp_in_place, x), np.exp(x), 2)
    assert_array_equal(
        applied(exp_in_place, [-np.inf, -1e9, 0, 1e9, np.inf]), applied(exp_in_place, [-708, -708, 0, 708, 708])
    )


def test_log():
    random, limits = np.random.default_rng(0), np.finfo(float)
    near_one = 1 + random.normal(size=10**5) * 10.0 ** random.uniform(-16, -1, 10**5)
    x = np.concatenate(
        [
            np.exp(random.uniform(-700, 700, 10**5)),
            random.uniform(0.5, 2, 10**5),
            near_one,
            [1, limits.tiny, limits.max],
        ]
    )
    assert_array_max_ulp(applied(log_in_place, x), np.log(x), 3)


@kernel
def first_eight(x: Float64s, result: Float64s) -> None:
    store(result, 0, load_rest(x, 0, 8))


@pytest.mark.parametrize("length", range(10))
def test_lanes_past_the_end_are_zero(length):
    result = np.empty(8)
    first_eight(np.ones(20)[:length], result)
    assert_array_equal(result, np.arange(8) < length)


@kernel
def choose(items: Int32s, mask: int, result: Int32s) -> tuple[int, int, int]:
    eight = load(items, 0, 8)
    return simd.store_chosen(result, 1, eight, mask), simd.smallest(eight), simd.largest(eight)


def test_every_choice_of_lanes():
    random = np.random.default_rng(0)
    for mask in range(256):
        items, result = random.integers(-99, 99, 8, np.int32), np.zeros(9, np.int32)
        end, smallest, largest = choose(items, mask, result)
        assert result[:end].tolist() == [0, *items[mask >> np.arange(8) & 1 == 1]]
        assert (smallest, largest) == (items.min(), items.max())


@kernel
def on_floats(x: Float64s, y: Float64s, results: Float64Matrix, masks: Int64s) -> None:
    a, b = load(x, 0, 8), load(y, 0, 8)
    store(results[0], 0, (a + b) * 3 - 1.0 / b)
    store(results[1], 0, simd.where(a < b, a, 7.0))
    even, odd = simd.transpose_pairs(a, b)
    store(results[2], 0, even)
    store(results[3], 0, odd)
    store(results[4], 0, simd.interleave(load(x, 0, 4), load(y, 0, 4)))
    store(results[5], 0, simd.convert(simd.convert(a, np.float32), np.float64))
    store(results[6], 0, simd.to_float64(simd.round_to_int64(b)))
    store(results[7], 0, simd.splat(simd.total(b) + simd.lane(a, 2) + simd.total(load_rest(y, 6, 8)), 8))
    masks[0], masks[1], masks[2] = simd.bitmask(a < b), simd.bitmask(a <= b), simd.bitmask(a > b)
    masks[3], masks[4], masks[5] = simd.bitmask(a >= b), simd.bitmask(a == b), simd.bitmask(a != b)


def test_float_lanes():
    a, b = np.array([np.nan, -np.inf, 0.25, 0.1, 2.5, -7, 1e30, 3]), np.array([1, 2, 0.25, -0.5, 2.5, -3.5, 2.0**40, 4])
    results, masks = np.empty((8, 8)), np.empty(6, np.int64)
    on_floats(a, b, results, masks)
    both = np.c_[a, b]
    expected = [(a + b) * 3 - 1 / b, np.where(a < b, a, 7), both[::2].ravel(), both[1::2].ravel(), both[:4].ravel()]
    assert_array_equal(
        results, [*expected, a.astype(np.float32), np.round(b), np.full(8, b.sum() + a[2] + b[6:].sum())]
    )
    assert_array_equal(masks, np.array([a < b, a <= b, a > b, a >= b, a == b, a != b]) @ 2 ** np.arange(8))


@kernel
def on_integers(x: Int64s, small: Bytes, results: Int64Matrix) -> None:
    a, unsigned = load(x, 0, 8), load(small, 0, 8)
    store(results[0], 0, a >> 3)
    store(results[1], 0, view(view(a, np.uint64) >> 3, np.int64))
    store(results[2], 0, max(a << 1, 5) & 12 | 1)
    store(results[3], 0, simd.convert(min(unsigned + 100, 200), np.int64))
    store(results[4], 0, simd.convert(view(unsigned, np.int8), np.int64))
    for at in range(8):
        results[5, at], results[6, at], results[7, at] = (
            simd.count_ones(x[at]),
            simd.lowest_one(x[at]),
            simd.bit_length(x[at]),
        )


def test_integer_lanes_keep_their_sign():
    a, small = (
        np.array([0, 1, -1, 96, -96, 2**62, -(2**63), 12345]),
        np.array([0, 1, 99, 127, 128, 155, 156, 255], np.uint8),
    )
    results, bits = np.empty((8, 8), np.int64), a.view(np.uint64)
    on_integers(a, small, results)
    expected = [
        a >> 3,
        (bits >> 3).view(np.int64),
        np.maximum(a << 1, 5) & 12 | 1,
        np.minimum(small + 100, 200),
        small.view(np.int8),
    ]
    assert_array_equal(results[:5], expected)
    assert_array_equal(
        results[5:], [np.bitwise_count(bits), np.bitwise_count(~bits & (bits - 1)), [int(b).bit_length() for b in bits]]
    )


@kernel
def shift_up(values: Int64s) -> None:
    simd.copy(values[: len(values) - 2], values[2:])
    simd.clear(values[:2])


def test_copy_may_overlap():
    values = np.arange(1, 100)
    shift_up(values)
    assert values.tolist() == [0, 0, *range(1, 98)]


def test_aligned_zeros_start_on_a_cache_line():
    for array in [aligned_zeros((length, 3), np.float32) for length in range(1, 20)]:
        assert array.ctypes.data % 64 == 0 and array.flags.c_contiguous and not array.any()


@kernel
def polynomials_of(x: Float64s, out: Float64Matrix) -> None:
    lanes = load(x, 0, 8)
    store(out[0], 0, simd.polynomial(lanes, (3.0,)))
    store(out[1], 0, simd.polynomial(lanes, (3.0, -1.0)))
    store(out[2], 0, simd.polynomial(lanes, (3.0, -1.0, 4.0)))
    store(out[3], 0, simd.polynomial(lanes, (3.0, -1.0, 4.0, 2.0, -5.0, 9.0)))
    store(out[4], 0, simd.polynomial(lanes, (3.0, -1.0, 4.0, 2.0, -5.0, 9.0, 7.0, 6.0, -8.0)))


def test_polynomials_of_odd_and_even_lengths():
    polynomials_of(x := np.arange(-3.0, 5), out := np.empty((5, 8)))
    coefficients = [3, -1, 4, 2, -5, 9, 7, 6, -8]
    assert_array_equal(out, [np.polynomial.polynomial.polyval(x, coefficients[:n]) for n in (1, 2, 3, 6, 9)])
