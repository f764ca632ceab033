"""The search against a clock that only the learners advance, so that nothing depends on the machine."""

import dataclasses

import numpy as np
import pytest

import fivefold as ff
from fivefold.base import catalog
from fivefold.base.estimator import _accepted_inputs
from fivefold.core import deadline
from fivefold.learners.linear.predictor import LinearPredictor

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadline, "now", lambda: now[0])
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # trials side by side would advance each other's clock
    return now


@pytest.fixture
def offer(monkeypatch):
    """Replace the catalog by ridges, each of which first calls its function with the rows that it is given.

    What that returns is added to the target, to make the learner worse. `fields` changes entries, by name.
    """
    entry, ridge = next((learner, learner.load()) for learner in catalog.learners() if learner.name == "ridge")

    def offer(fields=None, **before_fit):
        def load(learner):
            offer.loaded.add(learner.name)

            class Costly(ridge):
                def fit(self, X, y, sample_weight=None):
                    handicap = before_fit[learner.name](X) or 0
                    return super().fit(X, y + handicap, sample_weight)

            return Costly

        entries = [dataclasses.replace(entry, name=name, **(fields or {}).get(name, {})) for name in before_fit]
        offer.loaded = set()
        monkeypatch.setattr(catalog, "learners", lambda: entries)
        monkeypatch.setattr(catalog.Learner, "load", load)

    yield offer
    _accepted_inputs.cache_clear()  # or later tests would go by this catalog


def table(n_rows):
    x = np.random.default_rng(0).normal(size=(2, n_rows))
    return {"x": x[0], "y": x[0] + x[1]}


@pytest.mark.parametrize("seconds_for_all_rows", [0.3, 2, 10, 25, 60, 1000])
def test_the_search_ends_on_time_with_a_usable_model(clock, offer, seconds_for_all_rows):
    def spend(X):
        clock[0] += min(seconds_for_all_rows * len(X) / 5000, max(deadline.remaining(), 0))

    offer(one=spend, other=spend)
    model = ff.train(table(5000), "y", time=60)
    assert 25 < clock[0] <= 60
    assert model.test["r2"]["value"] > 0.4 and not any(row["error"] for row in model.leaderboard)


def test_a_learner_that_cannot_stop_is_given_fewer_rows(clock, offer):
    sizes = []

    def spend(X):
        sizes.append(len(X))
        clock[0] += len(X) / 7000

    offer(slow=spend)
    rows = table(20_000)
    model = ff.train(rows | {f"c{j}": np.roll(rows["x"], j + 1) for j in range(499)}, "y", time=3)
    assert clock[0] <= 3 * 1.1 + 2 and sizes[0] < sizes[-1] < 20_000
    assert any(f"only {sizes[-1]:,} of the 20,000 rows" in warning for warning in model.warnings)


def test_a_slow_loser_leaves_the_time_to_the_leader(clock, offer):
    def spend(seconds, handicap):
        def before_fit(X):
            clock[0] += seconds
            return handicap

        return before_fit

    offer(leader=spend(0.5, 0), loser=spend(6, 1))
    names = [row["name"] for row in ff.train(table(2000), "y", time=60, folds=2).leaderboard]
    assert names.count("loser") == 1 and names.count("leader") > 35 and clock[0] <= 60


@pytest.fixture
def on_predict(monkeypatch):
    """Have a function told how many rows each ridge predicts."""
    predict = LinearPredictor.predict
    return lambda told: monkeypatch.setattr(
        LinearPredictor, "predict", lambda self, X, n_threads=1: (told(len(X)), predict(self, X, n_threads))[1]
    )


def test_a_trial_that_is_slow_to_predict_is_dropped_for_good(clock, offer, on_predict):
    fits = []

    def spend(n_rows):
        clock[0] += n_rows / (100 if fits[-1] == "slow" else 100_000)

    offer({"slow": {"quadratic": True}}, quick=lambda X: fits.append("quick"), slow=lambda X: fits.append("slow"))
    on_predict(spend)
    model = ff.train(table(20_000), "y", time=50, folds=2, trials=4)
    assert fits.count("slow") == 1 and clock[0] <= 50 * 1.1 + 2
    assert {row["name"] for row in model.leaderboard} == {"quick", "baseline"}


@pytest.mark.parametrize("seconds_to_fit_all", [1, 20, 40])
@pytest.mark.parametrize("separate_test", [False, True])
def test_a_quadratic_learner_finishes_its_fits_and_its_test(
    clock, offer, on_predict, seconds_to_fit_all, separate_test
):
    sizes = []

    def fit(X):
        sizes.append(len(X))
        clock[0] += seconds_to_fit_all * (len(X) / 5000) ** 2

    def predict(n_rows):
        clock[0] += seconds_to_fit_all * n_rows * sizes[-1] / 5000**2 / 2

    offer({"kernel": {"quadratic": True}}, kernel=fit)
    on_predict(predict)
    ff.train(table(5000), "y", time=120, trials=12, test=table(4000) if separate_test else None)
    assert clock[0] <= 120 * 1.05 and sizes[-1] > sizes[0]


def test_a_learner_is_imported_only_for_its_turn_and_within_its_limits(offer):
    limits = {"narrow": {"most_columns": 1}, "short": {"most_rows": 99}, "late": {"rank": 999}}
    offer(limits, **dict.fromkeys(("narrow", "short", "any", "late"), lambda X: None))
    rows = table(100) | {"z": table(100)["x"][::-1]}
    ff.train(rows, "y", trials=2)
    assert offer.loaded == {"any"}
    assert ff.train(rows, "y", trials=1, models="narrow").leaderboard[0]["name"] == "narrow"


def test_a_search_that_stops_improving_ends_early(clock, offer):
    offer(quick=lambda X: None)
    assert 100 < len(ff.train(table(50), "y", time=60, folds=2).leaderboard) < 1000


def test_a_failure_is_a_row_of_the_leaderboard(offer):
    def fail(X):
        raise MemoryError("no\nroom")

    offer(broken=fail, sound=lambda X: None)
    rows = ff.train(table(100), "y", trials=2).leaderboard
    assert [(row["name"], row["error"]) for row in rows] == [
        ("sound", None),
        ("baseline", None),
        ("broken", "MemoryError: no room"),
    ]
    with pytest.raises(ff.InputError, match="no learner could fit this table; broken said: MemoryError"):
        ff.train(table(100), "y", models="broken")


def test_more_folds_than_rows_leave_one_row_out():
    model = ff.train({"x": [1.5, 2, 4, 3, 7, 9], "y": [1.5, 2, 3, 4, 5, 6]}, "y", grid={"ridge": {}}, folds=10**20)
    assert model.leaderboard[0]["folds"] == 5


def test_folds_that_would_fill_the_memory_are_refused():
    x = np.random.default_rng(0).normal(size=(2, 50_000))
    with pytest.raises(ff.InputError, match="40,000 rows leave room for at most 12,500 folds"):
        ff.train({"x": x[0], "y": x[1]}, "y", trials=1, folds=40_000)
