"""Each pass over the rows against the same formula in NumPy, at shapes around the widths of vectors and tiles."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special

from fivefold.engines.linear.design import Design, padded
from fivefold.engines.linear.gram import gram
from fivefold.engines.linear.log_loss import LogLoss

SHAPES = [(1, 1), (7, 3), (8, 7), (9, 8), (63, 9), (65, 11), (130, 23), (200, 24), (70, 50), (30_001, 40)]
SHAPES += [(3, 256), (21, 263)]  # which one output reads in place


@pytest.fixture(params=SHAPES, ids=str)
def shape(request):
    return request.param


@pytest.fixture(params=["float64", "float32", "sparse", "no intercept"])
def case(request, shape):
    """A design, the matrix that it stands for, weights and a generator."""
    random = np.random.default_rng(shape)
    X = random.standard_normal(shape) * (random.random(shape) < 0.6)
    X[:, 0] += 100
    X = X.astype(np.float32) if request.param == "float32" else X
    weights = random.uniform(0.1, 2, len(X)) * (np.arange(len(X)) % 5 != 3)
    design = Design.of(sparse.csr_array(X) if request.param == "sparse" else X, weights, "no" not in request.param, 2)
    return design, np.column_stack([X - design.shift, np.full(len(X), design.has_intercept)]), weights, random


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-10, atol=1e-12 * (1 + np.abs(expected).max()))


def test_gram(case):
    design, A, weights, random = case
    extra, chosen = random.standard_normal((len(A), 2)), random.choice(np.flatnonzero(weights), 90)
    both = np.hstack([A, extra])
    assert_close(gram(design, weights, extra), both.T * weights @ both)
    assert_close(gram(design, None, chosen=chosen), A[chosen].T @ A[chosen])


def test_sums(case):
    design, A, weights, random = case
    vector, y = random.standard_normal(design.width), random.standard_normal(len(A))
    squares, sums = design.residual_sums(vector[None], padded(weights), padded(y))
    residuals = y - A @ vector
    assert_close(weights * design.scores(vector)[: len(A)], weights * (A @ vector))
    assert_close(squares, weights @ residuals**2)
    assert_close(sums[0], weights * residuals @ A)
    assert_close(design.gram_times(vector[None], padded(weights))[0], weights * (A @ vector) @ A)
    assert_close(design.moments(weights), [weights @ A, weights @ A**2])


@pytest.mark.parametrize("n_outputs", [1, 3])
def test_log_loss_and_its_derivatives(case, n_outputs):
    design, A, weights, random = case
    labels = random.integers(max(2, n_outputs), size=len(A), dtype=np.int32)
    point, direction = random.standard_normal((2, n_outputs, design.width)) / 30
    loss = LogLoss(design, labels, weights / len(A), 0.3)
    here, ahead, behind = (loss.expand(point + step * direction) for step in (0, 1e-5, -1e-5))

    scores = A @ point.T if n_outputs > 1 else np.column_stack([np.zeros(len(A)), A @ point[0]])
    losses = -special.log_softmax(scores, axis=1)[np.arange(len(A)), labels]
    assert_close(here.value, weights @ losses / len(A) + 0.15 * np.sum(point[:, :-1] ** 2))
    assert_allclose(np.vdot(here.gradient, direction), (ahead.value - behind.value) / 2e-5, rtol=1e-5, atol=1e-9)

    product, matrix = here.curvature.times(direction), here.curvature.matrix()
    assert_allclose(product, (ahead.gradient - behind.gradient) / 2e-5, rtol=1e-5, atol=1e-8)
    assert_close(matrix @ direction.ravel(), product.ravel())
    assert_close(here.curvature.diagonal().ravel(), matrix.diagonal())


def test_the_tiles_of_every_processor_are_right_and_in_bounds(tmp_path):
    program = """
import numpy as np
from fivefold.engines.linear import design, gram
gram._VECTOR = 12 - gram._VECTOR  # the other of 4 and 8
gram._PANEL = 3 * gram._VECTOR
for width in range(1, 60):
    X = np.random.default_rng(width).standard_normal((70, width))
    assert np.allclose(gram.gram(design.Design.of(X, None, False, 1), None)[:-1, :-1], X.T @ X)
"""
    environment = os.environ | {"FIVEFOLD_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
