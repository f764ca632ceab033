"""Whether the fields read from a model file are of the types that their step declares.

So a step's `_check` is left with what an annotation cannot say: shapes, ranges, and how the fields agree.
"""

import numbers
from collections.abc import Mapping
from functools import cache
from types import GenericAlias, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.step import Step

# A field may hold a user's parameter as it was given.
_ACCEPTED: dict[Any, Any] = {
    bool: (numbers.Integral, np.bool_),
    int: numbers.Integral,
    float: numbers.Real,
    list: (list, tuple),
    tuple: (list, tuple),
}

_annotations = cache(get_type_hints)


def require_types(step_class: type[Step], fields: Mapping[str, Any]) -> None:
    for name, value in fields.items():
        annotation = _annotations(step_class).get(name, Any)
        if not _fits(value, annotation):
            raise InputError(f"its {step_class._kind} step has a malformed {name!r}")


def _fits(value: Any, annotation: Any) -> bool:
    outer, inner = get_origin(annotation) or annotation, get_args(annotation)
    if outer is NDArray:  # an alias of its own from NumPy 2.5 on
        return _fits(value, GenericAlias(np.ndarray, (Any, GenericAlias(np.dtype, inner))))
    if outer in (Union, UnionType):
        return any(_fits(value, one) for one in inner)
    if outer is Literal:
        return isinstance(value, str) and value in inner
    if outer is Any or not isinstance(outer, type):  # a form unknown here must not keep a sound file from opening
        return True
    if not isinstance(value, _ACCEPTED.get(outer, outer)):
        return False
    if outer is np.ndarray:  # which type of number is for `_check` to say, since a kernel may take several
        return get_args(inner[1]) == (Any,) or value.dtype.kind in "biuf"
    if outer is tuple and ... not in inner:
        return len(value) == len(inner) and all(map(_fits, value, inner))
    if outer is dict:
        return _all_fit(value, inner[0]) and _all_fit(value.values(), inner[1])
    return outer not in (list, tuple) or _all_fit(value, inner[0])


def _all_fit(values: Any, annotation: Any) -> bool:
    """The first test is for speed: a vocabulary holds a million texts."""
    return annotation is Any or all(type(value) is annotation or _fits(value, annotation) for value in values)
