"""What holds for every learner in the catalog. An entry opts out of a property by naming it in `exemptions`."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from threadpoolctl import threadpool_limits

import fivefold
from fivefold.base import catalog
from fivefold.core import deadline

OPTIONAL_PROPERTIES = {"shift_invariance", "scale_invariance", "integer_weights", "equal_weights", "weights"}
NAMES = ["a:b", "x[0]", '"q"', "年龄", "cost $5"]


def applies(property_name, learner):
    is_about_weights = property_name is not None and property_name.endswith("weights")
    return property_name not in learner.exemptions and (learner.takes_weights or not is_about_weights)


def cases(property_name=None, *, tasks=("binary", "multiclass", "regression"), taking=None):
    assert property_name is None or property_name in OPTIONAL_PROPERTIES
    chosen = [
        pytest.param(learner, task, id=f"{learner.estimator}-{task}")
        for learner in catalog.learners()
        for task in learner.tasks
        if task in tasks and taking in (None, *learner.inputs) and applies(property_name, learner)
    ]
    return pytest.mark.parametrize(("learner", "task"), chosen)


def make(learner, **settings):
    """A small, seeded estimator, with those of the settings that it has."""
    estimator = learner.load()()
    settings = {"random_state": 0, "n_estimators": 10} | dict(learner.quick) | settings
    return estimator.set_params(**{name: settings[name] for name in settings.keys() & estimator.get_params().keys()})


def problem(learner, task, n_rows=300, n_columns=5):
    """Training rows, their target, and new rows. Cells lie on a grid that adding 1e9 does not round."""
    random = np.random.default_rng(7)
    X = np.round(random.standard_normal((n_rows + 200, n_columns)) * 2**20) / 2**20
    signal = X[:, 0] - 0.5 * X[:, 1] + 0.3 * X[:, 2] ** 2 + 0.3 * random.standard_normal(len(X))
    y = signal if task == "regression" else np.digitize(signal, [0.3] if task == "binary" else [-0.2, 0.8])
    if "codes" in learner.inputs:
        X = np.digitize(X, [-1.2, -0.6, -0.2, 0.2, 0.6, 1.2]).astype(float)
    elif "counts" in learner.inputs:
        X = np.floor(4 * np.maximum(np.column_stack([X[:, :2], -X[:, :2], X[:, 4:]]), 0))
    return X[:n_rows], y[:n_rows], X[n_rows:]


def weighted(learner, weights):
    return {"sample_weight": weights} if learner.takes_weights else {}


def outputs(estimator, X):
    methods = ("predict_proba", "decision_function", "predict")
    return next(getattr(estimator, method) for method in methods if hasattr(estimator, method))(X)


def assert_sensible(estimator, X):
    values = outputs(estimator, X)
    assert len(values) == len(X)
    assert np.isfinite(values).all()
    if hasattr(estimator, "predict_proba"):
        assert values.min() >= 0
        assert_allclose(values.sum(axis=1), 1, rtol=1e-12)
        assert_array_equal(estimator.predict(X), estimator.classes_[values.argmax(axis=1)])


def test_exemptions_name_real_properties():
    named = {name for learner in catalog.learners() for name in learner.exemptions if not name.startswith("check_")}
    assert named <= OPTIONAL_PROPERTIES | {"estimator_checks"}


def test_catalog_schema_and_predictors_need_no_scikit_learn():
    program = """
import importlib, sys
from fivefold.base import catalog, schema
from fivefold.core.step import Predictor
catalog.learners()
assert not {"sklearn", "numba", "polars"} & set(sys.modules)
for path in catalog.steps().values():
    importlib.import_module(path.partition(":")[0])
assert "sklearn" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@cases()
def test_learns(learner, task):
    X, y, _ = problem(learner, task, 1000)
    assert make(learner, n_estimators=40).fit(X[:700], y[:700]).score(X[700:], y[700:]) > 0.65


@cases()
def test_threads_change_no_bit(learner, task):
    X, y, _ = problem(
        learner, task, 40_000 if learner.most_rows == np.inf else 3000, 30
    )  # enough that the work is shared out
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    results = []
    for n_threads in (1, 2):
        with threadpool_limits(n_threads):
            estimator = make(learner, n_jobs=n_threads, n_estimators=3).fit(X, y, **weighted(learner, weights))
            results.append(outputs(estimator, X[::-1] + 0.01))
    assert_array_equal(*results)


@cases()
def test_concurrent_fits_agree(learner, task):
    X, y, new = problem(learner, task, 2000)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: outputs(make(learner).fit(X, y), new), range(3)))
    for result in results:
        assert_array_equal(result, outputs(make(learner).fit(X, y), new))


@cases()
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_does_not_depend_on_its_batch(learner, task, dtype):
    X, y, new = problem(learner, task, n_columns=11)
    estimator, new = make(learner).fit(X.astype(dtype), y), np.tile(new, (30, 1)).astype(dtype)
    together = outputs(estimator, new)
    for rows in (slice(0, 1), slice(77, 78), slice(3, 10), slice(5, 70), slice(1, 300), slice(None, None, -1)):
        assert_array_equal(outputs(estimator, new[rows]), together[rows])


@cases()
def test_save_and_load(learner, task, tmp_path):
    X, y, new = problem(learner, task)
    frame, new = pd.DataFrame(X, columns=NAMES), pd.DataFrame(new, columns=NAMES)
    estimator = make(learner).fit(frame, y if task == "regression" else np.array(["no", "yes", "或许"])[y])
    fivefold.save(estimator, tmp_path / "model.ffm")
    for restored in (fivefold.load(tmp_path / "model.ffm"), pickle.loads(pickle.dumps(estimator))):
        assert type(restored) is type(estimator)
        assert restored.get_params() == estimator.get_params()
        assert list(restored.feature_names_in_) == NAMES
        assert_array_equal(outputs(restored, new), outputs(estimator, new))
        assert_array_equal(restored.predict(new), estimator.predict(new), strict=True)


@cases("shift_invariance")
def test_shifting_a_column_changes_nothing(learner, task):
    X, y, new = problem(learner, task)
    shift = np.array([1e9, 0, -1e9, 0, 0])
    expected = outputs(make(learner).fit(X, y), new)
    assert_allclose(outputs(make(learner).fit(X + shift, y), new + shift), expected, atol=1e-5)


@cases("scale_invariance")
def test_scaling_a_column_changes_nothing(learner, task):
    X, y, new = problem(learner, task)
    scale = np.array([1e-9, 1e9, 3, 1, 1])
    expected = outputs(make(learner).fit(X, y), new)
    assert_allclose(outputs(make(learner).fit(X * scale, y), new * scale), expected, atol=1e-8)


@cases("integer_weights")
def test_an_integer_weight_equals_repeating_the_row(learner, task):
    X, y, new = problem(learner, task, 200)
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    # Shallow, because in a node of few rows many splits tie and rounding picks among them.
    estimator = make(learner, min_samples_leaf=1, bootstrap=False, max_depth=3)
    counted = clone(estimator).fit(X, y, sample_weight=counts)
    repeated = clone(estimator).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(outputs(counted, new), outputs(repeated, new), atol=1e-6)


@cases("equal_weights")
@pytest.mark.parametrize("weight", [2.0**-20, 3.0])
def test_equal_weights_equal_none(learner, task, weight):
    X, y, new = problem(learner, task)
    estimator = make(learner, max_depth=3)
    with_weights = clone(estimator).fit(X, y, sample_weight=np.full(len(y), weight))
    assert_allclose(outputs(with_weights, new), outputs(clone(estimator).fit(X, y), new), atol=1e-6)


@cases("weights")
def test_weights_of_one_equal_none(learner, task):
    X, y, new = problem(learner, task)
    with_weights = make(learner, max_depth=3).fit(X, y, sample_weight=np.ones(len(y)))
    assert_allclose(outputs(with_weights, new), outputs(make(learner, max_depth=3).fit(X, y), new), atol=1e-6)


@cases(tasks=["binary"])
@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-7, 100], np.int8),
        np.array([2**62, 2**62 + 1]),
        np.array([1.0, 2.0], np.float32),
        np.array(["no", "是"]),
        np.array(["01", "1"], object),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_come_back_in_their_own_type(learner, task, labels):
    X, y, new = problem(learner, task)
    expected = labels[make(learner).fit(X, y).predict(new)]
    assert_array_equal(make(learner).fit(X, labels[y]).predict(new), expected, strict=True)


@cases()
def test_far_from_the_data(learner, task):
    X, y, new = problem(learner, task)
    estimator = make(learner).fit(X, y)
    new = np.abs(new) if {"codes", "counts"} & set(learner.inputs) else new
    for distance in (1, 1e3, 1e30, 1e300):
        assert_sensible(estimator, new * distance)
    if hasattr(estimator, "predict_proba"):
        assert_sensible(estimator, np.sign(new) * np.finfo(float).max)


DEGENERATE = {
    "one row": lambda X, y: (X[:1], y[:1]),
    "two rows": lambda X, y: (X[:2], np.array([0, 1])),
    "one column": lambda X, y: (X[:, :1], y),
    "one class": lambda X, y: (X, np.ones(len(y), int)),
    "a class of one row": lambda X, y: (X, np.append(y[1:], 9)),
    "identical rows": lambda X, y: (np.tile(X[0], (len(X), 1)), y),
    "repeated columns": lambda X, y: (np.hstack([X, X]), y),
    "a constant column": lambda X, y: (np.column_stack([X, np.full(len(X), 0.1)]), y),
    "all zero": lambda X, y: (0 * X, y),
    "more columns than rows": lambda X, y: (X.reshape(10, -1), y[:10]),
    "tiny": lambda X, y: (X * 1e-300, y),
    "huge": lambda X, y: (X * 1e300, y),
}


@cases()
@pytest.mark.parametrize("kind", DEGENERATE)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_degenerate_input_gives_an_answer_or_one_line(learner, task, kind):
    X, y = DEGENERATE[kind](*problem(learner, task)[:2])
    may_refuse = kind == "huge" or (task != "regression" and len(set(y)) == 1)
    try:
        estimator = make(learner).fit(X, y)
    except fivefold.InputError as error:
        assert may_refuse
        assert "\n" not in str(error)
    else:
        assert_sensible(estimator, X)


@cases()
def test_any_layout_is_taken_and_left_unchanged(learner, task):
    X, y, new = problem(learner, task)
    weights = np.linspace(1, 2, len(y))
    expected = outputs(make(learner).fit(X.copy(), y.copy(), **weighted(learner, weights.copy())), new)

    def read_only(array):
        array = array.copy()
        array.setflags(write=False)
        return array

    def strided(array):
        return array.repeat(2, axis=-1)[..., ::2]

    def swapped(array):
        return array.astype(array.dtype.newbyteorder())

    for layout in (np.copy, read_only, strided, np.asfortranarray, swapped):
        given = [layout(array) for array in (X, y, weights, new)]
        assert_array_equal(outputs(make(learner).fit(*given[:2], **weighted(learner, given[2])), given[3]), expected)
        for after, before in zip(given, (X, y, weights, new), strict=True):
            assert_array_equal(after, before)


@cases()
def test_the_model_does_not_share_memory_with_its_input(learner, task):
    X, y, new = problem(learner, task)
    estimator = make(learner).fit(X, y)
    expected = outputs(estimator, new)
    X[:], y[:] = 0, 0
    assert_array_equal(outputs(estimator, new), expected)


@cases(taking="sparse")
@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_equals_dense(learner, task, container):
    X, y, new = problem(learner, task)
    X, new = np.where(X > 0.3, X, 0), np.where(new > 0.3, new, 0)
    expected = outputs(make(learner).fit(X, y), new)
    assert_allclose(outputs(make(learner).fit(container(X), y), container(new)), expected, atol=1e-7)


@cases()
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_frames_are_read_by_name(learner, task, library):
    X, y, new = problem(learner, task)
    frame, new_frame = (library.DataFrame(dict(zip(NAMES, rows.T, strict=True))) for rows in (X, new))
    estimator, expected = make(learner).fit(frame, library.Series(y)), outputs(make(learner).fit(X, y), new)
    assert list(estimator.feature_names_in_) == NAMES
    with_extra = library.DataFrame({"extra": ["text"] * len(new)} | dict(zip(NAMES, new.T, strict=True)))
    for rows in (new_frame, new_frame[NAMES[::-1]], with_extra, new):
        assert_array_equal(outputs(estimator, rows), expected)
    with pytest.raises(fivefold.InputError, match="年龄"):
        estimator.predict(new_frame[[name for name in NAMES if name != "年龄"]])


@cases(taking="categories")
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_text_categories_and_missing_values(learner, task, library):
    y = np.arange(300) % (2 if task == "binary" else 3)
    frame = library.DataFrame({"colour": [["red", None, "blue"][label] for label in y], "gaps": [1.0, None] * 150})
    assert make(learner, n_estimators=40).fit(frame, y).score(frame, y) > 0.95


@cases()
def test_pipeline_and_grid_search(learner, task):
    X, y, new = problem(learner, task)
    name, value = next(iter((parameters := make(learner).get_params()).items()))
    name, values = next((item for item in learner.space.items() if item[0] in parameters), (name, (value,)))
    grid = [values.low, values.high] if isinstance(values, catalog.Range) else list(values[:2])
    is_bounded = bool({"codes", "counts"} & set(learner.inputs))
    pipeline = make_pipeline(FunctionTransformer() if is_bounded else StandardScaler(), make(learner))
    search = GridSearchCV(pipeline, {f"{pipeline.steps[-1][0]}__{name}": grid}, cv=2, error_score="raise").fit(X, y)
    refitted = clone(pipeline).set_params(**search.best_params_).fit(X, y)
    assert_array_equal(outputs(search, new), outputs(refitted, new))


@cases()
def test_an_expired_deadline_leaves_a_usable_model(learner, task):
    X, y, new = problem(learner, task)
    with deadline.within(0):
        estimator = make(learner).fit(X, y)
    assert_sensible(estimator, new)
