import numpy as np
import pytest
from scipy.special import entr

from fivefold.engines.discretize import cut_points


def by_the_paper(x, y):
    def bits(labels):
        return entr(np.bincount(labels) / len(labels)).sum() / np.log(2)

    levels = np.unique(x)
    cuts = (levels[:-1] + levels[1:]) / 2
    if not len(cuts):
        return []
    gains = np.array([bits(y) - sum(side.mean() * bits(y[side]) for side in (x <= cut, x > cut)) for cut in cuts])
    cut = cuts[np.argmax(gains > gains.max() - 1e-12)]
    low = x <= cut
    whole, *halves = (len(set(labels)) * bits(labels) for labels in (y, y[low], y[~low]))
    if len(y) * gains.max() <= np.log2(len(y) - 1) + np.log2(3 ** len(set(y)) - 2) - whole + sum(halves) + 1e-9:
        return []
    return [*by_the_paper(x[low], y[low]), cut, *by_the_paper(x[~low], y[~low])]


def bands(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, 200).round(seed % 3 + 1)
    return x, (x + rng.normal(0, 0.3, 200)).astype(int) % 4


@pytest.mark.parametrize("seed", range(6))
def test_cuts_are_the_papers(seed):
    x, y = bands(seed)
    expected = by_the_paper(x, y)
    assert len(expected) > 1
    np.testing.assert_allclose(cut_points(x, y, None, 4), expected)


@pytest.mark.parametrize("seed", range(6))
def test_weights_are_repeats_and_nan_is_ignored(seed):
    x, y = bands(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(x))
    expected = cut_points(x[9:].repeat(weights[9:]), y[9:].repeat(weights[9:]), None, 4)
    x[:9] = np.nan
    np.testing.assert_array_equal(cut_points(x, y, weights.astype(float), 4), expected)


@pytest.mark.parametrize(("scale", "shift"), [(1, 1e9), (1e-200, 0), (1e307, 0)])
def test_bins_ignore_shift_and_scale(scale, shift):
    x, y = bands(0)
    moved = x * scale + shift
    np.testing.assert_array_equal(
        cut_points(moved, y, None, 4).searchsorted(moved), cut_points(x, y, None, 4).searchsorted(x)
    )


def test_a_column_of_no_use_alone_is_cut_at_its_median():
    assert cut_points(np.arange(100, dtype=np.float32), np.arange(100) % 2, None, 2).tolist() == [49.5]


@pytest.mark.parametrize("values", [[1.0, 1.0], [np.nan, np.nan], [np.nan, 2.0]])
def test_a_constant_has_no_cut(values):
    assert cut_points(np.array(values), np.arange(2), None, 2).shape == (0,)


@pytest.mark.parametrize("values", [[1.0, np.nextafter(1, 2)], [-np.inf, np.inf], [0.0, np.inf]])
def test_neighbours_and_infinities_are_parted(values):
    assert cut_points(np.array(values), np.arange(2), None, 2).searchsorted(values).tolist() == [0, 1]
