"""The kernel decorator.

A kernel's annotations are its signature: `int`, `float`, `bool`, the spans of `core.spans`, and named tuples of these.
So it compiles once, whatever literals or read-only arrays it is given, and can be compiled ahead without sample data.
Kernels release the GIL, allocate nothing, divide by zero as NumPy does, and may call each other.
"""

import gc
import os
import sys
import typing
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, update_wrapper
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import typeof_impl

from fivefold.core import deadline
from fivefold.core.kernel_cache import CacheEntry, source_digest
from fivefold.core.pipeline import CalleeCompiler, EntryCompiler
from fivefold.core.spans import Span

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_CALLEE_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": CalleeCompiler}
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
entry_points: list["Kernel"] = []

if hasattr(os, "register_at_fork"):
    # A child forked while another thread compiles would inherit a lock that nobody will release.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=lambda: global_compiler_lock._lock._at_fork_reinit(),
    )


def kernel(function: Function) -> Function:
    """Compile `function` on its first call, and keep the code on disk."""
    compiled = Kernel(function)
    entry_points.append(compiled)
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """A kernel that only other kernels call, so that warming up leaves it to them."""
    return cast(Function, Kernel(function))


def inline(function: Function) -> Function:
    """A small helper for kernels, compiled for whatever types it is given, SIMD vectors included."""
    source_digest(function.__code__.co_filename)
    return cast(Function, numba.njit(function, forceinline=True, **_CALLEE_OPTIONS))


class Kernel:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        source_digest(function.__code__.co_filename)
        self.function = function
        self._machine_code: dict[int, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        for variant, layout in enumerate(self._layouts):
            if _fits(arguments, layout):
                return (self._machine_code.get(variant) or self.machine_code(variant))(*arguments)
        given = ", ".join(str(numba.typeof(argument)) for argument in arguments)
        raise TypeError(f"{self.function.__name__} takes C-ordered {self.signatures}, not ({given})")

    @cached_property
    def signatures(self) -> list[tuple[Any, ...]]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        hints.pop("return", None)
        return _variants(list(hints.values()))

    @cached_property
    def _layouts(self) -> list["_Layout"]:
        return [_layout(signature) for signature in self.signatures]

    def machine_code(self, variant: int) -> Callable[..., Any]:
        with global_compiler_lock:
            if variant not in self._machine_code:
                signature = self.signatures[variant]
                entry = CacheEntry(self.function, variant, _describe(signature))
                self._machine_code[variant] = (entry.load() or self._compile(signature, entry)).entry_point
            return self._machine_code[variant]

    def _compile(self, signature: tuple[Any, ...], entry: CacheEntry) -> Any:
        _say_once("compiling kernels for this machine, on first use only (`fivefold warmup` does it ahead)")
        with deadline.paused(), _collector_paused():
            cpu_target.target_context.refresh()
            compiled = numba.njit([signature], pipeline_class=EntryCompiler, **_OPTIONS)(self.function).overloads[
                signature
            ]
        if not entry.save(compiled):
            _say_once("cannot store compiled kernels; set FIVEFOLD_CACHE_DIR to a writable folder to compile only once")
        return compiled

    @cached_property
    def as_callee(self) -> Any:
        """With its signatures fixed, callers cast their arguments instead of compiling it again."""
        return numba.njit(self.signatures, **_CALLEE_OPTIONS)(self.function)


@typeof_impl.register(Kernel)
def _type_of_kernel(callee: Kernel, _context: Any) -> Any:
    return types.Dispatcher(callee.as_callee)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler makes so many objects that looking for garbage among them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@cache
def _say_once(message: str) -> None:
    if sys.stderr is not None:
        with suppress(OSError):
            print(f"fivefold: {message}", file=sys.stderr, flush=True)


def _variants(annotations: list[Any]) -> list[tuple[Any, ...]]:
    """The Numba types of some annotations, once for each alternative that they offer."""
    choices = [_alternatives(annotation) for annotation in annotations]
    count = max(map(len, choices), default=1)
    return [tuple(choice[variant % len(choice)] for choice in choices) for variant in range(count)]


def _alternatives(annotation: Any) -> list[Any]:
    if annotation in _SCALARS:
        return [_SCALARS[annotation]]
    if hasattr(annotation, "__metadata__"):
        return list(annotation.__metadata__)
    fields = typing.get_type_hints(annotation, include_extras=True).values()
    return [types.BaseTuple.from_types(variant, annotation) for variant in _variants(list(fields))]


def _describe(signature: Any) -> str:
    """Types as text, with the names of fields, whose order the code depends on."""
    return ",".join(
        f"{part.fields}({_describe(part)})" if isinstance(part, types.BaseNamedTuple) else str(part)
        for part in signature
    )


# The arrays among some arguments, as (position, dtype, ndim), and the named tuples, as (position, layout).
_Layout = tuple[list[tuple[int, np.dtype[Any], int]], list[tuple[int, Any]]]


def _layout(signature: Any) -> _Layout:
    parts = list(enumerate(signature))
    return (
        [(position, np.dtype(part.dtype.name), part.ndim) for position, part in parts if isinstance(part, Span)],
        [(position, _layout(part)) for position, part in parts if isinstance(part, types.BaseNamedTuple)],
    )


def _fits(arguments: Any, layout: _Layout) -> bool:
    arrays, tuples = layout
    for position, dtype, ndim in arrays:
        array = arguments[position]
        if array.dtype != dtype or array.ndim != ndim or not array.flags.c_contiguous:
            return False
    for position, inner in tuples:  # noqa: SIM110 (every call pays for this, and a generator is slower)
        if not _fits(arguments[position], inner):
            return False
    return True
