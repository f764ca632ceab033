"""Checks of flags' values, worded as the command line has them."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fivefold.core.errors import InputError


def refuse_fractions(_app: Any, _commands: Any, arguments: Any) -> None:
    """A hook of the parser, which would otherwise round 1.5 where a whole number is due."""
    for argument in arguments:
        for token in argument.tokens if argument.hint in (int, int | None) else ():
            number = 0.0
            with suppress(ValueError):  # the parser has its own words for what is no number
                number = float(token.value)
            if not number.is_integer():
                raise InputError(f"{argument.name} must be a whole number, not {token.value}")


def require(name: str, value: int | None, low: int, high: float = math.inf) -> None:
    if value is not None and not low <= value <= high:
        bounds = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise InputError(f"--{name} must be {bounds}, not {value}")


@contextmanager
def as_flags(*names: str) -> Iterator[None]:
    """An estimator's complaint, with its parameters written as this command's flags."""
    try:
        yield
    except InputError as error:
        pattern = rf"(?<!['\w-])({'|'.join(names)})\b(?!')"
        complaint = str(error).replace(" or None, not ", ", not ")  # a flag is left out instead
        raise InputError(re.sub(pattern, lambda found: f"--{found[1].replace('_', '-')}", complaint)) from None


def require_parts_for(cluster: str | None, parts: list[str] | None) -> None:
    if cluster is not None and not parts:
        raise InputError("--cluster is for a folder or a glob of a table's parts; leave it out")
