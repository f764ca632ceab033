"""A deadline that learners check while they fit, so that they stop in time with a usable model."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_end: ContextVar[float] = ContextVar("deadline", default=math.inf)
_stop: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
_excused_seconds = 0.0
_paused_at: float | None = None


def now() -> float:
    """Seconds on a clock that leaves out compiling, which happens once a machine and is no part of a budget."""
    return time.monotonic() - _excused_seconds if (held := _paused_at) is None else held


@contextmanager
def paused() -> Iterator[None]:
    """Stop the clock for every thread. Only one thread compiles at a time, so pauses may nest but do not overlap."""
    global _excused_seconds, _paused_at
    before, _paused_at = _paused_at, (held := now())
    try:
        yield
    finally:
        _excused_seconds, _paused_at = time.monotonic() - held, before


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Give the enclosed work this long, or what an enclosing deadline has left if that is less."""
    token = _end.set(min(_end.get(), now() + seconds))
    try:
        yield
    finally:
        _end.reset(token)


@contextmanager
def until(stop: threading.Event) -> Iterator[None]:
    """The enclosed work is out of time as soon as any thread sets `stop`."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def remaining() -> float:
    return -math.inf if (stop := _stop.get()) and stop.is_set() else _end.get() - now()


def expired() -> bool:
    return remaining() <= 0
