import math

import numpy as np
import pytest

from fivefold import InputError
from fivefold.base.parameters import COMMON_RULES, FLAG, NONE, one_of, real, seed_from, whole


@pytest.mark.parametrize(
    ("rule", "good", "bad"),
    [
        (whole(1, 3), [1, 3, np.int8(2)], [0, 4, 2.0, True, "2", None]),
        (real(0), [0, 1e300, np.float32(1)], [-1e-300, math.inf, math.nan, True, [1]]),
        (real(0, 1), [0, 1], [1.0001]),
        (real(0, 1, "()"), [0.5], [0, 1]),
        (real(0, math.inf, "(]"), [math.inf], [0]),
        (one_of("a") | NONE, ["a", None], ["A", 0, np.array(["a", "a"])]),
        (FLAG, [True, np.False_], [1, None]),
        (COMMON_RULES["n_jobs"], [None, -1, 64], [0, 1.5]),
    ],
)
def test_rules(rule, good, bad):
    assert all(map(rule.accepts, good))
    assert not any(map(rule.accepts, bad))


def test_the_message_is_one_line_that_names_the_parameter():
    with pytest.raises(InputError) as caught:
        (whole(1) | NONE).check("depth", np.eye(2))
    assert str(caught.value) == "depth must be a whole number of at least 1 or None, not array([[1., 0.], [0., 1.]])"


def test_seeds():
    assert seed_from(np.int64(5)) == 5
    generator = np.random.RandomState(0)
    assert seed_from(generator) == seed_from(np.random.RandomState(0)) != seed_from(generator)
    assert len({seed_from(None) for _ in range(5)}) > 1
