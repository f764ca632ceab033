"""BLAS and LAPACK round differently on different numbers of threads, so solvers hold them to one."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
from threadpoolctl import ThreadpoolController

# The setting belongs to the process: the first thread to enter changes it, and the last to leave restores it.
_lock = threading.Lock()
_holders: list[int] = []
_limit: Any = None


@cache
def _libraries() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _limit
    with _lock:
        _limit = _limit or _libraries().limit(limits=1)
        _holders.append(threading.get_ident())
    try:
        yield
    finally:
        with _lock:
            _holders.remove(threading.get_ident())
            _restore_if_unheld()


def _restore_if_unheld() -> None:
    global _limit
    if _limit and not _holders:
        _limit.restore_original_limits()
        _limit = None


def _forget_other_threads() -> None:
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    _lock.release()
    _restore_if_unheld()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads)
