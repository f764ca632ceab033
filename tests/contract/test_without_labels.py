"""What holds for every learner of a matrix that has no target."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

import fivefold as ff
from fivefold.core import deadline

pytestmark = pytest.mark.filterwarnings("ignore:only . distinct clusters", "ignore:n_neighbors is")

NAMES = ["a:b", "x[0]", '"q"', "年龄", "cost $5"]
SETTINGS = {
    "KMeans": {"n_clusters": 4},
    "KMeans in batches": {"n_clusters": 4, "batch_size": 64},
    "KMedians": {"n_clusters": 4, "n_init": 1},
    "KModes": {"n_clusters": 4, "n_init": 1},
    "KPrototypes": {"n_clusters": 4, "n_init": 1, "categorical_features": [0]},
    "PCA": {"n_components": 1},
    "PCA at random": {"n_components": 1, "svd_solver": "randomized"},
    "HistogramDensity": {"width": "sturges"},
    "KernelDensity": {"bandwidth": "scott"},
    "IsolationForest": {"n_estimators": 10},
    "LocalOutlierFactor": {"novelty": True},
    "OneClassSVM": {"gamma": 0.1, "tol": 1e-9, "nu": 0.1},
}
every_learner = pytest.mark.parametrize("name", SETTINGS)


def make(name, **changes):
    estimator = getattr(ff, name.split()[0])(**SETTINGS[name])
    changes = {"random_state": 0} | changes
    return estimator.set_params(**{key: changes[key] for key in changes.keys() & estimator.get_params().keys()})


def outputs(estimator, X):
    return (estimator.transform if hasattr(estimator, "transform") else estimator.score_samples)(X)


def rows(n_rows=300, n_columns=5):
    """On a grid that adding 1e9 does not round."""
    random = np.random.default_rng(3)
    return np.round(8 * random.normal(size=(n_rows, n_columns)) * np.linspace(1, 2, n_columns)) / 8


@every_learner
def test_threads_change_no_bit(name):
    X, results = rows(3000 if name in ("OneClassSVM", "LocalOutlierFactor") else 40_000, 24), []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            results.append(
                outputs(make(name, n_jobs=n_threads, max_iter=-1 if name == "OneClassSVM" else 6).fit(X), X[:600])
            )
    assert_array_equal(*results)


@every_learner
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_does_not_depend_on_its_batch(name, dtype):
    X = rows(1500).astype(dtype)
    together = outputs(estimator := make(name).fit(X[:400]), X)
    for some in (slice(0, 1), slice(77, 78), slice(3, 10), slice(5, 170), slice(None, None, -1)):
        assert_array_equal(outputs(estimator, X[some]), together[some])


@every_learner
def test_frames_go_by_name_and_a_saved_model_is_the_same(name, tmp_path):
    X = rows()
    estimator, expected = make(name).fit(pd.DataFrame(X, columns=NAMES)), outputs(make(name).fit(X), X)
    ff.save(estimator, tmp_path / "model.ffm")
    reordered = pl.DataFrame(X, NAMES)[NAMES[::-1]].with_columns(extra=pl.lit("text"))
    for one in (estimator, ff.load(tmp_path / "model.ffm"), pickle.loads(pickle.dumps(estimator))):
        assert_array_equal(outputs(one, reordered), expected)
    with pytest.raises(ff.InputError, match="年龄"):
        outputs(estimator, reordered.drop("年龄"))


@every_learner
def test_shifting_a_column_changes_nothing(name):
    X, shift = rows(), np.array([1e9, 0, -1e9, 0, 0])
    new = X[:100] + 2.0**-10 * (name not in ("KModes", "KPrototypes", "HistogramDensity"))
    assert_allclose(outputs(make(name).fit(X + shift), new + shift), outputs(make(name).fit(X), new), atol=1e-5)


@every_learner
def test_any_layout_is_taken_and_neither_changed_nor_kept(name):
    X = rows()
    expected, read_only = outputs(make(name).fit(X.copy()), X), X.copy()
    read_only.setflags(write=False)
    for given in (read_only, np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.copy()):
        estimator = make(name).fit(given)
        assert_array_equal(given, X)
        if given.flags.writeable:
            given[:] = 0
        assert_array_equal(outputs(estimator, X), expected)


DEGENERATE = {
    "one row": lambda X: X[:1],
    "four rows": lambda X: X[:4],
    "one column": lambda X: X[:, :1],
    "identical rows": lambda X: np.tile(X[0] + 0.1, (50, 1)),
    "all zero": lambda X: 0 * X,
    "a constant column": lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
    "more columns than rows": lambda X: X.reshape(10, -1),
    "tiny": lambda X: X * 1e-300,
    "huge": lambda X: X * 1e300,
}


@every_learner
@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_input_gives_an_answer_or_one_line(name, kind):
    X = DEGENERATE[kind](rows())
    try:
        estimator = make(name).fit(X)
    except ff.InputError as error:
        assert kind in ("one row", "huge") and "\n" not in str(error)
    else:
        assert np.isfinite(outputs(estimator, X)).all()


@every_learner
def test_far_rows_and_an_expired_deadline_give_no_nan(name):
    with deadline.within(0):
        estimator = make(name).fit(X := rows())
    for distance in (1, 1e3, 1e30, 1e300):
        assert not np.isnan(outputs(estimator, X * distance)).any()


def test_these_neither_export_nor_explain_as_regressors():
    from fivefold.model.onnx.whole import as_onnx

    forest = make("IsolationForest").fit(rows())
    for attempt in (as_onnx, lambda model: ff.explain(model, rows())):
        with pytest.raises(ff.InputError, match="IsolationForest"):
            attempt(forest)
