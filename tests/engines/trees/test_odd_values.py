"""Close, infinite and missing values, in every family of trees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fivefold as ff

pytestmark = pytest.mark.filterwarnings("error")

FAMILIES = {
    "DecisionTree": {},
    "RandomForest": {"n_estimators": 10},
    "ExtraTrees": {"n_estimators": 10},
    "GradientBoosting": {"n_estimators": 30, "learning_rate": 0.5},
}
LARGEST = np.finfo(float).max


@pytest.fixture(params=[family + kind for family in FAMILIES for kind in ("Classifier", "Regressor")])
def model(request):
    settings = next(settings for family, settings in FAMILIES.items() if request.param.startswith(family))
    return getattr(ff, request.param)(random_state=0, **settings)


def fit(model, values, labels, counts=40):
    return model.fit(np.repeat(values, counts)[:, None], np.repeat(labels, counts))


def predict(model, values):
    """The same for few rows and for many, which take different predictors."""
    X = np.array(values)[:, None]
    assert_array_equal(model.predict(np.tile(X, (512, 1)))[: len(X)], model.predict(X))
    return model.predict(X)


@pytest.mark.parametrize(
    "pair",
    [
        (0, 1e-7),
        (1.7e9, 1.7e9 + 1),
        (0, 5e-324),
        (1 + 2**-52, 1 + 2**-51),
        tuple(np.array([1, 1 + 2**-23], np.float32)),
        (-LARGEST, LARGEST),
        (LARGEST, np.inf),
        (-np.inf, -LARGEST),
        (-np.inf, np.inf),
        (np.inf, np.nan),
        (-np.inf, np.nan),
    ],
    ids=str,
)
def test_two_different_values_are_split_perfectly(model, pair):
    assert_allclose(predict(fit(model, pair, [0, 1]), pair), [0, 1], atol=1e-6)


def test_infinities_and_missing_values_are_learnt_apart(model):
    values = [-np.inf, -1, 1, np.inf, np.nan]
    assert_allclose(predict(fit(model, values, np.arange(5)), values), np.arange(5), atol=1e-6)


def test_an_infinity_not_seen_in_training_is_a_number_beyond_all_others(model):
    fit(model, [-1, 0, 1, np.nan], np.arange(4))
    assert_array_equal(predict(model, [-np.inf, np.inf]), predict(model, [-1.0, 1.0]))


@pytest.mark.parametrize("counts", [(90, 30), (30, 90)])
def test_a_missing_value_not_seen_in_training_joins_the_larger_side(model, counts):
    assert_allclose(predict(fit(model, [0.0, 1.0], [0, 1], counts), [np.nan]), np.argmax(counts), atol=1e-6)


def test_a_new_category_is_a_missing_one(model):
    fit(model, np.array(["a", "b", "c", None], object), [0, 1, 0, 2])
    with pytest.warns(ff.FivefoldWarning, match="not seen"):
        assert_allclose(predict(model, np.array(["a", "b", None, "z"], object)), [0, 1, 2, 2], atol=1e-4)


def test_the_two_zeros_are_one_value(model):
    for categorical in (None, [0]):
        fit(model.set_params(categorical_features=categorical), [-0.0, 0.0, 1.0], [0, 1, 2])
        assert_array_equal(predict(model, [-0.0]), predict(model, [0.0]))
