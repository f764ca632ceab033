import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, sparse, stats
from sklearn import linear_model

import fivefold
from fivefold import InputError, LinearRegression

NIST = ["Norris", "Longley", "Filip", "Wampler1", "Wampler2", "Wampler3", "Wampler4", "Wampler5"]


def plane(n_rows, n_columns, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, n_columns)) + random.standard_normal(n_columns)
    return X, X @ random.standard_normal(n_columns) + 3 + random.standard_normal(n_rows), random.uniform(0, 2, n_rows)


def read_nist(path):
    """X, y, the certified (estimate, standard error) of each coefficient, and the residual standard deviation."""
    text = path.read_text()
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)\s+(\S+)\s*$", text, re.MULTILINE), float)
    data = np.loadtxt(text.splitlines()[60:])
    X = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** np.arange(1, len(certified))
    return X, data[:, 0], certified, float(re.search(r"Standard Deviation\s+([\d.E+-]+)", text)[1])


def digits(values, certified):
    """The least log relative error, at most the 15 digits that are certified."""
    errors = np.abs(values - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(np.max(errors), 1e-15))


@pytest.mark.parametrize("name", NIST)
def test_nist_digits_are_within_one_of_lapacks_qr(shared_data, name):
    X, y, certified, residual_std = read_nist(shared_data / "special" / "nist" / f"{name}.dat")
    A = np.column_stack([np.ones(len(X)), X])
    Q, R = np.linalg.qr(A)
    by_qr = linalg.solve_triangular(R, Q.T @ y)
    std_by_qr = np.linalg.norm(y - A @ by_qr) / np.sqrt(len(A) - len(R))
    errors_by_qr = std_by_qr * np.linalg.norm(linalg.solve_triangular(R, np.eye(len(R))), axis=1)

    for given in (X, sparse.csr_array(X)):
        model = LinearRegression().fit(given, y)
        summary = model.summary()
        assert model.rank_ == X.shape[1]
        assert digits(summary.coefficients, certified[:, 0]) >= digits(by_qr, certified[:, 0]) - 1
        assert digits(summary.standard_errors, certified[:, 1]) >= digits(errors_by_qr, certified[:, 1]) - 1
        assert digits(summary.residual_std, residual_std) >= digits(std_by_qr, residual_std) - 1


@pytest.mark.parametrize("shape", [(50, 4), (20_000, 12), (10, 30), (10, 10), (11, 10)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_agrees_with_scikit_learn(shape, fit_intercept, container):
    X, y, weights = plane(*shape)
    ours = LinearRegression(fit_intercept=fit_intercept).fit(container(X), y, weights)
    theirs = linear_model.LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights)
    assert ours.rank_ == theirs.rank_
    for attribute in ("coef_", "intercept_", "singular_"):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("n_targets", [1, 3])
def test_a_target_with_columns_keeps_them(n_targets):
    X, Y = plane(40, 4)[0], plane(40, n_targets, 1)[0]
    model = LinearRegression().fit(X, Y)
    assert (model.coef_.shape, model.intercept_.shape) == ((n_targets, 4), (n_targets,))
    assert model.predict(X).shape == Y.shape
    alone = LinearRegression().fit(X, Y[:, -1]).summary()
    assert_allclose(model.summary(target=n_targets - 1).p_values, alone.p_values)


@pytest.mark.parametrize("n_rows", [60, 40_000])
def test_dependent_columns_get_the_shortest_solution(n_rows):
    X, y, _ = plane(n_rows, 3)
    X = np.column_stack([X, 10 * X[:, 0], np.full(n_rows, 0.1), np.eye(3)[np.arange(n_rows) % 3]])
    model = LinearRegression().fit(X, y)
    assert model.rank_ == 5
    assert_allclose(model.coef_, np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y, atol=1e-9)

    errors = model.summary().standard_errors[1:]
    assert np.isfinite(errors).tolist() == [False, True, True, False, False, False, False, False]
    assert_allclose(errors[1:3], LinearRegression().fit(X[:, [0, 1, 2, 5, 6]], y).summary().standard_errors[2:4])
    assert "cannot be estimated" in str(model.summary())


@pytest.mark.parametrize(
    "spoil",
    [
        lambda X: X + 1e9,
        lambda X: X.astype(np.float32),
        lambda X: X * [1e9, 1e9, 1e-9, 1e9],
        lambda X: X * 1e200,
        lambda X: X * 1e-200,
    ],
)
@pytest.mark.parametrize("n_rows", [100, 30_000])
def test_rank_survives_rounding_and_units(spoil, n_rows):
    X, y, _ = plane(n_rows, 3)
    dependent = spoil(np.column_stack([X, X[:, 0] + X[:, 1]]))
    model = LinearRegression().fit(dependent, y)
    assert model.rank_ == 3
    assert_allclose(model.predict(dependent), LinearRegression().fit(X, y).predict(X), atol=1e-5)


@pytest.mark.parametrize("difference", [1e-2, 1e-4, 1e-7, 1e-10])
def test_nearly_dependent_columns_are_told_apart_in_large_data(difference):
    X, y, _ = plane(30_000, 3)
    close = np.column_stack([X[:, :2], X[:, 1] + difference * X[:, 2], X[:, 0]])
    model = LinearRegression().fit(close, y)
    assert model.rank_ == 3
    assert_allclose(model.predict(close), LinearRegression().fit(X, y).predict(X), atol=1e-14 / difference)


@pytest.mark.parametrize("n_rows", [30, 30_000])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_summary_follows_the_textbook(n_rows, fit_intercept):
    X, y, weights = plane(n_rows, 3)
    X[:, 2], weights[:4] = np.cos(np.arange(n_rows)), 0
    A = np.column_stack([np.ones(n_rows), X]) if fit_intercept else X
    inverse = np.linalg.inv(A.T * weights @ A)
    estimates, freedom = inverse @ (weights * y @ A), n_rows - 4 - A.shape[1]
    squares = weights @ (y - A @ estimates) ** 2
    errors = np.sqrt(inverse.diagonal() * squares / freedom)

    summary = LinearRegression(fit_intercept=fit_intercept).fit(X, y, weights).summary(0.9)
    assert summary.degrees_of_freedom == freedom
    assert_allclose(summary.standard_errors, errors)
    assert_allclose(summary.p_values, 2 * stats.t.sf(np.abs(estimates / errors), freedom), rtol=1e-6)
    assert_allclose([summary.lower, summary.upper], stats.t.interval(0.9, freedom, estimates, errors))
    baseline = np.average(y, weights=weights) * fit_intercept
    assert_allclose(summary.r_squared, 1 - squares / (weights @ (y - baseline) ** 2))


def test_summary_names_its_rows_and_survives_the_model_file(tmp_path):
    X, y, _ = plane(30, 2)
    model = LinearRegression().fit(pd.DataFrame(X, columns=["age", "height"]), y)
    assert [line.split()[0] for line in str(model.summary()).splitlines()[1:4]] == ["intercept", "age", "height"]
    fivefold.save(model, tmp_path / "model.ffm")
    assert str(fivefold.load(tmp_path / "model.ffm").summary()) == str(model.summary())


@pytest.mark.filterwarnings("error")
def test_summary_without_enough_rows_says_so():
    assert "rows are too few" in str(LinearRegression().fit(*plane(3, 2)[:2]).summary())


def test_summary_refuses_bad_requests():
    X, y, _ = plane(30, 2)
    for arguments, message in (({"level": 95}, "level must be"), ({"target": 1}, "target must be")):
        with pytest.raises(InputError, match=message):
            LinearRegression().fit(X, y).summary(**arguments)
    with pytest.raises(InputError, match="no summary"):
        LinearRegression().fit(X, y).set_params(positive=True).fit(X, y).summary()


@pytest.mark.parametrize("seed", range(10))
def test_positive_is_non_negative_least_squares(seed):
    X, y, _ = plane([15, 80][seed % 2], 25, seed)
    X += 5 * X[:, :1]
    model = LinearRegression(positive=True).fit(X, y)
    _, distance = optimize.nnls(X - X.mean(axis=0), y - y.mean())
    assert model.coef_.min() >= 0
    assert_allclose(np.linalg.norm(y - model.predict(X)), distance, rtol=1e-9, atol=1e-7)


@pytest.mark.parametrize("shape", [(9000, 2100), (1500, 9000)])
def test_a_large_sparse_matrix_is_solved_as_by_lsqr(shape):
    random = np.random.default_rng(0)
    X, y = sparse.random_array(shape, density=0.003, rng=random, format="csr"), random.standard_normal(shape[0])
    ours, theirs = LinearRegression(tol=1e-10).fit(X, y), linear_model.LinearRegression(tol=1e-12).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize("n_rows", [50, 40_000])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_column_that_varies_only_in_rows_of_no_weight_is_constant(n_rows, container):
    X, y, weights = plane(n_rows, 3)
    X[:, 0], X[:5, 0], weights[:5] = 0.3, 0, 0
    model = LinearRegression().fit(container(X), y, weights)
    assert_allclose(model.coef_, [0, *LinearRegression().fit(X[:, 1:], y, weights).coef_], atol=1e-12)


def test_threads_change_no_bit_of_a_qr():
    X, y, _ = plane(20_000, 30)
    X[:, 0] = X[:, 1] + 1e-6 * X[:, 0]
    assert_array_equal(*(LinearRegression(n_jobs=n_jobs).fit(X, y).coef_ for n_jobs in (1, 2)))


def test_the_summary_lines_up_under_chinese_names():
    X = {"年龄": [1, 2, 3, 5, 8], "每月的收入": [2, 1, 4, 3, 3], "x": [0, 1, 1, 0, 0]}
    lines = repr(LinearRegression().fit(X, [1, 3, 2, 5, 4]).summary()).splitlines()[:-1]
    assert len({len(line.encode("gbk")) for line in lines}) == 1
