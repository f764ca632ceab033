import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

EXEMPTIONS = {
    "check_sample_weight_equivalence_on_dense_data": "repeated rows fall into other folds than weighted ones",
    "check_sample_weight_equivalence_on_sparse_data": "likewise",
    "check_classifiers_one_label_sample_weights": "weights that leave one label are refused, as a constant target",
}


@pytest.mark.parametrize(("kind", "model"), [(ff.AutoClassifier, "logistic"), (ff.AutoRegressor, "ridge")])
def test_scikit_learns_checks(kind, model, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    results = check_estimator(kind(trials=1, folds=2, models=model), expected_failed_checks=EXEMPTIONS)
    assert len(results) > 40 and {result["status"] for result in results} == {"passed", "xfail"}


@pytest.mark.parametrize(("kind", "target"), [(ff.AutoClassifier, "churn"), (ff.AutoRegressor, "spend")])
def test_it_is_train_as_an_estimator(customers, kind, target, tmp_path):
    X, y = customers.select("age", "plan"), customers[target]
    estimator = kind(trials=3, folds=2).fit(X, y)
    expected = ff.train(X.with_columns(y), target, trials=3, folds=2, holdout=0).predict(X)
    ff.save(estimator, tmp_path / "m.ffm")
    for fitted in (estimator, ff.load(tmp_path / "m.ffm")):
        assert type(fitted) is kind and len(fitted.model_.leaderboard) == 4
        assert_array_equal(fitted.predict(X.select("plan", "age")), expected)
    assert cross_val_score(kind(trials=1, folds=2), X.to_pandas(), y.to_numpy(), cv=2).min() > 0.8


def test_groups_reach_the_folds():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 8)
    X, y = random.normal(size=(40, 2))[groups], random.normal(size=40)[groups]
    plain, grouped = (ff.AutoRegressor(trials=1, models="tree").fit(X, y, groups=given) for given in (None, groups))
    assert plain.model_.leaderboard[0]["score"] < 0.6 * y.std() < 0.9 * y.std() < grouped.model_.leaderboard[0]["score"]


def test_the_model_and_its_warnings_use_the_labels_of_y():
    X, y = np.arange(40.0)[:, None], np.repeat(["left", "stayed"], [3, 37])
    fitted = ff.AutoClassifier(trials=1, models="tree").fit(X, y)
    assert fitted.model_.positive == "left" and "class 'left' has too few rows" in " ".join(fitted.model_.warnings)
    assert_array_equal(fitted.model_.predict(X), fitted.predict(X))


@pytest.mark.parametrize(
    "labels", [["", "a"], ["10", "9"], ["1", "1.0"], ["NA", "b"], ["a", "a "], [0.0, 2.0], [3, -1], ["no", "Yes"]]
)
def test_labels_that_a_table_would_read_otherwise(labels):
    X, y = np.repeat([0.0, 1.0], 10)[:, None], np.repeat(labels, 10)
    assert_array_equal(ff.AutoClassifier(trials=1, folds=2, models="tree").fit(X, y).predict(X), y)


def test_a_sparse_matrix_is_as_its_dense_twin_up_to_a_limit():
    X = sparse.random(60, 4, 0.5, format="csr", random_state=0)
    y, estimator = X.toarray() @ [1, 2, 3, 4], ff.AutoRegressor(trials=1, folds=2, models="ridge")
    assert_array_equal(estimator.fit(X, y).predict(X), estimator.fit(X.toarray(), y).predict(X.toarray()))
    with pytest.raises(ff.InputError, match="keeps it sparse"):
        estimator.fit(sparse.csr_array((100_000, 50_000)), np.arange(100_000))
