"""The interpreter, the fitting of constants, and formulas as text."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import fivefold as ff
from fivefold.learners.evolution.algebra import multiplied_out, simplified
from fivefold.learners.evolution.expressions import Node, constant, flatten, parse, write
from fivefold.learners.evolution.fitness import COEFFICIENTS, fit, scratch_for, tune
from fivefold.learners.evolution.predictor import FormulaPredictor
from fivefold.learners.evolution.programs import COLUMN, CONSTANT, DIV, FUNCTIONS, run
from fivefold.learners.evolution.sampling import distinct_rows, pose

NAMES = ["x", "y"]


def trees(text):
    """From prefix notation, such as "mul x sin 2"."""
    codes = {name: code for code, name in enumerate(FUNCTIONS)} | {"x": COLUMN, "y": COLUMN + 1}
    words = text.split()
    values = [0.0 if word in codes else float(word) for word in words]
    return parse(np.array([codes.get(word, CONSTANT) for word in words]), np.array(values))[::-1]


def interpreted(tree, columns, wary=False):
    codes, values = flatten(tree)
    stack = np.zeros((len(codes), columns.shape[1]))
    return stack[0] if run(codes, values, columns, stack, 0, wary) == 1 else None


def random_tree(random, depth):
    if depth == 0 or random.random() < 0.15:
        return (
            constant(random.choice([-2.5, -1, 1, 0.5, 3]))
            if random.random() < 0.3
            else trees("x y")[random.integers(2)]
        )
    code = int(random.integers(len(FUNCTIONS) if random.random() < 0.6 else DIV + 1))
    return Node(code, tuple(random_tree(random, depth - 1) for _ in range(1 + (code <= DIV))))


@pytest.fixture(scope="module")
def tame():
    """Random trees with their values, where those are moderate enough to compare."""
    random = np.random.default_rng(0)
    columns = random.uniform(0.5, 2, (2, 16))
    pairs = ((tree, interpreted(tree, columns, True)) for tree in (random_tree(random, 4) for _ in range(800)))
    pairs = [(tree, values) for tree, values in pairs if values is not None and np.abs(values).max() < 1e4]
    assert len(pairs) > 300
    return columns, pairs


@pytest.mark.parametrize("name", ["sqrt", "exp", "log", "sin", "cos"])
def test_functions_agree_with_numpy(name):
    x = np.concatenate([np.geomspace(1e-300, 1e300, 800), np.linspace(0.01, 700, 800)])
    x = np.concatenate([x, -x])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x)
    slack = 1e-15 if name in ("sin", "cos") else 1e-307
    assert_allclose(interpreted(trees(f"{name} x")[0], x[None]), expected, rtol=2e-15, atol=slack)


@pytest.mark.parametrize("text", ["div 1 x", "log x", "sqrt x", "sin mul 1000 x"])
def test_a_function_that_breaks_between_the_rows_is_wild(text):
    assert interpreted(trees(text)[0], np.linspace(-1, 1, 8)[None], wary=True) is None
    assert interpreted(trees(text)[0], np.linspace(1, 1.001, 8)[None], wary=True) is not None


def test_python_reads_the_text_as_the_interpreter_reads_the_program(tame):
    columns, pairs = tame
    for tree, values in pairs:
        text = write(tree, NAMES)
        read = eval(text, vars(np) | dict(zip(NAMES, columns, strict=True)))
        assert_allclose(values, read, rtol=1e-7, atol=1e-7, err_msg=text)


def test_simplifying_keeps_the_value(tame):
    columns, pairs = tame
    for tree, values in pairs:
        assert_allclose(interpreted(simplified(tree), columns), values, 1e-7, 1e-7, err_msg=write(tree, NAMES))


def test_the_monomials_span_the_tree(tame):
    columns, pairs = tame
    for tree, values in pairs:
        basis = np.column_stack([interpreted(term, columns) for term in (constant(1), *multiplied_out([tree]))])
        assert_allclose(basis @ np.linalg.lstsq(basis, values)[0], values, atol=1e-5)


@pytest.mark.parametrize(
    ("program", "text"),
    [
        ("add mul 1 x 0", "x"),
        ("sub x x", "0"),
        ("mul div div x y y x", "x**2/y**2"),
        ("add x add 2 x", "2*x + 2"),
        ("sub 1 add x mul -3 square y", "3*y**2 - x + 1"),
        ("mul -2 sin mul x sub -1 x", "2*sin(x*(x + 1))"),
        ("cos mul -2 x", "cos(2*x)"),
        ("mul 2 square div -2 sqrt add x y", "8/(x + y)"),
        ("sqrt square x", "sqrt(x**2)"),
        ("mul 3 sub x 1e9", "3*(x - 1000000000)"),
    ],
)
def test_simplified_text(program, text):
    assert write(simplified(trees(program)[0]), NAMES) == text


def posed(target, logistic=False):
    random = np.random.default_rng(1)
    X, weights = random.uniform(0.5, 2, (101, 2)), random.uniform(0.5, 2, 101)
    rows = distinct_rows(X, target(*X.T, random.standard_normal(101)), weights)
    return pose(rows, rows.y, logistic, 0.0, 1000), scratch_for(104, 50)


def test_outer_constants_are_weighted_least_squares():
    problem, scratch = posed(lambda x, y, noise: x * y + noise)
    misfit = fit(problem, scratch, *flatten(*trees("sin x mul x y")), math.inf)
    (x, y), roots = problem.columns, np.sqrt(problem.weights)
    design = np.column_stack([x * y, np.sin(x), np.ones(len(x))]) * roots[:, None]
    expected, squares = np.linalg.lstsq(design, problem.target * roots)[:2]
    assert_allclose(scratch.by_term[COEFFICIENTS, :3], expected, rtol=1e-9)
    assert_allclose(misfit, np.log(squares[0]))


def test_outer_constants_minimise_the_log_loss():
    problem, scratch = posed(lambda x, y, noise: np.sign(2 * x - 2 * y + noise), logistic=True)

    def loss(c):
        return problem.weights @ np.logaddexp(0, -problem.target * (c[:2] @ problem.columns + c[2]))

    misfit = fit(problem._replace(ridge=0.0), scratch, *flatten(*trees("x y")), math.inf)
    assert_allclose(misfit, 2 * minimize(loss, np.zeros(3)).fun, rtol=1e-4)


def test_inner_constants_reach_their_true_values():
    problem, scratch = posed(lambda x, y, _: 3 * np.exp(-0.7 * x) + np.log(y + 1.5))
    codes, values = flatten(*trees("exp mul -1 x log add y 1"))
    tune(problem, scratch, codes, values, fit(problem, scratch, codes, values, math.inf), 1e-5)
    assert_allclose(values[codes == CONSTANT], [-0.7, 1.5], rtol=1e-6)


def predictor(text, **changes):
    codes, values = flatten(*trees(text))
    fields = {"ranges": np.array([[1.0, 1.0], [4.0, 4.0]]), "fallbacks": np.array([7.0]), "logistic": False}
    return FormulaPredictor(**{"codes": codes, "values": values} | fields | changes)


def test_an_undefined_row_is_moved_into_the_training_ranges():
    rows = np.array([[25.0, 0], [-3, -3], [9, 16], [1, 2]])
    assert_array_equal(predictor("sqrt x").predict(rows).ravel(), [5, 1, 3, 1])
    assert_array_equal(predictor("sqrt sub x y").predict(rows).ravel(), [5, 0, 0, 7])


@pytest.mark.parametrize("codes", [[0, 32], [32, 32], [34], [20, 32], [-1, 32, 32], [32, 9], []])
def test_a_malformed_program_is_refused(codes):
    predictor("add x y")._check()
    with pytest.raises(ff.InputError, match="formulas step"):
        predictor("x", codes=np.array(codes, np.int32), values=np.zeros(len(codes)))._check()
