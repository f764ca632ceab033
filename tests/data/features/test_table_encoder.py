import datetime
import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import fivefold as ff

FORMS = ["sparse", "dense", "trees"]


def shoppers(n, seed=0):
    """The target follows the hour, the shop and the note."""
    random = np.random.default_rng(seed)
    when = np.datetime64("2021-01-01T00") + random.integers(24 * 900, size=n)
    shop, pleased = random.integers(60, size=n), random.random(n) < 0.5
    filler = ["".join(random.choice(list("的一是在有人这中大为上个我以要他时来"), 9)) for _ in range(n)]
    table = pl.DataFrame(
        {
            "age": pl.Series(np.where(random.random(n) < 0.1, np.nan, random.normal(40, 9, n))).fill_nan(None),
            "颜色": random.choice(["红", "blue"], n),
            "shop": [f"S{code}" for code in shop],
            "when": when.astype("datetime64[us]"),
            "note": [
                f"{a[:4]}{'很好不差' if good else '很差不好'}{a[4:]}" for a, good in zip(filler, pleased, strict=True)
            ],
        }
    )
    return table, (when.astype(int) % 24 == 8) * 4.0 + np.sin(shop) + 2 * pleased + random.normal(scale=0.2, size=n)


TABLE, Y = shoppers(1500)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def by_name(encoder, table):
    return dict(zip(encoder.get_feature_names_out(), dense(encoder.transform(table)).T, strict=True))


@estimator_checks.parametrize_with_checks([ff.TableEncoder(), ff.TableEncoder("trees")])
def test_estimator_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # without which one check skips itself
    check(estimator)


@pytest.mark.parametrize("check", ["transformer_get_feature_names_out", "set_output_transform_pandas"])
def test_names_as_scikit_learn_wants_them(check):
    getattr(estimator_checks, f"check_{check}")("TableEncoder", ff.TableEncoder())


@pytest.mark.parametrize(
    ("form", "learner"), [("sparse", ff.Ridge()), ("dense", ff.Ridge()), ("trees", ff.GradientBoostingRegressor())]
)
def test_each_form_lets_its_learner_find_the_hour_the_shop_and_the_words(form, learner):
    pipeline = make_pipeline(ff.TableEncoder(form), learner).fit(TABLE, Y)
    assert pipeline.score(*shoppers(500, 1)) > 0.85  # without any one of the three, under 0.77
    assert pipeline[0].kinds_ == {
        "age": "number",
        "颜色": "category",
        "shop": "category",
        "when": "date",
        "note": "text",
    }
    matrix = pipeline[0].transform(TABLE)
    assert sparse.issparse(matrix) == (form == "sparse") and np.isfinite(dense(matrix)).all() == (form != "trees")
    assert len(set(pipeline[0].get_feature_names_out())) == matrix.shape[1] == len(pipeline[0].categorical_)


def test_numbers_and_categories_are_encoded_by_the_training_rows_alone():
    encoder = ff.TableEncoder().fit({"x": [1.0, 3.0, None], "c": ["a", "a", "b"]})
    with pytest.warns(ff.FivefoldWarning, match="not seen in training"):
        features = by_name(encoder, {"c": ["B ", "new"], "x": [102, None]})
    expected = {"x": [100, 0], "x: missing": [0, 1], "c=a": [0, 0], "c=b": [1, 0]}
    assert {name: values.tolist() for name, values in features.items()} == expected
    trees = ff.TableEncoder("trees").fit({"x": [1.0, 3.0, None], "c": ["a", "a", "b"]})
    assert_array_equal(trees.transform({"x": [None], "c": ["b"]}), [[np.nan, 1]])
    assert trees.categorical_.tolist() == [False, True]


def test_calendar_parts_agree_with_pythons():
    random = np.random.default_rng(0)
    start = [datetime.datetime(1890, 1, 1) + datetime.timedelta(minutes=int(n)) for n in random.integers(9e7, size=300)]
    table = {"a": [*start, None], "b": [moment + datetime.timedelta(hours=36) for moment in [*start, start[0]]]}
    features = by_name(ff.TableEncoder("trees").fit(table), table)
    for name, part in {
        "month": lambda moment: moment.month,
        "day of year": lambda moment: moment.timetuple().tm_yday,
        "day of month": lambda moment: moment.day,
        "weekday": datetime.datetime.isoweekday,
        "hour": lambda moment: moment.hour,
        "minute": lambda moment: moment.minute,
        "trend": lambda moment: (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1),
    }.items():
        assert_allclose(features[f"a: {name}"], [*map(part, start), np.nan])
    assert_allclose(features["b: days after a"], [1.5] * 300 + [np.nan])


def test_parts_that_training_cannot_teach_are_left_out():
    days = {"d": [datetime.date(2024, 1, 20) + datetime.timedelta(day % 30) for day in range(90)]}
    assert list(ff.TableEncoder("trees").fit(days).get_feature_names_out()) == [
        "d: trend",
        "d: day of month",
        "d: weekday",
    ]


@pytest.mark.parametrize("classes", [None, 2, 40])
def test_a_training_row_never_sees_its_own_target(classes):
    random = np.random.default_rng(0)
    y = random.normal(size=len(TABLE)) if classes is None else random.integers(classes, size=len(TABLE)).astype(str)
    table = TABLE.select("note", pair=pl.int_range(pl.len()) // 2).cast(pl.String)
    encoder = ff.TableEncoder("trees", kinds={"pair": "category"})
    honest, leaky = encoder.fit_transform(table, y), encoder.transform(table)
    own = y if classes is None else y == max(set(y), key=y.tolist().count)

    def strongest(matrix):
        return np.abs(np.corrcoef(matrix[:, 1:].T, own)[-1, :-1]).max()

    assert honest.shape[1] == 1 + 2 * (16 if classes == 40 else 1)
    assert strongest(honest) < 0.12 and strongest(leaky) > 0.6


def test_target_means_are_shrunk_by_what_their_rows_are_worth():
    random = np.random.default_rng(0)
    levels = np.repeat(np.arange(2000), np.tile([1, 2, 4, 40], 500))
    y = random.normal(size=2000)[levels] + random.normal(scale=2, size=len(levels))
    encoder = ff.TableEncoder("trees", kinds={0: "category"}).fit(levels[:, None], y)
    sizes = np.bincount(levels)
    ideal = np.bincount(levels, y - y.mean()) / (sizes + 4) / y.std()  # the noise has four times the variance
    assert_allclose(encoder.transform(np.arange(2000)[:, None])[:, 0], ideal, rtol=0.1)
    with pytest.warns(ff.FivefoldWarning):
        assert encoder.transform([[-1]]) == 0


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("y", [Y, None], ids=["with y", "without"])
def test_a_row_is_the_same_in_any_batch_container_or_copy(form, y, tmp_path):
    encoder = ff.TableEncoder(form).fit(TABLE, y)
    expected = dense(encoder.transform(TABLE))[:20]
    ff.save(encoder, tmp_path / "e.ffm")
    for copy in (encoder, ff.load(tmp_path / "e.ffm"), pickle.loads(pickle.dumps(encoder))):
        for rows in (TABLE[:20].to_pandas(), TABLE[:20, ::-1], TABLE[:20].to_dicts(), TABLE[:20].rows()):
            assert_array_equal(dense(copy.transform(rows)), expected)
    assert_array_equal(dense(encoder.transform(TABLE[7])), expected[7:8])


def test_ids_are_left_out_with_a_warning_unless_kinds_says_otherwise():
    table = TABLE.select("age", id=pl.int_range(pl.len()))
    with pytest.warns(ff.FivefoldWarning, match="leaves out 'id'"):
        assert ff.TableEncoder("trees").fit_transform(table).shape[1] == 1
    assert list(
        ff.TableEncoder("trees", kinds={"id": "number", "age": "ignore"}).fit(table).get_feature_names_out()
    ) == ["id"]


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"kinds": {"agee": "number"}}, Y, "did you mean 'age'"),
        ({"kinds": {"age": "int"}}, Y, r"kinds\['age'\] must be"),
        ({"kinds": {"shop": "number"}}, Y, "column 'shop', row 1"),
        ({"form": "tree"}, Y, "form must be"),
        ({}, Y[1:], "X has 1500 rows but y has 1499"),
    ],
)
def test_mistakes_are_named(options, y, message):
    with pytest.raises(ff.InputError, match=message):
        ff.TableEncoder(**options).fit(TABLE, y)


@pytest.mark.parametrize("models", ["ridge", "boosting"])
def test_train_uses_the_features_and_stores_them(models, tmp_path):
    model, (new, y) = ff.train(TABLE.with_columns(y=Y), "y", trials=1, models=models), shoppers(300, 1)
    new.write_csv(tmp_path / "new.csv")
    ff.save(model, tmp_path / "m.ffm")
    assert model.test["r2"]["value"] > 0.85 and ff.metrics.r2_score(y, model.predict(new)) > 0.85
    assert_allclose(ff.load(tmp_path / "m.ffm").predict(tmp_path / "new.csv"), model.predict(new), rtol=1e-12)


def test_a_groups_own_rows_do_not_encode_each_other():
    """Each person has one target and one address, which says nothing of other people."""
    random = np.random.default_rng(0)
    person, x = np.repeat(np.arange(300), 6), random.normal(size=300)
    y = x + random.normal(size=300)
    table = pl.DataFrame({"person": person, "address": [f"A{one}" for one in person], "x": x[person], "y": y[person]})
    options = {"group": "person", "trials": 1, "models": "tree", "holdout": 0.4}
    used, ignored = (ff.train(table, "y", ignore=names, **options).test["rmse"]["value"] for names in ([], "address"))
    assert used == pytest.approx(ignored)
