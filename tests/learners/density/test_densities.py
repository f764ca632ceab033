import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist

import fivefold as ff

SHAPES = {
    "gaussian": lambda r: np.exp(-r * r / 2),
    "exponential": lambda r: np.exp(-r),
    "tophat": lambda r: 1.0 * (r < 1),
    "linear": lambda r: (1 - r) * (r < 1),
    "cosine": lambda r: np.cos(np.pi * r / 2) * (r < 1),
    "epanechnikov": lambda r: (1 - r * r) * (r < 1),
    "biweight": lambda r: (1 - r * r) ** 2 * (r < 1),
    "triweight": lambda r: (1 - r * r) ** 3 * (r < 1),
}
every_kernel = pytest.mark.parametrize("kernel", SHAPES)


def mass_within(model, radii):
    """Of a density that is symmetric about 0, at each of some evenly spaced middles of shells."""
    d = model.n_features_in_
    logs = model.score_samples(np.pad(radii[:, None], ((0, 0), (0, d - 1))))
    surface = math.log(2) + d / 2 * math.log(math.pi) - math.lgamma(d / 2) + (d - 1) * np.log(radii)
    return np.cumsum(np.exp(logs + surface)) * (radii[1] - radii[0])


@every_kernel
@pytest.mark.parametrize("d", [1, 2, 3])
def test_it_integrates_to_one_over_a_grid(kernel, d):
    model = ff.KernelDensity(kernel=kernel, bandwidth=0.7).fit(np.random.default_rng(0).uniform(-0.2, 0.2, (5, d)))
    edges, step = np.linspace(
        *np.array([-1, 1]) * {"gaussian": 4, "exponential": 9}.get(kernel, 1), [20_001, 401, 91][d - 1], retstep=True
    )
    grid = np.stack(np.meshgrid(*[edges] * d), axis=-1).reshape(-1, d)
    assert np.exp(model.score_samples(grid)).sum() * step**d == pytest.approx(1, abs=1e-3)


@every_kernel
@pytest.mark.parametrize("d", [1, 2, 3, 4, 7, 40])
def test_it_integrates_to_one_along_a_radius_and_its_samples_follow_it(kernel, d):
    model, reach = (
        ff.KernelDensity(kernel=kernel, bandwidth=2).fit(np.zeros((1, d))),
        250 if SHAPES[kernel](1.0) > 1e-9 else 2,
    )
    radii = (np.arange(40_000) + 0.5) * reach / 40_000
    mass, drawn = mass_within(model, radii), model.sample(3000, random_state=d)
    assert mass[-1] == pytest.approx(1, abs=1e-5)
    assert stats.kstest(np.linalg.norm(drawn, axis=1), lambda r: np.interp(r, radii, mass)).pvalue > 1e-4
    assert np.abs(drawn.mean(axis=0) / drawn.std(axis=0)).max() < 0.08


@every_kernel
@pytest.mark.parametrize("d", [1, 3, 10])
def test_it_equals_the_sum_over_all_rows(kernel, d):
    random = np.random.default_rng(d)
    X, weights, queries, h = (
        random.normal(size=(700, d)),
        random.lognormal(0, 5, 700),
        2 * random.normal(size=(80, d)),
        d / 4,
    )
    unit = ff.KernelDensity(kernel=kernel, bandwidth=h).fit(np.zeros((1, d))).score_samples(np.zeros((1, d)))
    with np.errstate(divide="ignore"):
        expected = np.log(SHAPES[kernel](cdist(queries, X) / h) @ weights / weights.sum()) + unit
    model = ff.KernelDensity(kernel=kernel, bandwidth=h).fit(X, sample_weight=weights)
    assert_allclose(model.score_samples(queries), expected, atol=1e-10)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_the_far_tails_are_exact(kernel):
    X, queries = np.random.default_rng(0).normal(size=(500, 1)), np.array([[8.0], [50], [-1e3], [1e6], [1e100]])
    logs = (stats.norm if kernel == "gaussian" else stats.laplace).logpdf
    with np.errstate(all="ignore"):
        exact = logs(queries - X.T, scale=0.1) if kernel == "gaussian" else -np.abs(queries - X.T) / 0.1 - math.log(0.2)
    model = ff.KernelDensity(kernel=kernel, bandwidth=0.1).fit(X)
    assert_allclose(model.score_samples(queries), special.logsumexp(exact, axis=1) - math.log(500), rtol=1e-13)


@pytest.mark.parametrize("rule", ["scott", "silverman", "cv"])
@pytest.mark.parametrize("factor", [20, 1e-200])
def test_a_rule_follows_the_scale_of_the_data(rule, factor):
    X = np.random.default_rng(0).normal(size=(200, 2))
    small, large = (ff.KernelDensity(bandwidth=rule).fit(given).bandwidth_ for given in (X, factor * X))
    assert large / factor == pytest.approx(small, rel=1e-6)


@pytest.mark.parametrize("rule", ["scott", "silverman"])
def test_the_rules_are_scipys(rule):
    x, weights = np.random.default_rng(0).gamma(2, size=(2, 150))
    model = ff.KernelDensity(bandwidth=rule).fit(x[:, None], sample_weight=weights)
    assert_allclose(model.score_samples(x[:, None]), stats.gaussian_kde(x, rule, weights).logpdf(x))


@every_kernel
def test_a_rule_smooths_alike_with_every_kernel(kernel):
    X = np.random.default_rng(0).normal(size=(100, 1))
    h, gaussian = (ff.KernelDensity(bandwidth="scott", kernel=one).fit(X).bandwidth_ for one in (kernel, "gaussian"))
    moments = [integrate.quad(lambda r, p=p: SHAPES[kernel](r) * r**p, 0, 60, points=[1])[0] for p in (0, 2)]
    assert h * math.sqrt(moments[1] / moments[0]) == pytest.approx(gaussian)


def test_cross_validation_finds_the_best_left_out_likelihood_and_bears_duplicates():
    random = np.random.default_rng(0)
    X = (random.normal(size=300) * 0.3 + 8 * random.integers(0, 3, 300))[:, None]
    tried, squares = np.geomspace(0.02, 3, 300), cdist(X, X, "sqeuclidean") + np.diag(np.full(300, np.inf))
    best = max(tried, key=lambda h: special.logsumexp(-squares / (2 * h * h), axis=1).mean() - math.log(h))
    for given in (X, X.repeat(3, axis=0)):
        assert ff.KernelDensity(bandwidth="cv").fit(given).bandwidth_ == pytest.approx(best, rel=0.02)


@pytest.mark.parametrize("rule", ["scott", "fd", "sturges", "sqrt"])
def test_a_histograms_rules_are_numpys(rule):
    x = np.random.default_rng(0).gamma(2, size=333)
    heights, edges = np.histogram(x, rule, density=True)
    model = ff.HistogramDensity(width=rule).fit(x[:, None])
    assert_allclose(model.bin_edges_[0], edges)
    assert_allclose(np.exp(model.score_samples((edges[1:, None] + edges[:-1, None]) / 2)), heights)


def test_a_histogram_of_several_columns_with_weights():
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(400, 3)), random.integers(0, 3, 400)
    model = ff.HistogramDensity(width=[0.5, 1, 2], origin=0.25).fit(X, sample_weight=weights)
    heights, edges = np.histogramdd(X, model.bin_edges_, weights=weights, density=True)
    middles = np.stack(np.meshgrid(*[(own[1:] + own[:-1]) / 2 for own in edges], indexing="ij"), axis=-1)
    assert_allclose(np.exp(model.score_samples(middles.reshape(-1, 3))), heights.ravel())
    assert np.isfinite(model.score_samples(model.sample(500, random_state=0))).all()
    assert model.score_samples([[1e300, 0, 0]]) == -np.inf


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_value_on_an_edge_is_in_the_bin_to_its_right(dtype):
    X = (np.arange(-50, 200) / 10).astype(dtype)[:, None]
    assert_allclose(ff.HistogramDensity(width=0.1, origin=0).fit(X).score_samples(X), math.log(1 / 25))


def test_fine_bins_take_no_memory():
    model = ff.HistogramDensity(width=1e-6).fit([[0.0, 0], [1e6, 1e6]])
    assert_array_equal(np.isfinite(model.score_samples([[0, 0], [1, 1]])), [True, False])
    with pytest.raises(ff.InputError, match="too narrow"):
        ff.HistogramDensity(width=1e-20).fit([[0.0], [1]])


def test_one_very_heavy_row_leaves_a_rule_on_the_scale_of_the_data():
    X, weights = np.linspace(0, 1, 50)[:, None], np.append(1e20, np.ones(49))
    assert 0.1 < ff.KernelDensity(bandwidth="scott").fit(X, sample_weight=weights).bandwidth_ < 1


@pytest.mark.parametrize("x", [np.append(np.linspace(0, 1, 399), 1e6), np.append(np.zeros(399), 1)])
def test_an_outlier_leaves_the_default_rule_twice_the_root_of_the_rows_in_bins(x):
    assert_allclose(ff.HistogramDensity().fit(x[:, None]).width_, x.max() / 40)


@every_kernel
def test_a_row_whose_square_overflows_has_no_density(kernel):
    model = ff.KernelDensity(kernel=kernel).fit(np.random.default_rng(0).normal(size=(600, 2)))
    assert_array_equal(model.score_samples([[1e200, 0], [-1.7e308, 1.7e308]]), -np.inf)
