import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import ensemble, neighbors, svm

import fivefold as ff

RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(400, 3)) + 1, 2 * RANDOM.normal(size=(100, 3))


@pytest.mark.parametrize(("name", "published"), [("breastw", 0.99), ("mammography", 0.86)])
def test_isolation_forests_reach_the_published_auc(shared_data, name, published):
    table = ff.read_table(shared_data / f"special/anomaly-{name}.csv.gz", keep_rows=True)
    rows, truth = table.drop("anomaly"), table["anomaly"]
    aucs = [
        ff.metrics.roc_auc_score(truth, -ff.IsolationForest(random_state=seed).fit(rows).score_samples(rows))
        for seed in range(5)
    ]
    assert np.mean(aucs) == pytest.approx(published, abs=0.01) and aucs == pytest.approx([published] * 5, abs=0.02)


def test_many_trees_score_as_scikit_learns_do():
    ours, theirs = (module.IsolationForest(n_estimators=600, random_state=0).fit(X) for module in (ff, ensemble))
    assert_allclose(ours.score_samples(NEW), theirs.score_samples(NEW), atol=0.025)


def test_depths_by_hand():
    """Of 0, 1 and 10, the first cut sets 10 apart nine times in ten, and 1 never. c(3) is 1.207."""
    scores = ff.IsolationForest(n_estimators=3000, random_state=0).fit([[0], [1], [10]]).score_samples([[0], [1], [10]])
    assert_allclose(-np.log2(-scores) * 1.2074, [1.9, 2, 1.1], atol=0.02)


@pytest.mark.parametrize("kind", [ff.IsolationForest, ff.LocalOutlierFactor])
def test_contamination_is_the_share_flagged(kind):
    assert (kind(contamination=0.05).fit_predict(X) == -1).sum() == 20


def test_a_forest_finds_rare_and_new_categories_and_rare_gaps():
    table = pl.DataFrame({"city": ["北京", "上海"] * 99 + ["拉萨", "北京"], "size": [1.0, 2.0] * 99 + [1.0, None]})
    model = ff.IsolationForest(random_state=0).fit(table)
    assert set(np.argsort(scores := model.score_samples(table))[:2]) == {198, 199}
    with pytest.warns(ff.FivefoldWarning, match="not seen"):
        assert model.score_samples({"city": ["Paris"], "size": [1.0]}) < scores[0]


def test_a_forest_takes_infinity_sparse_rows_and_a_warm_start():
    assert (
        ff.IsolationForest(random_state=0).fit(wild := np.vstack([X[:99], [np.inf] * 3])).score_samples(wild).argmin()
        == 99
    )
    expected = ff.IsolationForest(n_estimators=20, random_state=0).fit(X).score_samples(NEW)
    warm = ff.IsolationForest(n_estimators=5, warm_start=True, random_state=0).fit(sparse.csr_array(X))
    assert_array_equal(warm.set_params(n_estimators=20).fit(X).score_samples(sparse.csc_array(NEW)), expected)


def test_a_forests_weight_is_repeating_the_row_in_distribution():
    counts = np.where(X[:, 0] > 1, 6, RANDOM.integers(0, 2, 400))
    forest = ff.IsolationForest(n_estimators=500, max_samples=64, random_state=0)
    counted, repeated = (
        forest.fit(X, sample_weight=counts).score_samples(NEW),
        forest.fit(X.repeat(counts, 0)).score_samples(NEW),
    )
    assert_allclose(counted, repeated, atol=0.03)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_outlier_factors_equal_scikit_learns(metric):
    ours, theirs = (module.LocalOutlierFactor(7, metric=metric, novelty=True).fit(X) for module in (ff, neighbors))
    assert_allclose(ours.negative_outlier_factor_, theirs.negative_outlier_factor_)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-8)
    assert not hasattr(ours, "fit_predict") and not hasattr(ff.LocalOutlierFactor(), "predict")


@pytest.mark.parametrize("jitter", [0, 1e-12])
@pytest.mark.parametrize("copies", [30, 2000])
@pytest.mark.parametrize("scale", [1, 1e-15])
def test_an_ordinary_point_beside_duplicates_has_an_ordinary_factor(copies, jitter, scale):
    pile = 1 + jitter * np.random.default_rng(0).normal(size=(copies, 3))
    factors = -ff.LocalOutlierFactor().fit(np.vstack([[[30.0] * 3], X, pile]) * scale).negative_outlier_factor_
    assert factors.argmax() == 0 and factors[1:].max() < 3 and factors[401:] == pytest.approx(1, abs=0.3)


def test_a_lone_point_beside_only_duplicates_is_finite():
    assert np.isfinite(ff.LocalOutlierFactor().fit([[0.0]] * 30 + [[1.0]]).negative_outlier_factor_).all()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("nu", [0.05, 0.5])
def test_the_one_class_svm_equals_libsvm(kernel, nu):
    weights, rows = np.linspace(0.5, 2, 400), X + 3
    ours, theirs = (
        module.OneClassSVM(kernel=kernel, nu=nu, gamma=0.2, tol=1e-8).fit(rows, sample_weight=weights)
        for module in (ff, svm)
    )
    assert_allclose(ours.score_samples(NEW + 3), theirs.score_samples(NEW + 3), rtol=1e-4, atol=1e-4)
    assert_allclose(ours.offset_, theirs.offset_, rtol=1e-4)


@pytest.mark.parametrize("nu", [0.02, 0.3, 1.0])
def test_nu_bounds_the_outliers_and_the_support_vectors(nu):
    rows = np.random.default_rng(1).normal(size=(1500, 4))
    model = ff.OneClassSVM(nu=nu).fit(rows)
    assert np.mean(model.decision_function(rows) < -1e-3) <= nu <= len(model.support_) / 1500
    assert model.dual_coef_.sum() == pytest.approx(1500 * nu)


@pytest.mark.parametrize("spread", [1e-3, 1e-6])
def test_a_tight_cluster_is_no_pile_of_duplicates(spread):
    rows = np.vstack([[[20 * spread] * 3], X * spread, NEW + 10])
    ours, theirs = (module.LocalOutlierFactor().fit(rows).negative_outlier_factor_ for module in (ff, neighbors))
    assert_allclose(ours, theirs, rtol=1e-3)  # they add 1e-10 to each reach


@pytest.mark.parametrize("width", [1, 2])
def test_a_far_row_stands_out_among_few_values(width):
    rows = np.vstack([[[15] * width], np.random.default_rng(0).integers(1, 5, (1000, width))])
    factors = -ff.LocalOutlierFactor().fit(rows).negative_outlier_factor_
    assert factors[0] > 10 and factors[1:] == pytest.approx(1)


@pytest.mark.parametrize("most", [1, 3])
def test_contamination_is_a_share_of_the_weight(most):
    weights = np.append(1 + np.arange(400) % most, np.zeros(100))
    model = ff.IsolationForest(contamination=0.1, random_state=0).fit(np.vstack([X, NEW + 50]), sample_weight=weights)
    assert np.average(model.predict(X) == -1, weights=weights[:400]) == pytest.approx(0.1, abs=0.005)
