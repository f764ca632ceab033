import numpy as np
import pytest
from scipy import stats

from fivefold.core.kernel import kernel
from fivefold.core.random import below, draw, uniform
from fivefold.core.spans import Float64s, Int64s


@kernel
def fill(seed: int, first: int, bits: Int64s, shares: Float64s, dice: Int64s) -> None:
    for at in range(len(bits)):
        bits[at], shares[at], dice[at] = draw(seed, first + at), uniform(seed, first + at), below(seed, first + at, 6)


def stream(seed, length=20_000, first=0):
    arrays = np.empty(length, np.int64), np.empty(length), np.empty(length, np.int64)
    fill(seed, first, *arrays)
    return arrays


def splitmix64(state):
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


@pytest.mark.parametrize("seed", [0, 1, -1, 2**63 - 1])
def test_a_position_gives_that_draw_of_the_sequential_generator(seed):
    generator = splitmix64(seed)
    expected = [next(generator) for _ in range(20)]
    assert stream(seed, 15, first=5)[0].view(np.uint64).tolist() == expected[5:]


def test_draws_are_uniform():
    _, shares, dice = stream(0, first=-100)
    assert 0 <= shares.min() < shares.max() < 1 and stats.kstest(shares, "uniform").pvalue > 1e-3
    assert len(np.bincount(dice)) == 6 and stats.chisquare(np.bincount(dice)).pvalue > 1e-3


def test_neighbouring_seeds_and_positions_are_unrelated():
    streams = [stream(0)[1], stream(1)[1], stream(2**32)[1], stream(0, first=1)[1]]
    assert np.abs(np.corrcoef(streams) - np.eye(4)).max() < 0.03
