import numpy as np
import pytest
from numpy.testing import assert_allclose

import fivefold as ff
from fivefold.search.ensemble import greedy_weights
from fivefold.search.objective import Objective

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

SQUARED = Objective("squared error", np.zeros(20_000), np.ones(20_000))


def test_independent_errors_are_weighed_by_their_precision():
    errors = np.random.default_rng(0).normal(size=(3, 20_000)) * np.array([[1], [3**0.5], [50]])
    assert_allclose(greedy_weights(errors, SQUARED, np.zeros(3), 1), [0.75, 0.25, 0], atol=0.02)


def test_members_stay_within_their_bytes_unless_none_does():
    errors = np.random.default_rng(0).normal(size=(3, 20_000)) * np.array([[1], [1.1], [1.2]])
    assert (greedy_weights(errors, SQUARED, np.array([6, 6, 3]), 10) > 0).tolist() == [True, False, True]
    assert greedy_weights(errors, SQUARED, np.array([30, 20, 30]), 10).tolist() == [0, 1, 0]


@pytest.mark.parametrize("seed", range(20))
def test_an_ensemble_is_never_worse_than_its_best_trial(seed):
    random = np.random.default_rng(seed)
    objective = Objective("log loss", np.zeros(50, int), random.random(50))
    chances = random.uniform(0.01, 1, (6, 50)) ** random.uniform(0.2, 3, (6, 1))
    weights = greedy_weights(chances, objective, np.zeros(6), 1)
    assert weights.sum() == pytest.approx(1) and objective.loss(weights @ chances) <= objective.loss(chances).min()


def halves(n_rows, seed):
    """A plane that suits a linear model, and steps that suit trees."""
    X = np.random.default_rng(seed).normal(size=(n_rows, 13))
    y = X[:, 3:].sum(axis=1) + 3 * np.sign(X[:, 0]) * (X[:, 1] > -1) * (abs(X[:, 0]) < 1) + X[:, 2]
    return {f"x{j}": X[:, j] for j in range(13) if j != 2} | {"y": y}


def test_two_schools_together_beat_either_on_new_rows():
    table, new = halves(600, 0), halves(5000, 1)
    together, *alone = (
        ff.train(table, "y", trials=len(models), models=models)
        for models in (["linear", "extra-trees"], ["linear"], ["extra-trees"])
    )
    assert together.ensemble["members"] == 2 and alone[0].ensemble is None
    assert sum(row["weight"] for row in together.leaderboard) == pytest.approx(1)
    assert together.ensemble["score"] < together.leaderboard[0]["score"]
    assert all(together.evaluate(new)["rmse"]["value"] < one.evaluate(new)["rmse"]["value"] for one in alone)


def test_a_poor_trial_is_dropped_after_its_first_folds():
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 1500))
    plane = {"a": a, "b": b, "c": c, "y": a + b + c + noise / 10}
    rows = ff.train(plane, "y", trials=3, models="ridge,tree").leaderboard
    poor = next(row for row in rows if row["name"] == "tree")
    assert poor["dropped"] and poor["folds"] < rows[0]["folds"] and poor["score"] > rows[0]["score"]


def test_a_small_table_gets_repeated_folds():
    assert [
        ff.train(halves(n_rows, 0), "y", trials=1, models="ridge").leaderboard[0]["folds"] for n_rows in (200, 3000)
    ] == [15, 5]


def test_a_price_is_learnt_by_its_log_and_predicted_by_its_mean():
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 4000))
    model = ff.train({"a": x[0], "y": np.exp(0.7 * x[0] + 0.4 * x[1])}, "y", trials=25, models="linear,ridge")
    best = model.leaderboard[0]
    assert best["transform"] in ("log", "sqrt")
    assert_allclose(model.predict({"a": [-1.0, 0.0, 1.0]}), np.exp(np.array([-0.7, 0, 0.7]) + 0.08), rtol=0.05)
