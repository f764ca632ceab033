"""The float32 functions against NumPy's float64."""

import numpy as np
from numpy.testing import assert_allclose

from fivefold.core.kernel import kernel
from fivefold.core.simd import load, store
from fivefold.core.single_precision import single_exp2, single_log1p
from fivefold.core.spans import Float32s


@kernel
def apply_both(x: Float32s, powers: Float32s, logs: Float32s) -> None:
    for at in range(0, len(x), 8):
        store(powers, at, single_exp2(load(x, at, 8)))
        store(logs, at, single_log1p(load(x, at, 8)))


def test_exp2_has_seven_digits_down_to_its_floor():
    x = np.append([-np.inf, -1e30], np.linspace(-70, 10, 2**16 - 2)).astype(np.float32)
    apply_both(x, powers := np.empty_like(x), np.empty_like(x))
    assert_allclose(powers, np.exp2(x.clip(min=-60), dtype=float), rtol=3e-7)


def test_log1p_has_seven_digits_however_small():
    x = np.append(np.linspace(0, 1, 2**16), np.geomspace(1e-30, 1, 2**12)).astype(np.float32)
    apply_both(x, np.empty_like(x), logs := np.empty_like(x))
    assert_allclose(logs, np.log1p(x, dtype=float), rtol=3e-7)
