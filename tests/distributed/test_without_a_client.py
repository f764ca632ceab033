"""No Dask client is open here, as none is for the command."""

import os

import dask.array as da
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fivefold as ff

X = np.random.default_rng(0).normal(size=(900, 2))


def test_shards_are_fitted_on_threads():
    model = ff.GradientBoostingRegressor(n_estimators=3).fit(da.from_array(X, (300, 2)), X[:, 0])
    assert_allclose(
        model.predict(X), ff.GradientBoostingRegressor(n_estimators=3).fit(X, X[:, 0]).predict(X), atol=1e-5
    )


def test_a_local_cluster_runs_trials_and_leaves_this_process_its_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    there, here = (ff.train("iris", trials=3, folds=2, models="tree", cluster=one) for one in ("local", None))
    assert [trial["score"] for trial in there.leaderboard] == [trial["score"] for trial in here.leaderboard]
    assert "OMP_NUM_THREADS" not in os.environ


@pytest.mark.parametrize("cluster", [None, "local"])
def test_parts_are_learnt_and_warned_of(cluster, tmp_path):
    for number, rows in enumerate(np.split(X, 3)):
        pl.DataFrame({"a": rows[:, 0], "same": 1, "y": rows[:, 0] > 0}).write_csv(tmp_path / f"{number}.csv")
    with pytest.warns(ff.FivefoldWarning, match="'same'"):
        model = ff.train(tmp_path, "y", trials=1, folds=2, cluster=cluster)
    assert model.test["accuracy"]["value"] > 0.95
