"""Portable SIMD for kernels.

A vector is an LLVM value of any number of lanes, which LLVM maps onto AVX-512, AVX2, SSE or NEON registers, so the
same code is right on all of them. Arithmetic, bitwise and comparison operators work lane by lane, and a scalar operand
takes the vector's type. Comparisons give masks, for `where` and `bitmask`. Lane counts are compile-time constants.

Loads first: on many cloud machines a load waits until the address of every earlier store is known. A loop that stores
to an address it has just loaded then runs one step at a time. Hot loops of that kind load several steps' worth first.
"""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

from fivefold.core.kernel import inline
from fivefold.core.spans import address, typing_rule

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)

HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]

widen: Any = np.int64  # in a kernel, `int` leaves a narrow integer or a literal as it is


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        self.is_float = isinstance(dtype, types.Float)
        self.is_signed = getattr(dtype, "signed", False)
        super().__init__(f"vector({dtype} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _shuffle(builder: Any, first: Any, second: Any, picks: Iterable[int]) -> Any:
    lanes = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _broadcast(context: Any, builder: Any, value: Any, value_type: Any, vector: Vector) -> Any:
    if isinstance(value_type, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, value_type, vector.dtype), _INT32(0))
    return _shuffle(builder, first, empty, [0] * vector.lanes)


def _common_vector(*operands: Any) -> Vector | None:
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _operands(context: Any, builder: Any, operand_types: Any, operands: Any) -> list[Any]:
    vector = _common_vector(*operand_types)
    assert vector is not None
    return [_broadcast(context, builder, *pair, vector) for pair in zip(operands, operand_types, strict=True)]


def _call(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"


def _define(functions: Iterable[Any], operation: Callable[..., Any], gives_mask: bool = False) -> None:
    def rule(left: Any, right: Any) -> Any:
        vector = _common_vector(left, right)
        result = Vector(types.boolean, vector.lanes) if vector and gives_mask else vector
        return result(types.unliteral(left), types.unliteral(right)) if result else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return operation(
            builder, _common_vector(*signature.args), *_operands(context, builder, signature.args, arguments)
        )

    for function in functions:
        typing_rule(function)(rule)
        for pair in ((Vector, Vector), (Vector, types.Number), (types.Number, Vector)):
            lower_builtin(function, *pair)(emit)


def _instruction(for_floats: str, for_signed: str, for_unsigned: str) -> Callable[..., Any]:
    def operation(builder: Any, vector: Vector, *operands: Any) -> Any:
        name = for_floats if vector.is_float else for_signed if vector.is_signed else for_unsigned
        return getattr(builder, name)(*operands)

    return operation


def _comparison(symbol: str) -> Callable[..., Any]:
    # As in Python, NaN is unequal to everything and fails every other comparison.
    compare = _instruction("fcmp_unordered" if symbol == "!=" else "fcmp_ordered", "icmp_signed", "icmp_unsigned")
    return lambda builder, vector, left, right: compare(builder, vector, symbol, left, right)


def _keep_left_if(symbol: str) -> Callable[..., Any]:
    return lambda builder, vector, left, right: builder.select(
        _comparison(symbol)(builder, vector, left, right), left, right
    )


_define((operator.add, operator.iadd), _instruction("fadd", "add", "add"))
_define((operator.sub, operator.isub), _instruction("fsub", "sub", "sub"))
_define((operator.mul, operator.imul), _instruction("fmul", "mul", "mul"))
_define((operator.truediv, operator.itruediv), _instruction("fdiv", "", ""))
_define((operator.and_, operator.iand), _instruction("", "and_", "and_"))
_define((operator.or_, operator.ior), _instruction("", "or_", "or_"))
_define((operator.lshift,), _instruction("", "shl", "shl"))
_define((operator.rshift,), _instruction("", "ashr", "lshr"))
_define((max,), _keep_left_if(">"))
_define((min,), _keep_left_if("<"))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define((getattr(operator, _name),), _comparison(_symbol), gives_mask=True)


@intrinsic(prefer_literal=True)
def load(_context: Any, span: Any, start: Any, lanes: Any) -> Any:
    """`span[start : start + lanes]` as a vector."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(span.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        pointer = address(context, builder, arguments[0], arguments[1], vector.lanes)
        return builder.load(builder.bitcast(pointer, context.get_value_type(vector).as_pointer()), align=1)

    return vector(span, types.intp, lanes), emit


@intrinsic
def store(_context: Any, span: Any, start: Any, vector: Any) -> Any:
    """Write a vector of the span's type from `start` on."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = address(context, builder, arguments[0], arguments[1], vector.lanes)
        builder.store(arguments[2], builder.bitcast(pointer, arguments[2].type.as_pointer()), align=1)

    return (types.none(span, types.intp, vector), emit) if vector.dtype == span.dtype else None


def _lane_mask(context: Any, builder: Any, count: Any, lanes: int) -> Any:
    positions = ir.Constant(ir.VectorType(_INT64, lanes), list(range(lanes)))
    return builder.icmp_signed(
        "<", positions, _broadcast(context, builder, count, types.int64, Vector(types.int64, lanes))
    )


@intrinsic(prefer_literal=True)
def load_rest(_context: Any, span: Any, start: Any, lanes: Any) -> Any:
    """As `load`, but lanes past the span's end are zero."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(span.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        zeros = ir.Constant(context.get_value_type(vector), None)
        pointer = builder.bitcast(address(context, builder, arguments[0], arguments[1], 0), zeros.type.as_pointer())
        inside = _lane_mask(
            context, builder, builder.sub(builder.extract_value(arguments[0], 1), arguments[1]), vector.lanes
        )
        return _call(builder, f"llvm.masked.load.{_suffix(vector)}.p0", zeros.type, [pointer, _INT32(1), inside, zeros])

    return vector(span, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def splat(_context: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[0], vector.dtype, vector)

    return vector(vector.dtype, lanes), emit


@intrinsic(prefer_literal=True)
def lanes_in(_context: Any, span: Any, n_bytes: Any) -> Any:
    """How many of a span's items fill so many bytes, as a constant: so one kernel suits both types of float."""
    if not isinstance(n_bytes, types.IntegerLiteral):
        return None
    count = 8 * n_bytes.literal_value // span.dtype.bitwidth
    return types.IntegerLiteral(count)(span, n_bytes), lambda *_: _INT64(count)


@intrinsic(prefer_literal=True)
def filling(_context: Any, span: Any, value: Any, n_bytes: Any) -> Any:
    """A vector of the span's type and of so many bytes, with `value` in every lane."""
    if not isinstance(n_bytes, types.IntegerLiteral):
        return None
    vector = Vector(span.dtype, 8 * n_bytes.literal_value // span.dtype.bitwidth)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _broadcast(context, builder, arguments[1], vector.dtype, vector)

    return vector(span, span.dtype, n_bytes), emit


@intrinsic
def pair(_context: Any, first: Any, second: Any) -> Any:
    """A vector of two lanes, of the type of the first."""
    vector = Vector(types.unliteral(first), 2)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.insert_element(
            _broadcast(context, builder, arguments[0], vector.dtype, vector), arguments[1], _INT32(1)
        )

    return vector(vector.dtype, vector.dtype), emit


@intrinsic
def lane(_context: Any, vector: Any, index: Any) -> Any:
    return vector.dtype(vector, types.intp), lambda _c, builder, _s, arguments: builder.extract_element(*arguments)


@intrinsic
def where(_context: Any, mask: Any, if_true: Any, if_false: Any) -> Any:
    """Choose by a mask, lane by lane; or, with no branch to mispredict, between two scalars."""
    if vector := _common_vector(if_true, if_false):

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.select(arguments[0], *_operands(context, builder, signature.args[1:], arguments[1:]))

        return vector(mask, if_true, if_false), emit
    scalar = _context.unify_pairs(types.unliteral(if_true), types.unliteral(if_false))

    def emit_scalar(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return scalar(types.boolean, scalar, scalar), emit_scalar


@intrinsic
def multiply_add(_context: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend`, fused where the processor can."""
    vector = _common_vector(left, right, addend)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _operands(context, builder, signature.args, arguments)
        return _call(builder, f"llvm.fmuladd.{_suffix(signature.return_type)}", operands[0].type, operands)

    return (vector(left, right, addend), emit) if vector else None


@intrinsic
def polynomial(_context: Any, x: Any, coefficients: Any) -> Any:
    """Σ coefficients[i] x**i by Estrin's scheme, whose steps run side by side where Horner's wait for each other."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        power, name = arguments[0], f"llvm.fmuladd.{_suffix(x)}"
        terms = [
            _broadcast(context, builder, term, coefficients.dtype, x)
            for term in cgutils.unpack_tuple(builder, arguments[1])
        ]
        while len(terms) > 1:
            pairs = zip(terms[::2], terms[1::2], strict=False)
            paired = [_call(builder, name, power.type, [high, power, low]) for low, high in pairs]
            terms, power = paired + terms[2 * len(paired) :], builder.fmul(power, power)
        return terms[0]

    return x(x, coefficients), emit


@intrinsic
def square_root(_context: Any, vector: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _call(builder, f"llvm.sqrt.{_suffix(vector)}", arguments[0].type, list(arguments))

    return vector(vector), emit


@intrinsic
def convert(_context: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as another type, as NumPy's `astype`."""
    result = Vector(dtype.instance_type, vector.lanes)
    widens = vector.dtype == types.boolean or result.dtype.bitwidth > vector.dtype.bitwidth
    if vector.is_float:
        name = ("fpext" if widens else "fptrunc") if result.is_float else "fptosi"
    elif result.is_float:
        name = "sitofp" if vector.is_signed else "uitofp"
    else:
        name = ("sext" if vector.is_signed else "zext") if widens else "trunc"

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return getattr(builder, name)(arguments[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def view(_context: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as lanes of another type, as NumPy's `view`."""
    result = Vector(dtype.instance_type, vector.lanes * vector.dtype.bitwidth // dtype.instance_type.bitwidth)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(result))

    return result(vector, dtype), emit


@intrinsic
def transpose_pairs(_context: Any, first: Any, second: Any) -> Any:
    """From vectors a and b, the vectors (a0, b0, a2, b2, ...) and (a1, b1, a3, b3, ...)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        evens = [index + side * first.lanes for index in range(0, first.lanes, 2) for side in (0, 1)]
        halves = [_shuffle(builder, arguments[0], arguments[1], [at + odd for at in evens]) for odd in (0, 1)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(first, 2)(first, first), emit


@intrinsic
def _permute(_context: Any, vector: Any, picks: Any) -> Any:
    """`vector[picks]`, for a vector of as many indices."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        result = arguments[0]
        for place in map(_INT32, range(vector.lanes)):
            picked = builder.extract_element(arguments[0], builder.extract_element(arguments[1], place))
            result = builder.insert_element(result, picked, place)
        return result

    return vector(vector, picks), emit


@intrinsic
def interleave(_context: Any, first: Any, second: Any) -> Any:
    """One vector of twice the lanes, taken from the two in turn."""
    picks = [index + side * first.lanes for index in range(first.lanes) for side in (0, 1)]

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[1], picks)

    return Vector(first.dtype, 2 * first.lanes)(first, first), emit


def _fold(vector: Vector, operation: Callable[..., Any]) -> Any:
    """Combine the lanes (a power of two of them) in halves, so that every processor rounds alike."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        value, half = arguments[0], vector.lanes // 2
        while half:
            halves = (_shuffle(builder, value, value, range(at, at + half)) for at in (0, half))
            value, half = operation(builder, vector, *halves), half // 2
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic
def total(_context: Any, vector: Any) -> Any:
    return _fold(vector, _instruction("fadd", "add", "add"))


@intrinsic
def smallest(_context: Any, vector: Any) -> Any:
    return _fold(vector, _keep_left_if("<"))


@intrinsic
def largest(_context: Any, vector: Any) -> Any:
    return _fold(vector, _keep_left_if(">"))


@intrinsic
def bitmask(_context: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an integer, with lane 0 in the lowest bit."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), _INT64)

    return types.int64(mask), emit


@intrinsic
def count_ones(_context: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@intrinsic
def lowest_one(_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set, or 64."""
    return types.int64(types.int64), lambda _c, builder, _s, arguments: builder.cttz(arguments[0], cgutils.false_bit)


@intrinsic
def bit_length(_context: Any, bits: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.sub(_INT64(64), builder.ctlz(arguments[0], cgutils.false_bit))

    return types.int64(types.int64), emit


@intrinsic
def prefetch(_context: Any, span: Any, index: Any) -> Any:
    """Start fetching `span[index]` into the cache. Any index is safe."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer = builder.bitcast(
            builder.gep(builder.extract_value(arguments[0], 0), [arguments[1]]), cgutils.voidptr_t
        )
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), [pointer, _INT32(0), _INT32(3), _INT32(1)])

    return types.none(span, types.intp), emit


@intrinsic
def clear(_context: Any, span: Any) -> Any:
    """Set a one-dimensional span to zero."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        size = builder.mul(builder.extract_value(arguments[0], 1), _INT64(span.dtype.bitwidth // 8))
        cgutils.memset(builder, builder.extract_value(arguments[0], 0), size, 0)

    return types.none(span), emit


@intrinsic
def copy(_context: Any, source: Any, destination: Any) -> Any:
    """Copy a one-dimensional span to the start of another, which may overlap it."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        data, length = (builder.extract_value(arguments[0], field) for field in range(2))
        target = address(context, builder, arguments[1], _INT64(0), length)
        cgutils.raw_memmove(builder, target, data, length, source.dtype.bitwidth // 8)

    return (types.none(source, source), emit) if source == destination else None


# For each mask of eight lanes, the lanes that are set and then the others, a byte each.
_SET_LANES_FIRST = np.argsort(~np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype(np.uint8).view("<i8")


@inline
def store_chosen(span: Any, start: int, items: Any, mask: int) -> int:
    """Write those of eight 32-bit items that the bits choose, and return where they end. Overwrites eight places."""
    store(span, start, _permute(items, convert(view(splat(_SET_LANES_FIRST[mask, 0], 1), np.uint8), np.int32)))
    return start + count_ones(mask)


# Adding 1.5 * 2**52 to a number below 2**51 leaves it, rounded to an integer, in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


@inline
def round_to_int64(floats: Any) -> Any:
    """The nearest integers to float64 lanes below 2**51 in size. AVX2 has no instruction for it."""
    return view(floats + _ROUNDER, np.int64) - _ROUNDER_BITS


@inline
def to_float64(integers: Any) -> Any:
    """int64 lanes below 2**51 in size as float64. AVX2 has no instruction for it."""
    return view(integers + _ROUNDER_BITS, np.float64) - _ROUNDER


# Of (e**r - 1 - r) / r² for |r| < 0.347: Taylor's series, shortened by Chebyshev's economisation.
_EXP_SERIES = (
    0.5000000000000001,
    0.1666666666666667,
    0.04166666666662374,
    0.00833333333332607,
    0.0013888888917408333,
    0.00019841269875050602,
    2.4801520994318236e-05,
    2.7557255109098465e-06,
    2.7620231608750013e-07,
    2.5105337938760716e-08,
)


@inline
def exp(x: Any) -> Any:
    """e**x on float64 lanes to 2 units in the last place, with x clipped to [-708, 708]."""
    return exp_in_range(min(max(x, -708.0), 708.0))


@inline
def exp_in_range(x: Any) -> Any:
    # x = k ln 2 + r with |r| < 0.347; ln 2 is split in two so that k times its first part is exact.
    shifted = multiply_add(x, 1.4426950408889634, _ROUNDER)
    k = shifted - _ROUNDER
    r = multiply_add(k, -1.9082149292705877e-10, multiply_add(k, -0.6931471803691238, x))
    series = multiply_add(polynomial(r, _EXP_SERIES), r * r, r) + 1.0
    return view(view(series, np.int64) + (view(shifted, np.int64) << 52), np.float64)


_ATANH_SERIES = tuple(2 / (2 * term + 1) for term in range(1, 10))
_SQRT_HALF_BITS = int(np.sqrt(np.float64(0.5)).view(np.int64))


@inline
def log(x: Any) -> Any:
    """The logarithm of float64 lanes that are positive, finite and not subnormal, to 3 units in the last place."""
    # x = m 2**k with m between sqrt(1/2) and sqrt(2), and ln m = 2 atanh((m - 1) / (m + 1)).
    k = (view(x, np.int64) - _SQRT_HALF_BITS) >> 52
    m = view(view(x, np.int64) - (k << 52), np.float64)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    series = multiply_add(polynomial(square, _ATANH_SERIES), square, 2.0)
    return multiply_add(to_float64(k), 0.6931471805599453, series * s)
