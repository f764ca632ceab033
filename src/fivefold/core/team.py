"""Threads that work in step inside kernels, for work too fine to hand out from Python.

They meet at a barrier that spins briefly and then yields: a fraction of a microsecond where a lock takes tens.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fivefold.core.kernel import kernel
from fivefold.core.spans import Int64s, address, aligned_zeros
from fivefold.core.threads import run_together

_ARRIVALS, _STOPPED, _N_SIGNALS = 0, 16, 32  # on separate cache lines
_SPINS_BEFORE_YIELDING = 400

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
binding.add_symbol("fivefold_yield", ctypes.cast(_yield, ctypes.c_void_p).value)


class Member(NamedTuple):
    """One thread's place in its team."""

    rank: int
    size: int
    signals: Int64s

    @classmethod
    def alone(cls) -> "Member":
        return cls(0, 1, np.zeros(_N_SIGNALS, np.int64))


class TeamStopped(Exception):
    """Raised in the other members when one fails. The caller sees the first failure, never this."""


def run_team(work: Callable[[Member], None], size: int) -> None:
    signals = aligned_zeros(_N_SIGNALS, np.int64)

    def stop() -> None:
        signals[_STOPPED] = 1

    run_together(lambda rank: work(Member(rank, size, signals)), size, stop)


@intrinsic
def _atomic_read(_context: Any, span: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(address(context, builder, *arguments), "acquire", 8)

    return types.int64(span, types.intp), emit


@intrinsic
def _atomic_increment(_context: Any, span: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", address(context, builder, *arguments), ir.IntType(64)(1), "acq_rel")

    return types.int64(span, types.intp), emit


@intrinsic
def _yield_core(_context: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        signature = ir.FunctionType(ir.IntType(32), [])
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, "fivefold_yield"), [])

    return types.int32(), emit


@intrinsic
def _pause(_context: Any) -> Any:
    """Leave the core to its other hardware thread for a moment, which may well be the member that we wait for."""

    def emit(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> None:
        if binding.get_process_triple().startswith("x86"):
            signature = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.sse2.pause"), [])

    return types.none(), emit


@kernel
def wait_for_team(member: Member) -> None:
    """Return once every member has called this as often; what they wrote before is then visible."""
    everyone = (_atomic_increment(member.signals, _ARRIVALS) // member.size + 1) * member.size
    spins = 0
    while _atomic_read(member.signals, _ARRIVALS) < everyone:
        spins += 1
        _pause()
        if spins > _SPINS_BEFORE_YIELDING:
            if _atomic_read(member.signals, _STOPPED):
                raise TeamStopped
            _yield_core()
