import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import naive_bayes
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff

RANDOM = np.random.default_rng(0)
Y = RANDOM.integers(11, size=600)
NUMBERS = RANDOM.normal(Y[:, None] % np.arange(2, 15), 1 + Y[:, None] / 5)
COUNTS = RANDOM.poisson(0.3 + Y[:, None] % np.arange(2, 15) / 4)
WEIGHTS = RANDOM.uniform(0.1, 3, 600)
PRIORS = np.arange(1, 12) / 66


@pytest.mark.parametrize(
    ("name", "settings", "X"),
    [
        ("GaussianNB", {"var_smoothing": 0}, NUMBERS),
        ("GaussianNB", {"var_smoothing": 0, "priors": PRIORS}, NUMBERS),
        ("CategoricalNB", {}, COUNTS),
        ("CategoricalNB", {"alpha": 0.2, "min_categories": 20, "fit_prior": False}, COUNTS),
        ("MultinomialNB", {}, COUNTS),
        ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 13), "class_prior": PRIORS}, sparse.csr_array(COUNTS)),
        ("BernoulliNB", {"alpha": 0.5, "binarize": 1}, sparse.csr_array(COUNTS)),
        ("BernoulliNB", {"binarize": None}, COUNTS > 0),
    ],
)
def test_scikit_learn_agrees_at_once_and_in_batches(name, settings, X):
    theirs = getattr(naive_bayes, name)(**settings).fit(X, Y, WEIGHTS)
    batched = getattr(ff, name)(**settings)
    for rows in (slice(0, 3), slice(3, 200), slice(200, 600)):
        batched.partial_fit(X[rows], Y[rows], np.arange(11), WEIGHTS[rows])
    for ours in (getattr(ff, name)(**settings).fit(X, Y, WEIGHTS), batched):
        for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
            assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-9)
        for attribute in (attribute for attribute in vars(theirs) if attribute.endswith("_")):
            own, other = getattr(ours, attribute), getattr(theirs, attribute)
            assert_allclose(*((np.hstack(own), np.hstack(other)) if isinstance(own, list) else (own, other)), atol=1e-9)


@pytest.mark.parametrize("name", ["GaussianNB", "BernoulliNB", "NaiveBayes", "TANClassifier"])
def test_breast_cancer(name):
    model = make_pipeline(StandardScaler(), getattr(ff, name)())
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True)).mean() > 0.90


@pytest.mark.parametrize("name", ["CategoricalNB", "NaiveBayes", "TANClassifier"])
def test_an_unseen_category_is_as_if_its_column_were_absent(name):
    table = pl.DataFrame({"天气": ["晴", "雨", "晴", "雨", "晴"], "size": ["s", "s", "l", "l", "s"]})
    y = [0, 1, 0, 1, 1]
    with pytest.warns(ff.FivefoldWarning, match="雪"):
        chances = getattr(ff, name)().fit(table, y).predict_proba({"天气": "雪", "size": "s"})
    assert_allclose(chances, [np.array([2 / 5 * 2 / 4, 3 / 5 * 3 / 5]) / 0.56])


@pytest.mark.parametrize("code", [2, 10**6, -1])
def test_an_unseen_code_gives_the_priors(code):
    assert_allclose(ff.CategoricalNB().fit([[0], [1], [1]], [0, 1, 1]).predict_proba([[code]]), [[1 / 3, 2 / 3]])


@pytest.mark.parametrize("name", ["GaussianNB", "NaiveBayes", "TANClassifier"])
def test_a_huge_noise_column_leaves_the_accuracy(name):
    X, y = load_breast_cancer(return_X_y=True)
    noise = np.random.default_rng(0).normal(size=(len(X), 1))
    plain, small, huge = (
        cross_val_score(getattr(ff, name)(), table, y).mean()
        for table in (X, np.hstack([X, noise]), np.hstack([X, 1e7 * noise]))
    )
    assert huge == small == pytest.approx(plain, abs=0.01)


@pytest.mark.parametrize("name", ["GaussianNB", "NaiveBayes", "TANClassifier"])
@pytest.mark.parametrize("value", [0, 0.1, 1.7e9 + 0.3, np.nan])
def test_constant_columns_give_the_priors(name, value):
    model = getattr(ff, name)().fit(np.full((1000, 3), value), np.arange(1000) < 300)
    assert_allclose(model.predict_proba([[value] * 3, [5, -5, 1e20]]), [[0.7, 0.3]] * 2)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_mixed_table_follows_the_formula(library):
    table = library.DataFrame({"age": [1, 3, None, 4, 6, 8], "colour": ["r", "r", "b", None, "b", "b"]})
    model = ff.NaiveBayes(missing="ignore", var_smoothing=0).fit(table, [0, 0, 0, 1, 1, 1])
    age, red = stats.norm.pdf(3.5, [2, 6], [1, (8 / 3) ** 0.5]), np.array([3 / 5, 1 / 4])
    rows = library.DataFrame({"age": [3.5, None, 3.5, None], "colour": ["r", "r", None, None]})
    assert_allclose(np.exp(model.predict_joint_log_proba(rows)), np.array([age * red, red, age, [1, 1]]) / 2)
    assert [line.split() for line in str(model).splitlines()[2:]] == [
        ["age", "2", "±", "1", "6", "±", "1.63"],
        ["colour"],
        ["b", "0.400", "0.750"],
        ["r", "0.600", "0.250"],
    ]


@pytest.mark.parametrize("name", ["NaiveBayes", "CategoricalNB", "TANClassifier"])
def test_being_missing_is_evidence_unless_ignored(name):
    rows = np.arange(400)
    X, y = np.where((rows < 200) & (rows % 10 > 1), np.nan, rows % 2)[:, None], rows < 200
    assert getattr(ff, name)().fit(X, y).predict_proba([[np.nan]])[0, 1] > 0.98
    assert_allclose(getattr(ff, name)(missing="ignore").fit(X, y).predict_proba([[np.nan]]), 0.5)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_a_missing_event_is_neither_present_nor_absent(container):
    model = ff.BernoulliNB().fit(container([[1, 1], [np.nan, 0], [0, 1], [0, 1]]), [0, 0, 1, 1])
    assert_allclose(np.exp(model.feature_log_prob_), [[2 / 3, 1 / 2], [1 / 4, 3 / 4]])
    assert_allclose(model.predict_proba(container([[np.nan, 1]])), [[0.4, 0.6]])


@pytest.mark.parametrize("name", ["NaiveBayes", "CategoricalNB"])
def test_a_later_batch_may_bring_new_categories(name, tmp_path):
    table, y = pl.DataFrame({"a": ["m", "z", "a", "m", None, "b"]}), np.array([0, 1, 0, 1, 1, 0])
    ff.save(getattr(ff, name)().partial_fit(table[:2], y[:2], [0, 1]), tmp_path / "m.ffm")
    batched = ff.load(tmp_path / "m.ffm").partial_fit(table[2:], y[2:])
    assert_allclose(batched.predict_proba(table), getattr(ff, name)().fit(table, y).predict_proba(table))


@pytest.mark.parametrize("name", ["CategoricalNB", "MultinomialNB", "BernoulliNB"])
@pytest.mark.filterwarnings("error")
def test_no_smoothing_gives_no_nan(name):
    model = getattr(ff, name)(alpha=0).fit([[1, 0], [0, 1]], [0, 1])
    assert_allclose(model.predict_proba([[1, 0], [0, 1], [1, 1]]), [[1, 0], [0, 1], [0.5, 0.5]], atol=1e-12)


@pytest.mark.parametrize(
    ("model", "X", "message"),
    [
        (ff.MultinomialNB(), [[0, 1], [1, -1]], "column 'x1' cannot be a count"),
        (ff.CategoricalNB(), [[0, 1], [1, -1]], "column 'x1' is not made of codes"),
        (ff.CategoricalNB(), [[0], [1e12]], "list it in categorical_features"),
        (ff.BernoulliNB(binarize=None), [[0], [2]], "outside 0 to 1"),
        (ff.GaussianNB(priors=[0.5, 0.6]), [[0], [1]], "should be 1"),
        (ff.MultinomialNB(class_prior=[1]), [[0], [1]], "Number of priors"),
    ],
)
def test_bad_input(model, X, message):
    with pytest.raises(ff.InputError, match=message):
        model.fit(X, [0, 1])


def test_a_refused_batch_changes_nothing():
    model = ff.MultinomialNB().fit(COUNTS, Y)
    with pytest.raises(ff.InputError):
        model.partial_fit(-COUNTS, Y)
    assert_array_equal(model.class_count_, np.bincount(Y))


@pytest.mark.parametrize("learner", [ff.NaiveBayes, ff.CategoricalNB, ff.TANClassifier])
@pytest.mark.parametrize("gaps", [[], [None] * 3])
def test_true_and_false_are_categories_in_any_container(learner, gaps):
    cells = [True] * 7 + [False] * 5 + gaps
    y, column = np.arange(len(cells)) % 3, {"x0": cells}
    tables = pl.DataFrame(column), pd.DataFrame(column), pd.DataFrame(column, dtype="boolean"), np.c_[cells], column
    (text,) = {learner().fit(table, y).export_text() for table in tables}
    assert "\n  False " in text and "\n  True " in text


@pytest.mark.parametrize("learner", [ff.NaiveBayes, ff.TANClassifier])
def test_printing_cuts_a_long_table_and_export_text_does_not(learner):
    model = learner().fit({"word": [f"w{number:02}" for number in range(50)]}, np.arange(50) % 2)
    assert "and 10 more" in str(model) and "w49" not in str(model) and "w49" in model.export_text()
