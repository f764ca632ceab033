"""What the process as a whole must do while a search runs on several threads: hear Ctrl-C, and keep learners quiet."""

import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def first_interrupt_sets(stop: threading.Event, has_a_model: Callable[[], bool]) -> Iterator[None]:
    """Ctrl-C sets `stop` if there is a model to save. Otherwise, and the second time, it raises as usual."""
    is_ours = threading.current_thread() is threading.main_thread()
    if not is_ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return

    def handle(*_: Any) -> None:
        if stop.is_set() or not has_a_model():
            raise KeyboardInterrupt
        stop.set()

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def learners_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Collect them unseen, since they speak of settings that the user never chose."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield caught
