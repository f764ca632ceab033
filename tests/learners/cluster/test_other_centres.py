import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import cdist

import fivefold as ff


def test_k_medians_ends_at_medians_and_nearest_rows():
    X = np.random.default_rng(0).standard_cauchy((501, 3)).clip(-50, 50)
    model = ff.KMedians(4, tol=0, random_state=0).fit(X)
    distances = cdist(X, model.cluster_centers_, "cityblock")
    assert_allclose(model.cluster_centers_, [np.median(X[model.labels_ == j], axis=0) for j in range(4)])
    assert_allclose(model.transform(X), distances)
    assert model.inertia_ == pytest.approx(distances.min(axis=1).sum()) and (np.diff(model.loss_curve_) <= 1e-9).all()


def test_k_modes_ends_at_modes_and_counts_mismatches():
    X = np.random.default_rng(0).integers(0, 4, (400, 6))
    model = ff.KModes(5, random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_, [stats.mode(X[model.labels_ == j]).mode for j in range(5)])
    assert_allclose(model.transform(X), 6 * cdist(X, model.cluster_centers_, "hamming"))
    assert (np.diff(model.loss_curve_) <= 0).all()


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_prototypes_are_in_the_tables_own_values(library):
    sizes = [1.0, 2.0, 3.0, 11.0, 12.0, 13.0, None]
    table = library.DataFrame({"城市": ["北京", "北京", "上海", None, None, "北京", None], "size": sizes})
    model = ff.KPrototypes(2, gamma=2, init=[["北京", 0], [None, 9]]).fit(table)
    assert model.cluster_centers_.tolist() == [["北京", 2.0], [None, 10.75]]  # the missing size stands at the mean, 7
    assert model.inertia_ == pytest.approx(2 + 2 + np.square(np.array([11, 12, 13, 7]) - 10.75).sum() + 2)
    with pytest.warns(ff.FivefoldWarning, match="not seen"):
        assert model.predict(library.DataFrame({"size": [2.0, 12.0], "城市": ["广州", "北京 "]})).tolist() == [0, 1]


def test_gamma_moves_between_k_means_and_k_modes():
    random = np.random.default_rng(0)
    side, colour = random.integers(0, 2, (2, 200))
    X = np.column_stack([4 * side + random.normal(0, 0.3, 200), colour])
    for gamma, truth in ((0.0, side), (100.0, colour)):
        labels = ff.KPrototypes(2, gamma=gamma, categorical_features=[1], random_state=0).fit_predict(X)
        assert ff.metrics.adjusted_rand_score(truth, labels) == 1
    assert ff.KPrototypes(2, categorical_features=[1]).fit(X).gamma_ == pytest.approx(X[:, 0].var())


def test_modes_are_the_same_when_too_many_to_count_densely(monkeypatch):
    X = np.random.default_rng(0).integers(0, 9, (300, 4))
    expected = ff.KModes(5, random_state=0).fit(X).cluster_centers_
    monkeypatch.setattr("fivefold.learners.cluster.k_prototypes._MOST_COUNTED_CELLS", 0)
    assert_array_equal(ff.KModes(5, random_state=0).fit(X).cluster_centers_, expected)


def test_constant_numbers_leave_gamma_at_one():
    X = np.column_stack([np.full(200, 0.1), np.arange(200) % 2])
    assert ff.KPrototypes(2, categorical_features=[1], random_state=0).fit(X).gamma_ == 1
