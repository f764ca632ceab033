import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import multioutput
from sklearn.model_selection import GridSearchCV

import fivefold as ff

X = np.random.default_rng(0).normal(size=(200, 3))
Y = np.column_stack([X[:, 0] > 0, X[:, 1] > X[:, 0], (X[:, 0] > 0) & (X[:, 2] > -1)]).astype(int)
LINE = ff.LogisticRegression()


def test_they_equal_scikit_learns():
    theirs = multioutput.MultiOutputClassifier(LINE).fit(X, Y)
    assert_allclose(ff.BinaryRelevance(LINE).fit(X, Y).predict_proba(X), np.array(theirs.predict_proba(X))[:, :, 1].T)
    for method in ("predict", "predict_proba"):
        ours, theirs = (
            kind(LINE, order=[2, 0, 1], chain_method=method).fit(X, Y)
            for kind in (ff.ClassifierChain, multioutput.ClassifierChain)
        )
        assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)
        assert_array_equal(ours.predict(X), theirs.predict(X))
    assert_allclose(
        ff.MultiOutputRegressor(ff.Ridge()).fit(X, Y).predict(X), ff.Ridge().fit(X, Y).predict(X), atol=1e-9
    )


@pytest.mark.parametrize("kind", [ff.BinaryRelevance, ff.ClassifierChain])
def test_every_form_of_rows_and_labels_agrees(kind, tmp_path):
    expected = kind(LINE).fit(X, Y).predict(X)
    lists = [[label for label, has in zip("abc", row, strict=True) if has] for row in Y]
    forms = (
        (pl.DataFrame(X), lists),
        (pd.DataFrame(X), pd.DataFrame(Y, columns=[*"abc"])),
        (sparse.csr_array(X), sparse.csr_array(Y)),
        (X.tolist(), Y.tolist()),
    )
    for rows, labels in forms:
        ff.save(kind(LINE).fit(rows, labels), tmp_path / "m.ffm")
        model = ff.load(tmp_path / "m.ffm")
        assert_array_equal(model.predict(rows), expected)
        assert model.score(rows, labels) == ff.metrics.accuracy_score(Y, expected)


def test_a_label_that_never_varies_and_a_classifier_of_margins():
    model = ff.ClassifierChain(ff.LinearSVC(), cv=3, order="random", random_state=0).fit(
        X, np.column_stack([Y, np.ones(200)])
    )
    assert model.predict(X)[:, 3].all() and not hasattr(model, "predict_proba")
    assert GridSearchCV(ff.BinaryRelevance(LINE), {"estimator__C": [1e-4, 10]}, cv=2).fit(X, Y).best_params_ == {
        "estimator__C": 10
    }


@pytest.mark.parametrize("kind", [ff.BinaryRelevance, ff.ClassifierChain])
def test_emotions(shared_data, kind):
    train, test = (ff.read_table(shared_data / "special" / f"emotions-{part}.csv.gz") for part in ("train", "test"))
    predicted = kind(random_state=0).fit(train[:, :72], train[:, 72:]).predict(test[:, :72])
    assert ff.metrics.hamming_loss(test[:, 72:], predicted) <= 0.21
    assert ff.metrics.f1_score(test[:, 72:], predicted, average="micro") >= 0.66


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        *(({"cv": cv}, "cv must be") for cv in (1, 0, True, 2.5, "five")),
        ({"cv": 201}, "cannot cross-validate"),
        ({"cv": []}, "no splits"),
        ({"order": [None, 1, 2]}, "order must be"),
    ],
)
def test_a_chains_bad_settings_are_named(settings, words):
    with pytest.raises(ff.InputError, match=words):
        ff.ClassifierChain(LINE, **settings).fit(X, Y)


def test_a_score_needs_labels_for_each_row():
    with pytest.raises(ff.InputError, match="200 rows, but y has 199"):
        ff.BinaryRelevance(LINE).fit(X, Y).score(X, Y[1:])


@pytest.mark.parametrize(
    "model",
    [ff.BinaryRelevance(LINE), ff.ClassifierChain(LINE, cv=2, random_state=0), ff.MultiOutputRegressor(ff.Ridge())],
)
def test_dicts_and_lazy_frames_are_tables(model):
    frame, expected = pl.DataFrame(X, ["a", "b", "c"]), model.fit(X, Y).predict(X)
    for rows in (frame.to_dicts(), frame.to_dict(as_series=False), frame.lazy()):
        assert_array_equal(model.fit(rows, Y).predict(rows), expected)
