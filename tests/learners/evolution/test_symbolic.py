import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fivefold as ff

SMALL = {"population_size": 200, "n_iter_no_change": 3, "random_state": 0}


def value_of(formula, X):
    return eval(formula, vars(np) | {f"x{index}": column for index, column in enumerate(X.T)}) + np.zeros(len(X))


def noisy(n_rows=200):
    random = np.random.default_rng(0)
    X = random.uniform(-2, 2, (n_rows, 4))
    return X, 3 * X[:, 0] * X[:, 1] + 2 * np.sin(X[:, 2]) + 0.2 * random.standard_normal(n_rows)


# Nguyen's problems but the seventh, which is seldom recovered; benchmarks/evolution.py runs all ten.
@pytest.mark.parametrize(
    ("formula", "low", "high", "shape"),
    [
        ("x0**3 + x0**2 + x0", -1, 1, (20, 1)),
        ("x0**4 + x0**3 + x0**2 + x0", -1, 1, (20, 1)),
        ("x0**5 + x0**4 + x0**3 + x0**2 + x0", -1, 1, (20, 1)),
        ("x0**6 + x0**5 + x0**4 + x0**3 + x0**2 + x0", -1, 1, (20, 1)),
        ("sin(x0**2)*cos(x0) - 1", -1, 1, (20, 1)),
        ("sin(x0) + sin(x0 + x0**2)", -1, 1, (20, 1)),
        ("sqrt(x0)", 0, 4, (20, 1)),
        ("sin(x0) + sin(x1**2)", -1, 1, (100, 2)),
        ("2*sin(x0)*cos(x1)", -1, 1, (100, 2)),
        ("6.674e-11*x0*x1/x2**2", 1e3, 5e3, (100, 5)),
        ("4.2*exp(-0.003*x0) + 20", 0, 900, (50, 1)),
    ],
)
def test_a_law_is_recovered_and_holds_on_twice_the_range(formula, low, high, shape):
    random = np.random.default_rng(0)
    X, wider = random.uniform(low, high, shape), random.uniform(min(low, 2 * low), 2 * high, (500, shape[1]))
    model = ff.SymbolicRegressor(random_state=0).fit(X, value_of(formula, X))
    assert model.score(wider, value_of(formula, wider)) > 0.9999, model.formula_


def test_the_formula_is_short_and_in_the_tables_names():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (60, 3)), columns=["质量", "speed m/s", "log"])
    model = ff.SymbolicRegressor(random_state=0).fit(frame, frame["质量"] * frame["speed m/s"] ** 2 / 2 + frame["log"])
    assert str(model) == "y = 0.5*质量*`speed m/s`**2 + `log`"


def test_the_front_holds_what_its_formulas_score():
    X, y = noisy()
    model = ff.SymbolicRegressor(max_size=30, **SMALL).fit(X, y)
    sizes, errors, formulas = zip(*(one.values() for one in model.front_), strict=True)
    assert sizes[0] == 1 and sizes[-1] <= 30 and (np.diff(sizes) > 0).all() and (np.diff(errors) < 0).all()
    assert_allclose(errors, [root_mean_squared_error(y, value_of(formula, X)) for formula in formulas])
    assert model.formula_ == formulas[np.argmin(2 * np.log(errors) + (3 / len(y) + 0.001) * np.array(sizes))]
    assert_allclose(model.predict(X), value_of(model.formula_, X), atol=1e-12)
    assert "x3" not in model.formula_ and root_mean_squared_error(y, model.predict(X)) < 0.22
    assert len(model.loss_curve_) == model.n_iter_ and (np.diff(model.loss_curve_) <= 0).all()


def test_parsimony_shortens_the_formula():
    X, y = noisy()
    free, usual, crushing = (ff.SymbolicRegressor(parsimony=p, **SMALL).fit(X, y).formula_ for p in (0, 1, 1000))
    assert len(free) > len(usual) > len(crushing)
    assert float(crushing) == pytest.approx(y.mean(), abs=0.05)


def test_noise_gives_a_constant():
    X = noisy()[0]
    assert "x" not in ff.SymbolicRegressor(**SMALL).fit(X, np.random.default_rng(5).standard_normal(len(X))).formula_


def test_only_the_named_functions_are_used():
    formulas = [one["formula"] for one in ff.SymbolicRegressor(functions=["mul"], **SMALL).fit(*noisy()).front_]
    assert len(formulas) > 2 and not any("(" in formula or "/" in formula for formula in formulas)


@pytest.mark.parametrize(("scale", "shift"), [(1e-150, 0), (1e200, 0), (1, 1e9)])
def test_the_target_may_be_in_any_units(scale, shift):
    X, y = noisy()
    predicted = ff.SymbolicRegressor(**SMALL).fit(X, scale * y + shift).predict(X)
    assert root_mean_squared_error(y, (predicted - shift) / scale) < 0.25


def test_rounding_in_the_data_is_not_fitted():
    x = np.random.default_rng(0).uniform(0, 10, 100)
    single = x.astype(np.float32)
    assert ff.SymbolicRegressor(random_state=0).fit(single[:, None], single**2 + 1).formula_ == "x0**2 + 1"
    shifted = ff.SymbolicRegressor(random_state=0).fit(x[:, None] + 1.7e9, 3 * x + 2)
    assert re.fullmatch(r"[\d.]+\*x0 - [\d.]+", shifted.formula_)


def test_constants_are_fitted_on_more_rows_than_the_search_sees():
    X, y = noisy(10_000)
    model = ff.SymbolicRegressor(max_samples=100, **SMALL).fit(X, y)
    assert root_mean_squared_error(y, model.predict(X)) < 0.202


def test_the_order_of_rows_changes_nothing():
    X, y = noisy()
    assert ff.SymbolicRegressor(**SMALL).fit(X, y).front_ == ff.SymbolicRegressor(**SMALL).fit(X[::-1], y[::-1]).front_


def test_a_search_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert ff.SymbolicRegressor(max_iter=2, **SMALL).fit(*noisy()).n_iter_ == 2


@pytest.mark.parametrize("settings", [{"functions": ["tan"]}, {"functions": "add"}, {"functions": []}, {"max_size": 2}])
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ff.InputError, match=f"{next(iter(settings))} must be"):
        ff.SymbolicRegressor(**settings).fit(*noisy())


def test_breast_cancer():
    model = make_pipeline(StandardScaler(), ff.SymbolicClassifier(random_state=0))
    assert cross_val_score(model, *load_breast_cancer(return_X_y=True), cv=3).mean() > 0.93


def test_two_classes_have_a_formula_for_the_log_odds():
    X, y = noisy(300)
    labels = np.where(y + np.random.default_rng(1).logistic(size=300) > 0, "是", "no")
    model = ff.SymbolicClassifier(**SMALL).fit(X, labels)
    assert str(model) == f"log odds of 是 = {model.formula_}" and model.score(X, labels) > 0.8
    assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-value_of(model.formula_, X))))
    error = next(one["error"] for one in model.front_ if one["formula"] == model.formula_)
    assert_allclose(error, log_loss(labels, model.predict_proba(X)))


def test_more_classes_have_a_formula_each(tmp_path):
    X, y = load_iris(return_X_y=True)
    model = ff.SymbolicClassifier(**SMALL).fit(X, np.array(["a", "b", "c"])[y])
    assert list(model.formula_) == list(model.front_) == ["a", "b", "c"]
    scores = np.column_stack([value_of(formula, X) for formula in model.formula_.values()])
    assert_array_equal(model.predict_proba(X).argmax(axis=1), scores.argmax(axis=1))
    assert (scores.argmax(axis=1) == y).mean() > 0.93
    ff.save(model, tmp_path / "m.ffm")
    assert ff.load(tmp_path / "m.ffm").front_ == model.front_


def test_a_rare_class_survives_the_sampling():
    X = np.random.default_rng(0).standard_normal((20_000, 3))
    rare = X[:, 0] + X[:, 1] > 4
    model = ff.SymbolicClassifier(max_samples=200, **SMALL).fit(X, rare)
    assert rare.sum() < 80 and roc_auc_score(rare, model.predict_proba(X)[:, 1]) > 0.995


def test_the_largest_log_odds_win_however_large():
    X = np.random.default_rng(0).standard_normal((300, 3))
    model, far = ff.SymbolicClassifier(functions=["add", "sub"], **SMALL).fit(X, X.argmax(axis=1)), 1000 * X
    scores = np.column_stack([value_of(formula, far) for formula in model.formula_.values()])
    assert ((scores > 40).sum(axis=1) > 1).any()
    assert_allclose(model.decision_function(far), scores)
    assert_array_equal(model.predict(far), scores.argmax(axis=1))
    assert_array_equal(model.predict_proba(far).argmax(axis=1), scores.argmax(axis=1))


def test_the_equation_names_its_target():
    table = pd.DataFrame({"面积": np.arange(20.0), "总价": 3 * np.arange(20.0)})
    assert str(ff.SymbolicRegressor(**SMALL).fit(table[["面积"]], table["总价"])) == "总价 = 3*面积"
