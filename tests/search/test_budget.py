"""The search against a clock that only the learners advance, so that nothing depends on the machine."""

import dataclasses

import numpy as np
import pytest

import fivefold as ff
from fivefold.base import catalog
from fivefold.core import deadline

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadline, "now", lambda: now[0])
    return now


@pytest.fixture
def offer(monkeypatch):
    """Replace the catalog by ridges, each of which first calls its function with the rows that it is given."""
    entry, ridge = next((learner, learner.load()) for learner in catalog.learners() if learner.name == "ridge")

    def offer(**before_fit):
        def load(learner):
            class Costly(ridge):
                def fit(self, X, y, sample_weight=None):
                    before_fit[learner.name](X)
                    return super().fit(X, y, sample_weight)

            return Costly

        monkeypatch.setattr(catalog, "learners", lambda: [dataclasses.replace(entry, name=name) for name in before_fit])
        monkeypatch.setattr(catalog.Learner, "load", load)

    return offer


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
