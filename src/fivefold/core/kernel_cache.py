"""Compiled kernels on disk, under a digest of everything that their code depends on.

Numba's own cache looks only at the kernel's file, so it runs stale code after a callee elsewhere is edited, and it
raises where it cannot write.
"""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target

_COMPILER_SOURCES = [Path(__file__).with_name(name) for name in ("kernel.py", "pipeline.py", "spans.py", "simd.py")]
_CHECKSUM_BYTES = 32


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def source_digest(path: str) -> str:
    """A file's digest when first asked for, which is at import: a later edit must not be credited to older code."""
    try:
        return _digest(Path(path).read_bytes())
    except OSError:  # typed at a prompt, so unlike any other run
        return os.urandom(8).hex()


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _dependencies(function: Any, seen: set[Any]) -> Iterator[str]:
    """The source files and the constants that a kernel reaches, through its callees too."""
    seen.add(function)
    yield source_digest(function.__code__.co_filename)
    names = sorted(set(_names_in(function.__code__)))
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            callee = inspect.unwrap(value) if callable(value) else None
            if isinstance(value, ModuleType):
                if value.__name__.split(".")[0] not in ("numpy", "math") and all(vars(value) is not s for s in scopes):
                    scopes.append(vars(value))
            elif isinstance(value, int | float | tuple):
                yield repr(value)
            elif hasattr(value, "tobytes") and not isinstance(value, type):
                yield _digest(value.dtype, value.shape, value.tobytes())
            elif inspect.isfunction(callee) and callee not in seen:
                yield from _dependencies(callee, seen)


@cache
def _machine() -> str:
    target = cpu_target.target_context.codegen().magic_tuple()
    versions = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__
    return _digest(target, versions, numba.config.BOUNDSCHECK, numba.config.OPT)[:8]


def _folders(function: Callable[..., Any]) -> list[Path]:
    if chosen := os.environ.get("FIVEFOLD_CACHE_DIR") or os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(chosen)]
    return [Path(inspect.getfile(function)).parent / "__pycache__", platformdirs.user_cache_path("fivefold")]


class CacheEntry:
    """Where one variant of one kernel is kept. `types` describes its arguments."""

    def __init__(self, function: Callable[..., Any], variant: int, types: str) -> None:
        self._folders = _folders(function)
        self._stem = f"{function.__module__}.{function.__name__}-{variant}-{_machine()}"
        compiler = [source_digest(str(path)) for path in _COMPILER_SOURCES]
        self._name = f"{self._stem}-{_digest(types, compiler, *_dependencies(function, set()))}.kernel"

    def load(self) -> CompileResult | None:
        for folder in self._folders:
            with suppress(OSError):
                stored = (folder / self._name).read_bytes()
                checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return CompileResult._rebuild(cpu_target.target_context, *pickle.loads(payload))
        return None

    def save(self, compiled: CompileResult) -> bool:
        """Write to the first folder that allows it, in place of older versions. False if none does."""
        payload = serialize.dumps(compiled._reduce())
        for folder in self._folders:
            partial = folder / f"{self._name}.{os.getpid()}"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                for stale in folder.glob(f"{self._stem}-*.kernel"):
                    stale.unlink(missing_ok=True)
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(folder / self._name)
                return True
            except OSError:
                with suppress(OSError):
                    partial.unlink()
        return False
