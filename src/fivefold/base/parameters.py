"""Rules for estimators' parameters: `_rules = {"max_depth": whole(1) | NONE, "loss": one_of("gini", "entropy")}`."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fivefold.core.errors import InputError


@dataclass(frozen=True)
class Rule:
    description: str  # completes "alpha must be ..."
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(f"{self.description} or {other.description}", lambda v: self.accepts(v) or other.accepts(v))

    def check(self, name: str, value: Any) -> None:
        if not self.accepts(value):
            shown = " ".join(repr(value).split())
            raise InputError(f"{name} must be {self.description}, not {shown[:80]}")


def _is_number(value: Any, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def whole(low: int, high: float = math.inf) -> Rule:
    """An integer between two bounds, both included."""
    bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    return Rule(f"a whole number {bounds}", lambda value: _is_number(value, numbers.Integral) and low <= value <= high)


def real(low: float, high: float = math.inf, ends: str = "") -> Rule:
    """A number in an interval. `ends` is "[]", "(]", "[)" or "()"; by default all finite bounds are included."""
    left, right = tuple(ends or ("[)" if high == math.inf else "[]"))

    def accepts(value: Any) -> bool:
        if not _is_number(value, numbers.Real):
            return False
        return bool(low < value < high or (value == low and left == "[") or (value == high and right == "]"))

    return Rule(f"a number in {left}{low:g}, {high:g}{right}", accepts)


def one_of(*words: str) -> Rule:
    return Rule(" or ".join(map(repr, words)), lambda value: isinstance(value, str) and value in words)


def instance_of(description: str, *kinds: type) -> Rule:
    return Rule(description, lambda value: isinstance(value, kinds))


NONE = Rule("None", lambda value: value is None)
FLAG = instance_of("True or False", bool, np.bool_)

# Every estimator that has one of these parameters gets its rule.
COMMON_RULES = {
    "n_jobs": NONE | Rule("a whole number other than 0", lambda v: _is_number(v, numbers.Integral) and v != 0),
    "random_state": NONE | whole(0, 2**32 - 1) | instance_of("a RandomState", np.random.RandomState),
    "class_weight": NONE | one_of("balanced") | instance_of("a dict of weights by label", Mapping),
    "categorical_features": (
        NONE | one_of("from_dtype") | Rule("a list of names, indices or flags", lambda value: np.ndim(value) == 1)
    ),
}


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """A seed below 2**32. As in scikit-learn, `None` draws from NumPy's global generator, and a generator advances."""
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**32, dtype=np.uint32))
    return int(random_state)
