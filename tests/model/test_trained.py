import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss

import fivefold as ff
from fivefold import FivefoldWarning, InputError

random = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "a:b": random.integers(0, 9, 200),
        "x[0]": random.normal(size=200),
        '"q"': random.choice(["yes", "no"], 200),
        "年龄": random.choice(["01234", "NA", "7"], 200),
        "cost $5": random.random(200) > 0.5,
    }
)
TABLE = TABLE.with_columns(y=pl.when(pl.col("a:b") + pl.col("x[0]") > 4).then(pl.lit("高")).otherwise(pl.lit("低")))


@pytest.fixture(scope="module", params=["logistic", None])
def model(request):
    return ff.train(TABLE, "y", trials=1, folds=2, models=request.param)


@pytest.mark.filterwarnings("error")
def test_the_same_rows_in_any_form_get_the_same_answer(model, tmp_path):
    expected = model.predict_proba(TABLE)
    TABLE.write_csv(tmp_path / "t.csv")
    shuffled = TABLE.select(reversed(TABLE.columns)).with_columns(extra=1).drop("y")
    shouted = TABLE.with_columns(pl.col('"q"').str.to_uppercase() + " ")
    for form in (TABLE.to_pandas(), TABLE.to_dicts(), tmp_path / "t.csv", shuffled, shouted):
        assert_array_equal(model.predict_proba(form), expected)
    assert_array_equal(model.predict_proba(TABLE.row(7, named=True)), expected[7:8])
    assert_array_equal(model.predict(TABLE), model.classes_[expected.argmax(axis=1)])
    assert model.predict_proba(TABLE.head(0)).shape == (0, 2)


def test_an_absent_column_is_named(model):
    with pytest.raises(InputError, match="column '年龄' is not in the data"):
        model.predict(TABLE.drop("年龄"))


def test_a_first_null_infinity_and_a_new_category_count_as_missing(model):
    row = TABLE.row(0, named=True)
    missing = model.predict_proba(row | {"a:b": None, '"q"': None})
    assert np.isfinite(missing).all()
    with pytest.warns(FivefoldWarning, match="1 of 1 rows hold values not seen in training"):
        assert_array_equal(model.predict_proba(row | {"a:b": np.inf, '"q"': "maybe"}), missing)


def test_evaluate(model):
    scores = model.evaluate(TABLE)
    assert scores["log_loss"]["value"] == pytest.approx(log_loss(TABLE["y"], model.predict_proba(TABLE)))
    assert scores["accuracy"]["baseline"] == pytest.approx(TABLE["y"].value_counts()["count"].max() / 200)
    one_class = model.evaluate(TABLE.filter(y="高"))
    assert one_class["roc_auc"]["value"] is None and "one class" in one_class["roc_auc"]["reason"]
    assert one_class["accuracy"]["value"] > 0.8


def test_a_class_that_the_model_never_saw_counts_as_wrong(model):
    right = TABLE.with_columns(y=pl.Series(model.predict(TABLE).tolist()))
    with pytest.warns(FivefoldWarning, match="50 rows of classes new to the model"):
        scores = model.evaluate(pl.concat([right, right.head(50).with_columns(y=pl.lit("中"))]))
    assert scores["accuracy"]["value"] == 0.8
    with pytest.raises(InputError, match="holds '1', but the model's classes are '低', '高'"):
        model.evaluate(TABLE.with_columns(y=1))


def test_a_regression_model_has_no_classes():
    model = ff.train(TABLE, "x[0]", trials=1, folds=2, models="ridge")
    assert not hasattr(model, "classes_") and model.predict(TABLE).shape == (200,)
    with pytest.raises(InputError, match="use predict"):
        model.predict_proba(TABLE)
