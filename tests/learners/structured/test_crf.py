from itertools import pairwise, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import fivefold as ff
from fivefold.learners.structured.crf.features import encoded
from fivefold.learners.structured.crf.likelihood import Likelihood


def problem(seed):
    random = np.random.default_rng(seed)
    X = [[{"w": "abc"[random.integers(3)], "x": random.normal()} for _ in range(n)] for n in (0, 1, 2, 5, 4, 0, 3, 4)]
    return X, [random.choice(["N", "V", "的"], len(sentence)).tolist() for sentence in X]


@pytest.mark.parametrize("seed", range(5))
def test_inference_equals_brute_force(seed):
    X, y = problem(seed)
    model = ff.CRF(c2=0.05).fit(X, y)
    states, moves, tags = model.state_features_, model.transition_features_, model.classes_.tolist()

    def score(sentence, path):
        pairs = zip(sentence, path, strict=True)
        own = sum(states.get((f"w:{one['w']}", tag), 0) + one["x"] * states[("x", tag)] for one, tag in pairs)
        return own + sum(map(moves.get, pairwise([None, *path, None]))) if path else 0

    new = problem(seed + 100)[0]
    for sentence, best, chances, log_z in zip(
        new, model.predict(new), model.predict_proba(new), model.log_partition(new), strict=True
    ):
        paths = list(product(tags, repeat=len(sentence)))
        scores = np.array([score(sentence, path) for path in paths])
        assert log_z == pytest.approx(logsumexp(scores)) and best == list(paths[scores.argmax()])
        exact = [
            [np.exp(scores - log_z)[[path[at] == tag for path in paths]].sum() for tag in tags]
            for at in range(len(sentence))
        ]
        assert_allclose(chances, np.reshape(exact, chances.shape), atol=1e-12)
    loss = (
        sum(model.log_partition(X))
        - sum(map(score, X, y))
        + 0.05 * np.square([*states.values(), *moves.values()]).sum()
    )
    assert model.loss_curve_[-1] == pytest.approx(loss)


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_matches_finite_differences(seed):
    (X, y), numbers = problem(seed), {}
    data = encoded(X, lambda names: [numbers.setdefault(name, len(numbers)) for name in names])
    loss = Likelihood(data, np.unique(np.concatenate(y), return_inverse=True)[1], 3, 0.3, 1)
    point = np.random.default_rng(seed).normal(size=len(loss.scales))
    slopes = [(loss(point + step)[0] - loss(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(point))]
    assert_allclose(loss(point)[1], slopes, atol=1e-6)


def test_a_long_sentence_and_large_values_stay_finite():
    X, y = [[{"x": 1e4 * (-1) ** at} for at in range(5000)]], [["a", "b"] * 2500]
    model = ff.CRF().fit(X, y)
    assert model.predict(X) == y
    assert_allclose(model.predict_proba(X)[0].sum(axis=1), 1)


def test_unseen_words_go_by_their_parts_in_both_languages():
    X = [["they", f"{stem}ed", f"{stem}ly"] for stem in ("calm", "slow", "warm")] + [
        [f"{one}市", "很", "大"] for one in ("北京", "上海")
    ]
    model = ff.CRF().fit(X, [["N", "V", "R"]] * 3 + [["LOC", "R", "A"]] * 2)
    assert model.predict([["we", "jumped", "quickly"], [], ["武汉市", "很", "美"]]) == [
        ["N", "V", "R"],
        [],
        ["LOC", "R", "A"],
    ]
    assert model.predict([]) == [] and model.predict_marginals([[]]) == [[]]


def test_threads_change_nothing(shared_data):
    sentences = ff.read_conllu(shared_data / "special" / "zh_gsdsimp-dev.conllu.gz")
    X, y = [one.tokens for one in sentences], [one.tags for one in sentences]
    one, two = (ff.CRF(n_jobs=n, tol=0.1).fit(X[:400], y[:400]) for n in (1, 2))
    assert one.loss_curve_ == two.loss_curve_ and one.score(X[400:], y[400:]) > 0.78


@pytest.mark.parametrize(
    ("X", "y", "words"),
    [
        (["a b"], [["x", "y"]], r"X\[0\] must be a list"),
        ([["a", "b"]], [["x"]], "2 tokens"),
        ([["a", {"b": 1}]], [["x", "y"]], "mixes"),
        ([[{"a": np.nan}]], [["x"]], "'a' has the value nan"),
        ([["a"]], [[None]], "none missing"),
        ([[]], [[]], "0 different tags"),
    ],
)
def test_bad_input_is_named(X, y, words):
    with pytest.raises(ff.InputError, match=words):
        ff.CRF().fit(X, y)
