"""Formulas as programs, and their interpreter.

A program is one or more trees in prefix order: a code for each node, and beside it a value that only constants use.
`x0 * sin(2)` has the codes MUL, COLUMN + 0, SIN, CONSTANT. The interpreter reads it backwards with a stack of whole
columns, so the cost of decoding a node is shared by all the rows.
"""

import math

from fivefold.core import simd
from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.spans import Float64Matrix, Float64s, Int32s
from fivefold.learners.evolution.elementary import LANES, LARGEST_ANGLE, exp, log, sine

# Model files hold these codes.
FUNCTIONS = ("add", "sub", "mul", "div", "square", "cube", "sqrt", "exp", "log", "sin", "cos")
ADD, SUB, MUL, DIV, SQUARE, CUBE, SQRT, EXP, LOG, SIN, COS = range(len(FUNCTIONS))
CONSTANT, COLUMN = 31, 32


@inline
def arity(code: int) -> int:
    return int(code <= DIV) + int(code < CONSTANT)


@inline
def tree_end(codes: Int32s, start: int) -> int:
    """The position after the tree whose root is at `start`."""
    awaited = 1
    while awaited:
        awaited += arity(codes[start]) - 1
        start += 1
    return start


@subkernel
def _extremes(column: Float64s) -> tuple[float, float]:
    low = high = simd.load(column, 0, LANES)
    for row in range(LANES, len(column), LANES):
        cells = simd.load(column, row, LANES)
        low, high = min(low, cells), max(high, cells)
    return simd.smallest(low), simd.largest(high)


@inline
def _combine(code: int, left: Float64s, right: Float64s) -> None:
    """Overwrites `right`."""
    for row in range(0, len(left), LANES):
        a, b = simd.load(left, row, LANES), simd.load(right, row, LANES)
        simd.store(right, row, a * b if code == MUL else a + b if code == ADD else a - b if code == SUB else a / b)


@inline
def _apply(code: int, column: Float64s) -> None:
    if code == SQRT:
        for row in range(len(column)):
            column[row] = math.sqrt(column[row])
        return
    for row in range(0, len(column), LANES):
        x = simd.load(column, row, LANES)
        if code <= CUBE:
            result = x * x if code == SQUARE else x * x * x
        elif code == EXP:
            result = exp(x)
        elif code == LOG:
            result = log(x)
        else:
            result = sine(x, 0.5 * (code == COS))
        simd.store(column, row, result)
        if code >= SIN and simd.bitmask(max(x, 0.0 - x) < LARGEST_ANGLE) != 2**LANES - 1:
            for lane in range(LANES):
                angle = simd.lane(x, lane)
                if not abs(angle) < LARGEST_ANGLE:
                    column[row + lane] = math.sin(angle) if code == SIN else math.cos(angle)


@inline
def _is_wild(code: int, operand: Float64s) -> bool:
    """Whether a function is undefined at or between the rows, or swings too fast for them to show it."""
    low, high = _extremes(operand)
    if code == DIV:
        return not (low > 0 or high < 0)
    if code >= SIN:
        return not (high - low < 2 * len(operand) and abs(low) < LARGEST_ANGLE)
    return not low >= 0


@kernel
def run(codes: Int32s, values: Float64s, columns: Float64Matrix, stack: Float64Matrix, top: int, wary: bool) -> int:
    """Push the values of the trees, last tree first, from `stack[top]` on; return the new top.

    `columns` and `stack` have a multiple of LANES cells in each row. If `wary`, a wild function gives -1.
    """
    for at in range(len(codes) - 1, -1, -1):
        code = codes[at]
        if code >= COLUMN:
            simd.copy(columns[code - COLUMN], stack[top])
        elif code == CONSTANT:
            for row in range(0, stack.shape[1], LANES):
                simd.store(stack[top], row, simd.splat(values[at], LANES))
        elif wary and code not in (ADD, SUB, MUL, SQUARE, CUBE, EXP) and _is_wild(code, stack[top - arity(code)]):
            return -1
        elif code <= DIV:
            _combine(code, stack[top - 1], stack[top - 2])
        else:
            _apply(code, stack[top - 1])
        top += 1 - arity(code)
    return top
