"""`explain` on every estimator in the catalog, and against formulas."""

import json
import math
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import fivefold as ff
from fivefold.base import catalog
from fivefold.model.explanation import effort, sampling

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RANDOM = np.random.default_rng(5)
X = RANDOM.normal(size=(150, 5))
SIGNAL = X[:, 0] - 0.5 * X[:, 1] + X[:, 2] * X[:, 0]
TARGETS = {"regression": SIGNAL, "binary": SIGNAL > 0.2, "multiclass": np.digitize(SIGNAL, [-0.4, 0.6])}
CASES = [pytest.param(one, task, id=f"{one.estimator}-{task}") for one in catalog.learners() for task in one.tasks]
FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASED = [path for one in catalog.learners() if one.tasks for path in sorted(FIXTURES.glob(f"{one.estimator}-*.ffm"))]


def assert_adds_up(found, model, rows):
    total = found.baseline + found.contributions.sum(axis=1)
    method = {"target": "predict", "probability": "predict_proba"}.get(found.scale, "decision_function")
    assert_allclose(total, getattr(model, method)(rows).astype(float), rtol=1e-12, atol=1e-9, strict=True)
    if found.scale == "log odds":
        shares = softmax(total, axis=1) if total.ndim == 2 else expit(np.column_stack([-total, total]))
        assert_allclose(shares, model.predict_proba(rows), rtol=0, atol=1e-9)


@pytest.mark.parametrize(("learner", "task"), CASES)
def test_it_adds_up_alone_in_a_batch_and_from_a_file(learner, task, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_SECONDS_A_ROW", 1e-5)
    rows = np.abs(2 * X).round() if {"codes", "counts"} & set(learner.inputs) else X
    model, settings = learner.load()(), {"random_state": 0, "n_estimators": 8, **learner.quick}
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params().keys()})
    found = ff.explain(model.fit(rows, TARGETS[task]), rows[:40])
    assert_adds_up(found, model, rows[:40])
    assert found.columns == [f"x{column}" for column in range(5)] and np.abs(found.contributions).max() > 0
    assert_adds_up(ff.explain(model, rows[:5], background=rows[100:]), model, rows[:5])
    ff.save(model, tmp_path / "m.ffm")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = ff.explain(ff.load(tmp_path / "m.ffm"), rows[33:34])
    assert_allclose(alone.contributions[0], found.contributions[33], rtol=0, atol=1e-12)
    assert_array_equal(alone.baseline, found.baseline)


@pytest.mark.parametrize(
    ("model", "task", "scale", "reference", "shape"),
    [
        (ff.RandomForestClassifier(3), "binary", "probability", "the training rows", (5, 2)),
        (ff.GradientBoostingClassifier(n_estimators=3), "binary", "log odds", "the training rows", (5,)),
        (ff.SymmetricBoostingClassifier(n_estimators=3), "binary", "probability", "the training rows", (5, 2)),
        (ff.AdaBoostClassifier(n_estimators=3), "multiclass", "margin", "the training rows", (5, 3)),
        (ff.SVC(decision_function_shape="ovo"), "multiclass", "margin", "the support vectors", (5, 3)),
        (ff.LogisticRegression(), "multiclass", "log odds", "a row of zeros", (5, 3)),
        (ff.SVC(kernel="linear"), "binary", "margin", "the support vectors", (5,)),
        (ff.SVC(probability=True), "binary", "probability", "the support vectors", (5, 2)),
        (ff.KNeighborsRegressor(weights=lambda far: 1 / (1 + far)), "regression", "target", "the training rows", (5,)),
        (ff.C45Classifier(), "multiclass", "probability", "the training rows", (5, 3)),
        (ff.GaussianNB(), "multiclass", "probability", "a row of missing values", (5, 3)),
        (
            ff.AdaBoostClassifier(ff.LogisticRegression(), n_estimators=3),
            "binary",
            "probability",
            "a row of zeros",
            (5, 2),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_it_says_its_scale_and_its_reference(model, task, scale, reference, shape):
    found = ff.explain(model.fit(X, TARGETS[task]), X[:3])
    assert (found.scale, found.reference, found.contributions.shape) == (scale, reference, (3, *shape))
    assert np.shape(found.baseline) == shape[1:] and scale in repr(found) and reference in repr(found)
    assert_adds_up(found, model, X[:3])


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "KNeighborsRegressor", "DecisionTreeRegressor"])
@pytest.mark.parametrize("n_targets", [1, 2])
def test_targets_in_columns_keep_the_shape_of_predict(name, n_targets):
    model = getattr(ff, name)().fit(X, X[:, :n_targets] ** 2)
    assert_adds_up(ff.explain(model, X[:4]), model, X[:4])


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
@pytest.mark.parametrize("name", ["AutoClassifier", "AutoRegressor"])
def test_the_search_as_an_estimator(name):
    rows, model = np.column_stack([np.ones(len(X)), X]), getattr(ff, name)(trials=1, folds=2)
    with pytest.raises(NotFittedError):
        ff.explain(model, rows)
    y = SIGNAL if name == "AutoRegressor" else np.where(TARGETS["binary"], "up", "down")
    assert_adds_up(found := ff.explain(model.fit(rows, y), rows), model, rows)
    assert name == "AutoRegressor" or found.classes.tolist() == ["down", "up"]
    assert found.columns == [f"x{column}" for column in range(6)]
    assert not found.contributions[:, 0].any() and found.contributions[:, 1].all()
    importance = ff.permutation_importance(model, rows, y)
    assert importance.low[importance.columns.index("x1")] > 0.3
    assert np.isin(ff.partial_dependence(model, rows, 1).values, X[:, 0]).all()


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_released_estimator(path, monkeypatch):
    monkeypatch.setattr(sampling, "_SECONDS_A_ROW", 0)
    model, rows = ff.load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    assert_adds_up(ff.explain(model, rows), model, rows)


def test_a_linear_model_gives_slope_times_distance_even_far_from_the_origin():
    model = ff.Ridge().fit(X, np.column_stack([SIGNAL, X[:, 3]]))
    plain = ff.explain(model, X)
    assert_allclose(plain.contributions, X[:, :, None] * model.coef_.T)
    assert_allclose(plain.baseline, model.intercept_)
    shifted = ff.explain(model, X + 1e9, background=X + 1e9)
    assert_allclose(shifted.contributions, (X - X.mean(axis=0))[:, :, None] * model.coef_.T, atol=1e-5)


def test_trees_start_from_the_mean_over_the_training_rows_or_the_background():
    model = ff.GradientBoostingRegressor(n_estimators=10, min_samples_leaf=5).fit(X, SIGNAL)
    assert ff.explain(model, X[:1]).baseline == pytest.approx(model.predict(X).mean())
    high = X[SIGNAL > 1]
    found = ff.explain(model, high, background=high)
    assert found.baseline == pytest.approx(model.predict(high).mean()) and found.reference == "the background"
    assert_allclose(found.contributions.mean(axis=0), 0, atol=1e-12)


def brute_force(predict, rows, background):
    n = rows.shape[1]

    def worth(team):
        mixed = np.where(np.isin(range(n), team), rows[:, None], background)
        return predict(mixed.reshape(-1, n)).reshape(len(rows), -1).mean(axis=1)

    values = np.zeros(rows.shape)
    for team in (team for size in range(n) for team in combinations(range(n), size)):
        for column in set(range(n)) - set(team):
            values[:, column] += (worth([*team, column]) - worth(team)) / (n * math.comb(n - 1, len(team)))
    return values


@pytest.mark.parametrize(("kernel", "error"), [({"kernel": "poly", "degree": 2}, 1e-9), ({"kernel": "rbf"}, 0.06)])
def test_sampling_is_near_the_shapley_values_and_exact_for_pairs(kernel, error):
    model = ff.SVR(**kernel, coef0=1.0, C=10).fit(X, SIGNAL)
    found, expected = ff.explain(model, X[:30], background=X[-32:]), brute_force(model.predict, X[:30], X[-32:])
    assert np.linalg.norm(found.contributions - expected) < error * np.linalg.norm(expected)


def test_one_pair_of_walks_is_exact_for_an_additive_model(monkeypatch):
    monkeypatch.setattr(sampling, "_SECONDS_A_ROW", 0)
    model = ff.SVR(kernel="poly", degree=1).fit(X, SIGNAL)
    found = ff.explain(model, X[:9], background=X[-20:])
    assert_allclose(found.contributions, brute_force(model.predict, X[:9], X[-20:]), atol=1e-9)


@pytest.mark.parametrize("name", ["LogisticRegression", "MultinomialNB", "SVC", "KNeighborsClassifier"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_rows_are_explained_as_dense_ones(name, dtype, monkeypatch):
    monkeypatch.setattr(sampling, "_SECONDS_A_ROW", 0)
    counts = np.maximum(2 * X, 0).round().astype(dtype)
    counts[0] = 0
    model, rows = getattr(ff, name)().fit(sparse.csr_array(counts), TARGETS["binary"]), sparse.csr_array(counts[:20])
    assert_adds_up(found := ff.explain(model, rows), model, rows)
    assert_allclose(found.contributions, ff.explain(model, counts[:20]).contributions, atol=1e-5)


def test_a_hundred_thousand_words_cost_only_those_in_the_row():
    words = sparse.random_array((40, 100_000), density=2e-4, rng=0, format="csr")
    model = ff.MultinomialNB().fit(words, np.arange(40) % 2)
    assert_adds_up(found := ff.explain(model, words[:3]), model, words[:3])
    assert_array_equal(found.contributions[:, :, 1] != 0, words[:3].toarray() != 0)


@pytest.mark.parametrize("name", ["RandomForestClassifier", "NaiveBayes", "C45Classifier"])
def test_a_frame_goes_by_name_with_its_categories_and_gaps(name):
    city = np.where(X[:, 3] > 0, "北京", "=x").tolist()
    frame = pl.DataFrame({"年龄": X[:, 0], "city": [None, *city[1:]], "same": np.ones(len(X))})
    model = getattr(ff, name)().fit(frame, (X[:, 0] > 0) & (X[:, 3] > 0))
    assert_adds_up(found := ff.explain(model, frame.select("same", "city", "年龄"), background=frame), model, frame)
    assert found.columns == frame.columns and found.classes.tolist() == [False, True]
    assert found.contributions[:, :2].any(axis=(0, 2)).all() and not found.contributions[:, 2].any()


def test_other_kinds_of_input_and_output():
    kernel, thin, many = X @ X.T, sparse.csr_array(np.maximum(X, 0)), np.arange(len(X)) % 25
    for model, rows, y in [
        (ff.SVC(kernel="precomputed"), kernel, TARGETS["binary"]),
        (ff.SVC(kernel="linear"), X, TARGETS["multiclass"]),
        (ff.KNeighborsClassifier(metric="cosine"), X, TARGETS["binary"]),
        (ff.MLPClassifier((4,), max_iter=3), X, X[:, :3] > 0),
        (ff.MLPRegressor(hidden_layer_sizes=(4,), max_iter=3), X.astype(np.float32), 1e6 * X[:, :2]),
        (ff.GradientBoostingClassifier(n_estimators=2), thin, many),
        (ff.SymmetricBoostingClassifier(n_estimators=2), thin, many),
        (ff.AdaBoostClassifier(n_estimators=3), thin, TARGETS["multiclass"]),
        (ff.AdaBoostRegressor(n_estimators=3), thin, SIGNAL),
    ]:
        assert_adds_up(ff.explain(model.fit(rows, y), rows[:3]), model, rows[:3])


def test_one_class_has_nothing_to_explain():
    found = ff.explain(ff.DecisionTreeClassifier().fit(X, np.zeros(len(X))), X[:2])
    assert found.baseline.tolist() == [1] and found.contributions.shape == (2, 5, 1) and not found.contributions.any()


def test_refusals(monkeypatch):
    model = ff.Ridge().fit(X, 1e10 * SIGNAL)
    for other in (make_pipeline(model), ff.NearestNeighbors().fit(X), "m.ffm"):
        with pytest.raises(ff.InputError, match=f"cannot explain a {type(other).__name__}: only a trained model"):
            ff.explain(other, X)
    with pytest.raises(NotFittedError):
        ff.explain(ff.Ridge(), X)
    with pytest.raises(ff.InputError, match="X has 4 features"):
        ff.explain(model, X, background=X[:, :4])
    with pytest.raises(ff.InputError, match="NaN or infinity"):
        ff.explain(model, X * np.nan)
    with pytest.raises(ff.InputError, match="too large to explain"):
        ff.explain(model, X * 1e305)
    many = np.zeros((2_000_000, 5), np.float32)
    with pytest.raises(ff.InputError, match=r"explaining 2,000,000 rows .* the limit is 20; pass at most [\d,]+ rows"):
        ff.explain(ff.MLPRegressor(hidden_layer_sizes=(256, 256), max_iter=1).fit(X, SIGNAL), many)
    monkeypatch.setattr(effort, "MOST_CONTRIBUTIONS", 500)
    with pytest.raises(ff.InputError, match="150 rows have 750 contributions, and the limit is 500; pass at most 100 "):
        ff.explain(model, X)
