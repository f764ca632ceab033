import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from fivefold import DecisionTreeRegressor, InputError, LogisticRegression, Ridge
from fivefold.base import validation
from fivefold.base.estimator import Regressor

X = np.arange(12.0).reshape(4, 3) ** 2
y = np.array([0, 1, 0, 1])


class Strict(Regressor):
    pass


class Lenient(Regressor):
    _inputs = ("missing", "categories", "sparse")
    _densifies = True

    def __init__(self, categorical_features=None):
        self.categorical_features = categorical_features


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_clean_array_is_not_copied(dtype):
    clean = X.astype(dtype)
    assert Strict()._training_data(clean, y).X is clean
    assert Ridge().fit(X, y)._prediction_data(clean) is clean


@pytest.mark.parametrize("given", [X.tolist(), X.astype(int), X.astype(object), X.astype(np.float16), X.astype(str)])
def test_other_numbers_become_float64(given):
    assert_array_equal(Strict()._training_data(given, y).X, X, strict=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (X[0], "must be a 2D array, not 1D"),
        (X[:0], r"0 sample\(s\)"),
        (X[:, :0], r"0 feature\(s\)"),
        (X[:3], "X has 3 rows but y has 4"),
        ([[1, 2], [3], [4, 5], [6, 7]], "differ in length"),
        (X + 1j, "Complex data"),
        (np.where(X == 25, np.inf, X), "column 2 of X contains NaN or infinity"),
        (pd.DataFrame({"a": [1, 2, 3, 4], "b": pd.array([1, None, 3, 4])}), "column 'b' of X contains NaN"),
        (pl.DataFrame({"a": ["1", "2", "three", "4"]}), "column 'a', row 3: 'three' is not a number"),
        (pd.DataFrame(X, columns=["a", "b", "a"]), "more than one column is named 'a'"),
        (sparse.csr_array(X), "does not take sparse input"),
    ],
)
def test_bad_input_gets_one_line(given, message):
    with pytest.raises(InputError, match=message) as caught:
        Strict()._training_data(given, y)
    assert "\n" not in str(caught.value)


def test_nan_is_found_in_a_large_array():
    large = np.zeros((2**19, 3))
    large[-5, 1] = np.nan
    with pytest.raises(InputError, match="column 1 of X"):
        validation.require_finite(large, "this")


def test_sparse_input_is_made_canonical_without_changing_it():
    given = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    canonical = validation.as_matrix(given)
    assert (canonical.indices.tolist(), canonical.data.tolist()) == ([0, 2], [2, 5])
    assert (given.indices.tolist(), given.data.tolist()) == ([2, 0, 2], [1, 2, 4])


def test_sparse_indices_out_of_range_are_refused():
    with pytest.raises(InputError, match="malformed sparse matrix"):
        validation.as_matrix(sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 3)))


def test_sparse_input_is_densified_only_within_reason():
    assert_array_equal(Lenient()._training_data(sparse.csc_array(X), y).X, X)
    with pytest.raises(InputError, match="makes sparse input dense"):
        Lenient()._training_data(sparse.csr_array((4, 10**9)), y)


def test_text_columns_get_a_schema():
    data = Lenient()._training_data(pd.DataFrame({"size": [1, 2, None, 4], "colour": ["r", "g", None, "r"]}), y)
    assert_array_equal(data.X, [[1, 1], [2, 0], [np.nan, np.nan], [4, 1]])
    assert data.categorical.tolist() == [False, True]


@pytest.mark.parametrize("chosen", [["b"], [1], [False, True, False]])
def test_categorical_features_by_name_index_or_flag(chosen):
    data = Lenient(chosen)._training_data(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    assert data.categorical.tolist() == [False, True, False]


@pytest.mark.parametrize("chosen", [["z"], [3], [-1], [True], [0.5], 1])
def test_bad_categorical_features(chosen):
    with pytest.raises(InputError, match="categorical_features"):
        Lenient(chosen)._training_data(X, y)


def test_a_refit_forgets_the_last_even_if_it_fails():
    model = Ridge().fit(pd.DataFrame(X, columns=["a", "b", "c"]), y)
    assert not hasattr(model.fit(X, y), "feature_names_in_")
    with pytest.raises(InputError):
        model.fit(X[:, :2], y[:2])
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_subclass_keeps_its_parents_inputs_and_rules():
    class Mine(Ridge):
        pass

    assert Mine().fit(sparse.csr_array(X), y).n_features_in_ == 3
    with pytest.raises(InputError, match="alpha must be"):
        Mine(alpha=-1).fit(X, y)


@pytest.mark.parametrize(
    "damage",
    [
        {"n_features_in_": 2},
        {"classes_": np.arange(3)},
        {"feature_names_in_": ["a"]},
        {"_predictor": 1},
        {"_schema": 1},
    ],
)
def test_loaded_attributes_must_agree(damage):
    model = LogisticRegression().fit(X, y)
    model._check_loaded()
    vars(model).update(damage)
    with pytest.raises(InputError, match="LogisticRegression"):
        model._check_loaded()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame.to_dict(),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("records"),
        lambda frame: pl.LazyFrame(frame.to_dict("list")),
    ],
)
@pytest.mark.parametrize(
    ("learner", "third"),
    [(Ridge, [1, 1, 0, 0]), (DecisionTreeRegressor, [1, 1, 0, 0]), (DecisionTreeRegressor, "xxyy")],
)
def test_dicts_and_lazy_frames_go_by_name(form, learner, third):
    frame = pd.DataFrame({"a": [9, 1, 9, 1], "b": [2, 2, 2, 2], "c": list(third)})
    expected = learner().fit(frame, y).predict(frame)
    for fitted in (learner().fit(frame, y), learner().fit(form(frame), y)):
        assert_array_equal(fitted.predict(form(frame[["b", "a", "c"]])), expected)


def test_a_frame_with_names_of_mixed_types_goes_by_name():
    frame = pd.DataFrame(X, columns=["a", 2024, "b"])
    fitted = Ridge().fit(frame, y)
    assert_array_equal(fitted.predict(frame[[2024, "b", "a"]]), fitted.predict(X))


def test_a_sparse_matrix_that_is_a_dict_is_still_a_matrix():
    fitted = Ridge().fit(sparse.dok_array(X), y)
    assert_array_equal(fitted.predict(sparse.dok_array(X)), fitted.predict(sparse.csr_array(X)))


def test_a_learner_of_numbers_says_what_to_do_with_text():
    with pytest.raises(InputError, match="'city', row 1: '北京' is not a number; Ridge takes only numbers, so encode"):
        Ridge().fit(pd.DataFrame({"city": ["北京", "上海"] * 2}), y)
