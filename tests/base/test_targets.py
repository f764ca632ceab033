import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import DataConversionWarning

from fivefold import InputError
from fivefold.base import targets


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.uint64, np.float32, str, object])
@pytest.mark.parametrize("values", [[5, 0, 5, 200], [3, 1, 1, 1]])
def test_classes_are_those_of_numpy(dtype, values):
    y = np.array(values).astype(dtype)
    classes, indices = targets.as_classes(y, 4)
    assert_array_equal(classes, np.unique(y), strict=True)
    assert_array_equal(classes[indices], y)
    assert indices.dtype == np.int32


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y is None"),
        ([0.5, 1], "continuous"),
        ([np.inf, 1], "infinite"),
        ([np.nan, 1], "missing labels"),
        (["a", None], "missing labels"),
        (pd.Series(["a", None]), "missing labels"),
        (pd.array([True, None]), "missing labels"),
        (np.array(["a", 1], object), "several types"),
        (np.eye(2), "1d array"),
        ([[1], [1, 2]], "differ in length"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(InputError, match=message):
        targets.as_classes(y, 2)


@pytest.mark.parametrize("y", [[1, np.nan], [1, np.inf], [1, None], ["1", "two"], [1j, 2]])
def test_bad_values(y):
    with pytest.raises(InputError, match=r"\by\b"):
        targets.as_values(y, 2, multi_output=False)


def test_a_column_is_flattened_with_a_warning_unless_several_are_allowed():
    with pytest.warns(DataConversionWarning):
        assert targets.as_values([[1], [2]], 2, multi_output=False).shape == (2,)
    assert targets.as_values([[1], [2]], 2, multi_output=True).shape == (2, 1)


def test_one_weight_serves_every_row():
    assert targets.as_weights(2, 3).tolist() == [2, 2, 2]


@pytest.mark.parametrize("weights", [[1], [[1, 1]], [1, -1], [0, 0], [1, np.nan], ["a", "b"]])
def test_bad_weights(weights):
    with pytest.raises(InputError, match="sample_weight"):
        targets.as_weights(weights, 2)


def test_balanced_classes_share_the_total_weight_equally():
    y, weights = np.array([0, 0, 0, 1, 2]), np.array([1.0, 2, 3, 4, 0])
    balanced = targets.with_class_weight("balanced", np.arange(3), y, weights)
    assert_allclose(np.bincount(y, balanced), [5, 5, 0])


def test_class_weights_go_by_label():
    classes, y = np.array(["a", "b"]), np.array([0, 1, 1])
    assert targets.with_class_weight({"b": 3}, classes, y, None).tolist() == [1, 3, 3]
    assert targets.with_class_weight({"a": 2, "b": 3, "absent": 4}, classes, y, np.arange(3.0)).tolist() == [0, 3, 6]
    for bad in ({"B": 3}, {"b": -1}, {"a": 0, "b": 0}):
        with pytest.raises(InputError, match="class_weight"):
            targets.with_class_weight(bad, classes, y, None)


@pytest.mark.parametrize("y", [["a", np.nan, "b"], ("a", 1, "b")])
def test_a_list_does_not_turn_its_labels_into_text(y):
    with pytest.raises(InputError, match="missing labels, or labels of several types"):
        targets.as_classes(y, 3)
