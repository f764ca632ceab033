"""BLAS and LAPACK round differently on different numbers of threads, so solvers hold them to one.

The OpenBLAS of NumPy's and SciPy's wheels has one setting for the whole process. Concurrent fits need the first in
to change it and the last out to restore it, while threadpoolctl lets only one thread do both. So that setting goes
through OpenBLAS's own function, and those of other libraries, which belong to a thread, through threadpoolctl.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_SETTERS = [f"{prefix}openblas_set_num_threads{suffix}" for prefix in ("", "scipy_") for suffix in ("", "64_", "_64")]

_lock = threading.Lock()
_holders: list[int] = []
_to_restore: list[tuple[Any, int]] = []


@cache
def _libraries() -> tuple[list[tuple[Any, Any]], Any]:
    """Each library with a process-wide setting, and its setter; and a controller of the others."""
    # SciPy has a BLAS of its own, which must be loaded to be found. That is slow, and `predict` seldom needs it.
    import scipy.linalg  # noqa: F401

    blas = ThreadpoolController().select(user_api="blas")
    shared, other_paths = [], []
    for library in blas.lib_controllers:
        setters = [getattr(library.dynlib, name) for name in _SETTERS if hasattr(library.dynlib, name)]
        if setters and getattr(library, "threading_layer", None) == "pthreads":
            shared.append((library, setters[0]))
        else:
            other_paths.append(library.filepath)
    return shared, blas.select(filepath=other_paths) if other_paths else None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    with _lock:
        shared, others = _libraries()
        if not _to_restore:
            for library, set_threads in shared:
                _to_restore.append((set_threads, library.get_num_threads()))
                set_threads(1)
        _holders.append(threading.get_ident())
    try:
        with others.limit(limits=1) if others else nullcontext():
            yield
    finally:
        with _lock:
            _holders.remove(threading.get_ident())
            _restore_if_unheld()


def _restore_if_unheld() -> None:
    while _to_restore and not _holders:
        set_threads, n_threads = _to_restore.pop()
        set_threads(n_threads)


def _forget_other_threads() -> None:
    _holders[:] = [holder for holder in _holders if holder == threading.get_ident()]
    _lock.release()
    _restore_if_unheld()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_forget_other_threads)
