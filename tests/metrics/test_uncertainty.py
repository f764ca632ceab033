from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics as peer

import fivefold as ff
from fivefold import metrics
from fivefold.metrics import confidence_interval, paired_comparison
from fivefold.metrics._figure import estimator_of


def scored(random, n, share=0.3):
    y = random.random(n) < share
    return y, random.normal(size=n) + 1.3 * y


def decided(random, n):
    y, scores = scored(random, n)
    return y, scores > 0.8


def probable(random, n):
    y, scores = scored(random, n)
    return y, expit(1.3 * scores - 1.7)


def several(random, n):
    p = softmax(random.integers(0, 4, (n, 3)) + np.array([1.0, 0, 0]), axis=1)
    return (random.random((n, 1)) > p.cumsum(axis=1)[:, :-1]).sum(axis=1), p


def several_decided(random, n):
    y, p = several(random, n)
    return y, p.argmax(axis=1)


def measured(random, n, noise="normal"):
    signal = random.normal(size=n)
    return signal + getattr(random, noise)(size=n), signal


CLOSED_FORMS = [
    ("accuracy_score", decided, {}),
    ("roc_auc_score", scored, {}),
    ("root_mean_squared_error", measured, {}),
    ("root_mean_squared_error", partial(measured, noise="laplace"), {}),
    ("roc_auc_score", partial(scored, share=0.1), {}),
    ("roc_auc_score", several, {}),
    ("average_precision_score", scored, {}),
    ("log_loss", probable, {}),
    ("brier_score_loss", several, {}),
    ("precision_score", decided, {}),
    ("false_positive_rate", decided, {}),
    ("f1_score", decided, {}),
    ("fbeta_score", decided, {"beta": 2}),
    *(("f1_score", several_decided, {"average": average}) for average in ("macro", "micro", "weighted")),
    ("false_positive_rate", several_decided, {"average": "macro"}),
    ("balanced_accuracy_score", several_decided, {}),
    ("matthews_corrcoef", several_decided, {}),
    ("mean_cost", decided, {"fn": 5}),
    ("mean_absolute_error", measured, {}),
    ("r2_score", measured, {}),
]


def coverage(name, draw, options, n, repeats, weighted=False, **how):
    random, function = np.random.default_rng(0), getattr(metrics, name)
    truth = function(*draw(random, 1_000_000 if n > 1000 else 200_000), **options)
    weights = [random.uniform(0.2, 2, n) if weighted else None for _ in range(repeats)]
    ends = [confidence_interval(function, *draw(random, n), sample_weight=w, **options, **how) for w in weights]
    return np.mean([low <= truth <= high for low, high in ends])


@pytest.mark.parametrize(("name", "draw", "options"), CLOSED_FORMS[:5])
@pytest.mark.parametrize("n", [200, 5000])
def test_the_main_intervals_cover_the_truth_95_times_in_100(name, draw, options, n):
    assert 0.92 <= coverage(name, draw, options, n, 1000) <= 0.98


@pytest.mark.parametrize(("name", "draw", "options"), CLOSED_FORMS)
def test_every_closed_form_covers_the_truth_with_weights(name, draw, options):
    assert 0.92 <= coverage(name, draw, options, 200, 600, weighted=True) <= 0.98


def test_the_bootstrap_covers_the_truth_at_the_level_asked():
    assert 0.73 <= coverage("break_even_point", scored, {}, 200, 150, n_resamples=100, level=0.8) <= 0.9


@pytest.mark.parametrize(("name", "draw", "options"), CLOSED_FORMS)
def test_a_rows_influence_is_the_slope_of_the_figure_in_its_log_weight(name, draw, options):
    random, function = np.random.default_rng(1), partial(getattr(metrics, name), **options)
    arguments, weights = (
        [part.round(1) if part.ndim == 1 and part.dtype == float else part for part in draw(random, 40)],
        random.random(40) + 1,
    )
    nudged = [function(*arguments, sample_weight=weights * (1 + 1e-7 * unit)) for unit in np.eye(40)]
    figure = estimator_of(function.func)(*arguments, sample_weight=weights, **options)
    assert_allclose(figure.influence_on_value(), (np.array(nudged) - figure.value) / 1e-7, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("hits", [0, 3, 20])
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_a_share_has_wilsons_interval(hits, level):
    expected = stats.binomtest(hits, 20).proportion_ci(level, method="wilson")
    assert confidence_interval(metrics.accuracy_score, [1] * 20, np.arange(20) < hits, level=level) == approx(expected)


def test_a_perfect_score_on_few_rows_is_not_certain():
    y = [0, 0, 0, 1, 1]
    for name in (
        "roc_auc_score",
        "average_precision_score",
        "balanced_accuracy_score",
        "matthews_corrcoef",
        "f1_score",
    ):
        low, high = confidence_interval(getattr(metrics, name), y, y)
        assert low < 0.7 and high == 1
    assert confidence_interval(metrics.mean_cost, y, y, fn=10)[1] > 1


def test_any_function_is_bootstrapped_with_a_seed_and_agrees_with_the_closed_form():
    y, scores = scored(np.random.default_rng(0), 400)
    ends = confidence_interval(lambda y, scores: metrics.roc_auc_score(y, scores), y, scores, n_resamples=500)
    assert ends == confidence_interval(metrics.roc_auc_score, y, scores, n_resamples=500, method="bootstrap")
    assert ends == approx(confidence_interval(metrics.roc_auc_score, y, scores), abs=0.012)
    assert ends != confidence_interval(metrics.roc_auc_score, y, scores, method="bootstrap", random_state=1)
    low, high = confidence_interval(peer.accuracy_score, y, scores > 0, n_resamples=50, sample_weight=scores**2)
    assert low < peer.accuracy_score(y, scores > 0, sample_weight=scores**2) < high
    low, high = confidence_interval(metrics.entropy, y, n_resamples=50)
    assert low < metrics.entropy(y) < high


def test_a_partial_keeps_its_closed_form():
    y, f = measured(np.random.default_rng(0), 50)
    expected = confidence_interval(metrics.huber_loss, y, f, delta=0.2)
    assert confidence_interval(partial(metrics.huber_loss, delta=0.2), y, f, random_state=5) == expected


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize(("name", "draw", "options"), CLOSED_FORMS[:3])
def test_copies_of_a_row_in_one_group_add_no_certainty(name, draw, options, method):
    y, scores = draw(np.random.default_rng(0), 150)
    interval = partial(confidence_interval, getattr(metrics, name), method=method, n_resamples=200)
    copies = np.tile(np.arange(150), 5)
    assert interval(y[copies], scores[copies], groups=copies) == approx(interval(y, scores), abs=0.004)


@pytest.mark.parametrize(
    ("function", "y", "scores", "reason"),
    [(metrics.roc_auc_score, [1, 1], [1, 2], "one class"), (metrics.mean_absolute_error, [1], [2], "only one row")],
)
def test_an_undefined_interval_says_why(function, y, scores, reason):
    with pytest.warns(metrics.UndefinedMetricWarning, match=reason):
        assert np.isnan(confidence_interval(function, y, scores)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "auc"}, "metric must be a function"),
        ({"scores": [1]}, "scores has 1 rows"),
        ({"level": 95}, "level must be a number above 0 and below 1"),
        ({"groups": [1]}, "groups has 1 rows"),
        ({"metric": metrics.roc_curve}, "metric must give one number"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ff.InputError, match=message):
        confidence_interval(**{"metric": metrics.roc_auc_score, "y": [0, 1], "scores": [1, 2]} | options)


def test_a_paired_comparison_of_mean_losses_is_the_paired_t_test():
    y, a = measured(random := np.random.default_rng(0), 60)
    b = a + random.normal(scale=0.3, size=60)
    expected = stats.ttest_rel(np.abs(a - y), np.abs(b - y))
    result = paired_comparison(metrics.mean_absolute_error, y, a, b)
    assert result[1:] == approx((*expected.confidence_interval(), expected.pvalue))
    assert paired_comparison(metrics.mean_absolute_error, y, a, b, method="bootstrap")[:3] == approx(
        result[:3], abs=0.01
    )
    assert paired_comparison(metrics.mean_absolute_error, y, a, a) == (0, 0, 0, 1)


@pytest.mark.parametrize(("name", "decide"), [("roc_auc_score", lambda s: s), ("accuracy_score", lambda s: s > 0.8)])
def test_equal_models_seldom_seem_to_differ_and_a_better_one_is_found(name, decide):
    random, compare = np.random.default_rng(0), partial(paired_comparison, getattr(metrics, name))

    def trial(n, noise):
        y, scores = scored(random, n)
        return compare(y, *(decide(scores + random.normal(scale=scale, size=n)) for scale in (0.4, noise)))

    equal = [trial(200, 0.4) for _ in range(600)]
    assert 0.02 <= np.mean([result.p_value < 0.05 for result in equal]) <= 0.08
    assert all((result.low <= 0 <= result.high) == (result.p_value >= 0.05) for result in equal)
    assert trial(5000, 1.0).low > 0


def test_one_mistake_does_not_stretch_an_interval_over_most_of_the_range():
    y = np.arange(114) < 43
    predicted = y & (np.arange(114) > 0)
    assert 0.75 < confidence_interval(metrics.balanced_accuracy_score, y, predicted)[0] < 0.94
    assert 0.6 < confidence_interval(metrics.matthews_corrcoef, y, predicted)[0] < 0.9
