import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fivefold.base.validation import as_matrix


@pytest.mark.parametrize("shape", [(300, 700), (40_001, 3), (2, 70_000)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_large_fortran_matrix_is_copied_cell_for_cell(shape, dtype):
    X = np.random.default_rng(0).random(shape, dtype)
    copy = as_matrix(np.asfortranarray(X))
    assert copy.flags.c_contiguous and as_matrix(X) is X
    assert_array_equal(copy, X, strict=True)
