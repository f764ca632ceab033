import math
import threading
from types import SimpleNamespace

import pytest

from fivefold.core import deadline
from fivefold.core.threads import run_together


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0.0, monotonic=lambda: clock.seconds)
    monkeypatch.setattr(deadline, "time", clock)
    monkeypatch.setattr(deadline, "_excused_seconds", 0.0)
    return clock


def test_it_expires_on_time_and_ends_with_its_block(clock):
    with pytest.raises(KeyError), deadline.within(5):
        clock.seconds = 4
        assert deadline.remaining() == 1 and not deadline.expired()
        clock.seconds = 5
        assert deadline.expired()
        raise KeyError
    assert deadline.remaining() == math.inf


@pytest.mark.parametrize("inner", [2, 9])
def test_the_earlier_of_two_holds(inner):
    with deadline.within(5):
        with deadline.within(inner):
            assert deadline.remaining() == min(inner, 5)
        assert deadline.remaining() == 5


def test_compiling_is_off_the_clock(clock):
    with deadline.within(5):
        clock.seconds = 1
        with deadline.paused():
            with deadline.paused():
                clock.seconds = 20
            clock.seconds = 30
            assert deadline.remaining() == 4
        clock.seconds = 31
        assert deadline.remaining() == 3


def test_an_event_ends_it_at_once():
    stop = threading.Event()
    with deadline.until(stop):
        assert not deadline.expired()
        stop.set()
        assert deadline.expired()
    assert not deadline.expired()


def test_our_threads_inherit_it():
    seen = []
    with deadline.within(5):
        run_together(lambda _rank: seen.append(deadline.remaining()), 3, lambda: None)
    assert seen == [5] * 3
