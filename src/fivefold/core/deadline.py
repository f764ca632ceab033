"""A deadline that learners check while they fit, so that they stop in time with a usable model."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end: ContextVar[float] = ContextVar("deadline", default=math.inf)
_excused_seconds = 0.0


def now() -> float:
    """Seconds on a clock that leaves out compiling, which happens once a machine and is no part of a budget."""
    return time.monotonic() - _excused_seconds


def excuse(seconds: float) -> None:
    """Take time spent compiling off the clock."""
    global _excused_seconds
    _excused_seconds += seconds


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Give the enclosed work this long, or what an enclosing deadline has left if that is less."""
    token = _end.set(min(_end.get(), now() + seconds))
    try:
        yield
    finally:
        _end.reset(token)


def remaining() -> float:
    return _end.get() - now()


def expired() -> bool:
    return remaining() <= 0
