"""`explain` on trained models: through every encoding, wrapper and blend, and from released files."""

import datetime
import json
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import fivefold as ff
from fivefold.base import catalog
from fivefold.base.columns import Table
from fivefold.data.features.encoding import Encoding
from fivefold.data.features.inputs import InputColumns
from fivefold.data.features.supervised import Supervision
from fivefold.learners.linear.predictor import LinearPredictor
from fivefold.model.blend import Blend
from fivefold.model.explanation import links, reference, sampling
from fivefold.model.explanation.attribution import explainer_of_model, gathered
from fivefold.model.explanation.parts import Parts
from fivefold.model.explanation.players import players_of
from fivefold.model.predictors import Constant, Encoded, Smoothed, Unskewed

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
FORMS = ("trees", "means", "dense", "ranks", "ramps", "sparse", "codes", "counts")
ROLES = {"note": "text", "年龄": "number", "start": "date", "city": "category", "end": "date", "shop": "category"}


def table(n=240):
    random = np.random.default_rng(2)
    age, days = random.lognormal(3.5, 0.4, n), random.integers(700, size=(2, n))
    start, end = ([datetime.date(2020, 1, 1) + datetime.timedelta(int(day)) for day in own] for own in days)
    city, good = random.choice(["北京", "=x", "c"], n, p=[0.7, 0.2, 0.1]), random.random(n) < 0.5
    notes = [f"{'very good' if one else 'rather bad'} thing {random.integers(9)}" for one in good]
    columns = [
        notes,
        np.where(np.arange(n) % 8, age, np.nan),
        start,
        city,
        end,
        random.integers(40, size=n).astype(str),
    ]
    return pl.DataFrame(dict(zip(ROLES, columns, strict=True))), age / 10 + 2 * good + (city == "c") + days[0] / 700


FRAME, SIGNAL = table()
TARGETS = {"regression": SIGNAL, "binary": 1 * (SIGNAL > 5), "multiclass": np.digitize(SIGNAL, [4.3, 5.8])}
COLUMNS = InputColumns.learn(Table.of(FRAME).columns, ROLES)
X = COLUMNS.read(Table.of(FRAME))
_encodings = {}


@pytest.fixture(autouse=True)
def few_walks(monkeypatch):
    monkeypatch.setattr(sampling, "_SECONDS_A_ROW", 2e-5)


def encoded(form, task):
    if (form, task) not in _encodings:
        halves = np.arange(0, len(X), 2), np.arange(1, len(X), 2)
        supervision = Supervision.of(
            TARGETS[task], task != "regression", np.ones(len(X)), lambda: [halves, halves[::-1]]
        )
        _encodings[form, task] = Encoding.learn(X, COLUMNS.schema.kinds, form, supervision)
    return _encodings[form, task]


def member(name, form, task, power=0.6):
    """As the search wraps it: a class that it never saw comes first, and a number is learnt as its log."""
    learner, (encoding, matrix) = next(one for one in catalog.learners() if one.estimator == name), encoded(form, task)
    model, settings = learner.load()(), {"random_state": 0, "n_estimators": 8, **learner.quick, "tol": 1e-3}
    settings["categorical_features"] = encoding.category_flags
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params().keys()})
    if task == "regression":
        return Encoded(encoding, Unskewed(model.fit(matrix, np.log(SIGNAL + 1))._predictor, "log", 1.0, 1.3, 2.2, 1.1))
    predictor = model.fit(matrix, TARGETS[task])._predictor
    return Encoded(encoding, Smoothed(predictor, np.arange(predictor.n_outputs + 1) > 0, len(X), power))


def parts_of(predictor, rows, background=None):
    return Parts(*gathered(explainer_of_model(predictor, COLUMNS, background), rows), predictor.predict(rows))


def assert_adds_up(predictor, rows=X[:20], background=None):
    found = parts_of(predictor, rows, background)
    assert found.contributions.shape == (len(rows), len(ROLES), predictor.n_outputs)
    assert_allclose(found.baseline + found.contributions.sum(axis=1), found.outputs, rtol=0, atol=1e-8)
    if predictor.n_outputs > 1:
        assert_allclose(found.contributions.sum(axis=2), 0, atol=1e-9)
    return found


def form_for(learner):
    for wanted, form in ({"codes": "codes", "counts": "counts", "categories": "trees", "sparse": "sparse"}).items():
        if wanted in learner.inputs:
            return form
    return "ramps"


@pytest.mark.parametrize(
    ("learner", "task"),
    [pytest.param(one, task, id=f"{one.estimator}-{task}") for one in catalog.learners() for task in one.tasks],
)
def test_every_learner_adds_up_inside_a_model(learner, task):
    predictor = member(learner.estimator, form_for(learner), task)
    found = assert_adds_up(predictor)
    assert found.contributions.any()
    assert_allclose(parts_of(predictor, X[7:8]).contributions[0], found.contributions[7], rtol=0, atol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_each_feature_belongs_to_the_column_that_moves_it(form):
    encoding = encoded(form, "multiclass").encoding
    players, names = players_of(encoding), [*COLUMNS.schema.names, "note"]
    assert len(players) == encoding.n_outputs
    for place, name in enumerate(names):
        moved = encoding.apply(COLUMNS.read(Table.of(FRAME.with_columns(pl.col(name).reverse())))) - encoding.apply(X)
        changed = np.nan_to_num(moved if isinstance(moved, np.ndarray) else moved.toarray()).any(axis=0)
        assert set(players[changed]) == {place} | ({len(names)} if ROLES[name] == "date" else set())


@pytest.mark.parametrize("form", ["dense", "ranks", "ramps", "sparse"])
def test_a_linear_member_gives_what_each_column_alone_changes(form):
    encoding, matrix = encoded(form, "regression")
    predictor = Encoded(encoding, ff.Ridge().fit(matrix, SIGNAL)._predictor)
    found = assert_adds_up(predictor, X[:1], background=X)
    assert found.baseline == pytest.approx(predictor.predict(X).mean())
    for names in (["note"], ["年龄"], ["city"], ["shop"], ["start", "end"]):
        known = COLUMNS.read(Table.of(FRAME.with_columns(pl.col(names).gather([0] * len(X)))))
        own = sum(found.contributions[0, COLUMNS.names.index(name), 0] for name in names)
        assert own == pytest.approx(predictor.predict(known).mean() - found.baseline[0], abs=1e-6)


@cache
def blend_for(task):
    """Of trees, a network, a linear model, a kernel machine and a constant."""
    kind, others = (
        ("Regressor", ["Ridge", "SVR"]) if task == "regression" else ("Classifier", ["LogisticRegression", "SVC"])
    )
    names = [f"GradientBoosting{kind}", f"RandomForest{kind}", f"MLP{kind}", *others]
    members = [
        member(name, form, task)
        for name, form in zip(names, ["means", "trees", "ranks", "sparse", "ranks"], strict=True)
    ]
    constant = Constant(members[0].encoding.n_outputs, members[0].predict(X[:1])[0])
    blend = Blend.of([*members, Encoded(members[0].encoding, constant)], [4, 1, 2, 1, 1, 1])
    return blend if task == "regression" else Smoothed(blend, np.ones(blend.n_outputs, bool), len(X), 1.3)


@pytest.mark.parametrize("task", TARGETS)
def test_a_blend_adds_up_on_any_threads_and_with_any_background(task, monkeypatch):
    blend = blend_for(task)
    found = assert_adds_up(blend, X)
    assert COLUMNS.names[np.abs(found.contributions).sum(axis=(0, 2)).argmax()] in ("note", "年龄")
    assert_adds_up(blend, background=X[:1])
    assert_adds_up(blend, background=X)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_allclose(parts_of(blend, X[200:]).contributions, found.contributions[200:], rtol=0, atol=1e-12)


@pytest.mark.parametrize("power", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("name", ["DecisionTreeClassifier", "AdaBoostClassifier", "LogisticRegression"])
def test_extreme_powers_of_certain_probabilities_and_wild_rows(name, power):
    rows = X[np.arange(30)]
    rows.X[:3, 0] = 1e300, -1e12, 1e5
    for task, background in (("binary", X), ("multiclass", X[:40]), ("multiclass", None)):
        assert_adds_up(member(name, "dense" if name.startswith("Log") else "trees", task, power), rows, background)


def test_a_link_takes_the_secant_and_the_slope_where_contributions_cancel():
    scores = Parts(np.ones(1), np.array([[3.0, -1.0, 0.0], [2.0, -2.0, 0.0]])[..., None], np.array([[3.0], [1.0]]))
    secant, slope = (expit(3) - expit(1)) / 2, expit(1) * expit(-1)
    logistic = links.linked(LinearPredictor(np.ones((1, 3)), np.zeros(1), "sigmoid"), scores)
    assert_allclose(logistic.contributions[..., 1], [[3 * secant, -secant, 0], [2 * slope, -2 * slope, 0]])
    squared = links.linked(Unskewed(Constant(3, np.ones(1)), "sqrt", 0.0, 0.0, 9.0), scores)
    assert_allclose(squared.contributions[..., 0], [[12, -4, 0], [4, -4, 0]], rtol=1e-6)


@pytest.mark.parametrize("task", TARGETS)
@pytest.mark.parametrize("form", ["trees", "dense"])
def test_through_a_link_the_baseline_is_still_the_mean_prediction(task, form):
    names = (
        ("GradientBoostingRegressor", "Ridge")
        if task == "regression"
        else ("GradientBoostingClassifier", "LogisticRegression")
    )
    predictor = member(names[form == "dense"], form, task, power=3.0)
    few = assert_adds_up(predictor, X[:30], background=X[:30])
    assert_allclose(few.baseline, predictor.predict(X[:30]).mean(axis=0), rtol=1e-9)
    assert_allclose(few.contributions.mean(axis=0), 0, atol=1e-9)
    assert_allclose(assert_adds_up(predictor, background=X).baseline, predictor.predict(X).mean(axis=0), atol=0.03)


@pytest.mark.parametrize(
    ("name", "form"), [("Ridge", "dense"), ("Ridge", "counts"), ("RandomForestRegressor", "trees")]
)
def test_for_an_older_file_typical_values_are_guessed_from_the_steps(name, form):
    made_up = reference.made_up_rows(member(name, form, "regression"), replace(COLUMNS, typical=None)).X
    for column in (0, 1, 3):
        low, high = np.nanquantile(X.X[:, column], [0.2, 0.8])
        assert low < np.median(made_up[:, column]) < high and np.ptp(made_up[:, column]) > 0
    assert set(made_up[:, 2]) == {0, 1, 2}


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_a_value_that_nearly_all_rows_have_is_no_reason(tmp_path):
    random, rare = np.random.default_rng(0), np.arange(1000) % 100 == 0
    size, gain = random.normal(size=1000), np.where(random.random(1000) < 0.1, random.exponential(size=1000), 0)
    table = {"street": np.where(rare, "gravel", "paved"), "size": size, "gain": gain, "y": size + gain - 10 * rare}
    ff.save(ff.train(table, "y", trials=1, folds=2, models="ridge"), tmp_path / "m.ffm")
    found = assert_model_adds_up(ff.load(tmp_path / "m.ffm"), table)
    expected = np.column_stack([-10 * rare, size - size.mean(), gain - gain.mean()])
    assert_allclose(found.contributions, expected, rtol=0.1, atol=0.05)


def assert_model_adds_up(model, rows, **options):
    found = ff.explain(model, rows, **options)
    expected = model.predict(rows) if model.task == "regression" else model.predict_proba(rows)
    assert_allclose(found.baseline + found.contributions.sum(axis=1), expected, rtol=0, atol=1e-8, strict=True)
    return found


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("model-*.ffm")), ids=lambda path: path.stem)
def test_a_released_file_explains_with_nothing_else_at_hand(path):
    model, rows = ff.load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    if isinstance(rows, str):  # a folder of files, whose features serve as well
        rows = Table.of({name: ["0.5", "2"] for name in model._columns.names})
    assert_model_adds_up(model, rows)


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
@pytest.mark.parametrize("task", TARGETS)
def test_from_train_to_a_file_and_one_row(task, tmp_path):
    frame = FRAME.with_columns(y=TARGETS[task], same=1)
    model = ff.train(frame, target="y", trials=2, folds=2, task=task)
    found = assert_model_adds_up(model, frame)
    assert found.columns == list(ROLES) and (found.classes is None) == (task == "regression")
    assert assert_model_adds_up(model, frame[:2], background=frame).reference == "the background"
    ff.save(model, tmp_path / "m.ffm")
    alone = ff.explain(ff.load(tmp_path / "m.ffm"), dict(reversed(frame.row(9, named=True).items())))
    assert_allclose(alone.contributions[0], found.contributions[9], rtol=0, atol=1e-12)
    assert not assert_model_adds_up(replace(model, _predictor=model._baseline), frame).contributions.any()
    for rows, background, message in ((frame[:0], None, "no rows to explain"), (frame, frame[:0], "background has no")):
        with pytest.raises(ff.InputError, match=message):
            ff.explain(model, rows, background=background)


@pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")
def test_a_saved_blend_gives_the_same_bits(tmp_path):
    model = ff.train(FRAME.with_columns(y=SIGNAL), target="y", trials=1, folds=2, models="ridge")
    model = replace(model, _columns=COLUMNS, _predictor=blend_for("regression"), _intervals=None)
    ff.save(model, tmp_path / "m.ffm")
    found = assert_model_adds_up(ff.load(tmp_path / "m.ffm"), FRAME[:9])
    assert_array_equal(found.contributions, ff.explain(model, FRAME[:9]).contributions)
