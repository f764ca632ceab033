"""The engine against the same network written in float64 NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, logsumexp, xlogy

from fivefold.engines.neural.backpropagation import Descent, Examples
from fivefold.engines.neural.forward import forward, scores_of
from fivefold.engines.neural.network import ACTIVATIONS, new_batch, new_network, random_weights, units_of, unpacked
from fivefold.engines.neural.objectives import LOGISTIC, POISSON, SOFTMAX, SQUARED
from fivefold.engines.neural.updates import ADAM, AVERAGE, MOMENTUM, NESTEROV, WEIGHTS, Rule
from fivefold.engines.optimize import lbfgs

FUNCTIONS = {
    "identity": lambda z: z,
    "logistic": expit,
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * expit(z),
}
ROW_LOSSES = {
    SQUARED: lambda s, y: 0.5 * ((s - y) ** 2).sum(axis=1),
    POISSON: lambda s, y: (xlogy(y, y) - y * s - y + np.exp(s)).sum(axis=1),
    LOGISTIC: lambda s, y: (np.logaddexp(0, s) - y * s).sum(axis=1),
    SOFTMAX: lambda s, y: logsumexp(s, axis=1) - s[np.arange(len(s)), y[:, 0].astype(int)],
}


def problem(sizes, activation, loss, n_rows):
    random = np.random.default_rng(0)
    network = new_network(sizes, activation)
    X = random.standard_normal((n_rows, sizes[0]), np.float32)
    shape, end = ((n_rows, 1), sizes[-1]) if loss == SOFTMAX else ((n_rows, sizes[-1]), 2 if loss == LOGISTIC else 4)
    examples = Examples(X, random.integers(0, end, shape).astype(np.float32), random.uniform(0.5, 2, n_rows), loss)
    return network, random_weights(network, random), examples


def plain_scores(network, weights, X):
    *hidden, last = unpacked(network, weights.astype(float))
    for layer in hidden:
        X = FUNCTIONS[ACTIVATIONS[network.activation]](X @ layer[:-1] + layer[-1])
    return X @ last[:-1] + last[-1]


def plain_objective(network, weights, examples, l2):
    losses = ROW_LOSSES[examples.loss](plain_scores(network, weights, examples.X), examples.targets.astype(float))
    penalty = sum((layer[:-1] ** 2).sum() for layer in unpacked(network, weights.astype(float)))
    return (losses * examples.weights).mean() + 0.5 * l2 * penalty


def places_of(network, weights):
    """Where each layer's weights are, among the padding."""
    return unpacked(network, np.arange(len(weights)))


def finite_differences(objective, weights, places, step):
    def moved(place, by):
        point = weights.astype(float)
        point[place] += by
        return objective(point)

    return np.array([(moved(place, step) - moved(place, -step)) / (2 * step) for place in places])


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("loss", "n_scores"), [(SQUARED, 3), (POISSON, 2), (LOGISTIC, 1), (SOFTMAX, 4)])
def test_every_slope_matches_finite_differences(activation, loss, n_scores):
    network, weights, examples = problem([4, 7, 5, n_scores], activation, loss, 23)
    value, gradient = Descent(network, weights, 10, 1).gradient(examples, weights, 0.3)
    places = np.concatenate([layer.ravel() for layer in places_of(network, weights)])
    expected = finite_differences(lambda point: plain_objective(network, point, examples, 0.3), weights, places, 1e-6)
    assert value == pytest.approx(plain_objective(network, weights, examples, 0.3), rel=1e-5)
    assert_allclose(gradient[places], expected, rtol=1e-4, atol=2e-6)
    assert not np.delete(gradient, places).any()


@pytest.mark.parametrize(
    "sizes", [[3, 2], [1, 1, 1], [16, 16, 17], [47, 64, 48, 9], [300, 100, 33], [20, 290, 145, 80, 8]], ids=str
)
@pytest.mark.parametrize("batch_size", [1, 7, 301])
def test_sizes_that_do_not_fill_vectors_or_tiles(sizes, batch_size):
    network, weights, examples = problem(sizes, "tanh", SQUARED, 310)
    assert_allclose(scores_of(network, weights, examples.X, 1), plain_scores(network, weights, examples.X), atol=1e-5)
    _, gradient = Descent(network, weights, batch_size, 2).gradient(examples, weights, 0.1)
    random = np.random.default_rng(1)
    places = [
        place
        for layer in places_of(network, weights)
        for place in (layer[0, 0], layer[-1, -1], *random.choice(layer.ravel(), 3))
    ]
    expected = finite_differences(lambda point: plain_objective(network, point, examples, 0.1), weights, places, 1e-5)
    assert_allclose(gradient[places], expected, rtol=1e-3, atol=2e-5)


def test_slopes_under_dropout_match_finite_differences():
    network, weights, examples = problem([4, 7, 5, 2], "tanh", SQUARED, 23)
    descent = Descent(network, weights, 10, 1)
    value, gradient = descent.gradient(examples, weights, 0.0, 0.4)
    places = np.concatenate([layer.ravel() for layer in places_of(network, weights)])
    expected = finite_differences(lambda point: descent.gradient(examples, point, 0.0, 0.4)[0], weights, places, 3e-3)
    assert_allclose(gradient[places], expected, atol=1e-3)
    assert value != pytest.approx(descent.gradient(examples, weights, 0.0)[0], rel=1e-3)


def test_dropout_silences_its_share_independently_and_keeps_the_mean():
    network, weights, examples = problem([3, 40, 1], "identity", SQUARED, 4000)
    batch = new_batch(network, 4000)
    units_of(network, batch, 0)[:] = examples.X

    def hidden(dropout, seed):
        forward(network, weights, batch, 0, 4000, dropout, seed)
        return units_of(network, batch, 1).copy()

    whole, thinned, again = hidden(0.0, 0), hidden(0.25, 1), hidden(0.25, 2)
    assert_allclose((thinned == 0).mean(axis=0), 0.25, atol=0.03)
    assert_allclose(thinned[thinned != 0], whole[thinned != 0] / 0.75, rtol=1e-6)
    assert np.abs(np.corrcoef(np.hstack([thinned, again]).T == 0) - np.eye(80)).max() < 0.08


@pytest.mark.parametrize("method", [MOMENTUM, NESTEROV, ADAM])
def test_steps_follow_their_formulas(method):
    network, weights, examples = problem([4, 6, 2], "tanh", SQUARED, 20)
    rate, mu, beta, l2, decay = 0.02, 0.8, 0.95, 0.1, 0.5
    descent, judge = Descent(network, weights, 20, 1), Descent(network, weights, 20, 1)
    is_decayed = np.isin(np.arange(len(weights)), np.concatenate([a[:-1].ravel() for a in places_of(network, weights)]))
    w, m, v = weights.astype(float), 0.0, 0.0
    for t in range(1, 9):
        g = judge.gradient(examples, w, l2)[1]
        w = w * (1 - rate * decay * is_decayed)
        if method == ADAM:
            m, v = mu * m + (1 - mu) * g, beta * v + (1 - beta) * g**2
            w -= rate * m / (1 - mu**t) / (np.sqrt(v / (1 - beta**t)) + 1e-8)
        else:
            m = mu * m - rate * g
            w += mu * m - rate * g if method == NESTEROV else m
        descent.epoch(examples, np.arange(20), Rule(method, rate, mu, beta, 1e-8, l2, decay), 0)
    assert_allclose(descent.memory[WEIGHTS], w, atol=1e-5)
    assert_array_equal(descent.memory[AVERAGE], descent.memory[WEIGHTS])


def test_the_average_follows_the_weights():
    network, weights, examples = problem([4, 6, 2], "tanh", SQUARED, 20)
    descent, mean = Descent(network, weights, 20, 1), weights.astype(float)
    for step in range(1, 70):
        descent.epoch(examples, np.arange(20), Rule(MOMENTUM, 0.05, horizon=5.0), 0)
        mean += (descent.memory[WEIGHTS] - mean) / np.clip(step / 10, 1, 5)
    assert_allclose(descent.memory[AVERAGE], mean, atol=1e-5)


@pytest.mark.parametrize("n_threads", [2, 3])
def test_a_team_changes_no_bit(n_threads):
    network, weights, examples = problem([70, 150, 90, 5], "relu", SOFTMAX, 603)
    rule = Rule(ADAM, 0.01, 0.9, 0.99, 1e-8, 0.01, 0.1, 0.2, 4.0)
    alone, team = Descent(network, weights, 100, 1), Descent(network, weights, 100, n_threads)
    assert team._n_threads == n_threads
    assert alone.epoch(examples, np.arange(603), rule, 5) == team.epoch(examples, np.arange(603), rule, 5)
    assert_array_equal(alone.memory, team.memory)


def test_lbfgs_finds_the_foot_of_rosenbrocks_valley():
    from scipy.optimize import rosen, rosen_der

    minimum = lbfgs.minimize(lambda x: (rosen(x), rosen_der(x)), np.full(6, -0.5), 1e-8, 500, 5000)
    assert minimum.converged and np.all(np.diff(minimum.values) < 0)
    assert_allclose(minimum.point, 1, atol=1e-6)
