"""How kernels see arrays: as spans, a pointer and a shape.

A span takes `a[i]`, `a[i, j]`, `a[i]` for a row, `a[start:stop]`, `len(a)` and `a.shape`. Indices never wrap round
and slices are not clipped. Against Numba's arrays, spans compile faster, index without a sign test, and are one type
for writable and read-only memory. Under NUMBA_BOUNDSCHECK=1 every access is checked.
"""

import math
import operator
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import NativeValue, intrinsic, models, register_model, unbox
from numpy.typing import NDArray


class Span(types.Type):
    def __init__(self, dtype: Any, ndim: int = 1) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"span({dtype}, {ndim}d)")


# Annotations for kernels' arguments. The arrays must be C-ordered.
Bytes = Annotated[NDArray[np.uint8], Span(types.uint8)]
Int32s = Annotated[NDArray[np.int32], Span(types.int32)]
UInt32s = Annotated[NDArray[np.uint32], Span(types.uint32)]
Int64s = Annotated[NDArray[np.int64], Span(types.int64)]
Float32s = Annotated[NDArray[np.float32], Span(types.float32)]
Float64s = Annotated[NDArray[np.float64], Span(types.float64)]
ByteMatrix = Annotated[NDArray[np.uint8], Span(types.uint8, 2)]
Int32Matrix = Annotated[NDArray[np.int32], Span(types.int32, 2)]
UInt32Matrix = Annotated[NDArray[np.uint32], Span(types.uint32, 2)]
Int64Matrix = Annotated[NDArray[np.int64], Span(types.int64, 2)]
Float32Matrix = Annotated[NDArray[np.float32], Span(types.float32, 2)]
Float64Matrix = Annotated[NDArray[np.float64], Span(types.float64, 2)]

# A kernel with these is compiled for each alternative. They go in step: all float32, or all float64.
Floats = Annotated[NDArray[np.floating], Span(types.float32), Span(types.float64)]
FloatMatrix = Annotated[NDArray[np.floating], Span(types.float32, 2), Span(types.float64, 2)]


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(shape: int | tuple[int, ...], dtype: Any) -> NDArray[Any]:
    return _aligned(np.empty, shape, dtype)


def _aligned(allocate: Callable[..., NDArray[Any]], shape: int | tuple[int, ...], dtype: Any) -> NDArray[Any]:
    size = int(math.prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    memory = allocate(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


@register_model(Span)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, span: Span) -> None:
        axes = [(f"length{axis}", types.intp) for axis in range(span.ndim)]
        super().__init__(manager, span, [("data", types.CPointer(span.dtype)), *axes])


def _pack(context: Any, builder: Any, span: Span, *fields: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, fields, context.get_value_type(span))


def _fail_if(context: Any, builder: Any, condition: Any) -> None:
    with builder.if_then(condition, likely=False):
        context.call_conv.return_user_exc(builder, IndexError, ("index is out of bounds",))


def address(context: Any, builder: Any, span: Any, index: Any, count: Any = 1) -> Any:
    """Emit a pointer to `count` items of a one-dimensional span, from `index` on."""
    if config.BOUNDSCHECK:
        end = builder.add(index, index.type(count) if isinstance(count, int) else count)
        outside = builder.icmp_signed(">", end, builder.extract_value(span, 1))
        _fail_if(context, builder, builder.or_(outside, builder.icmp_signed("<", index, index.type(0))))
    return builder.gep(builder.extract_value(span, 0), [index], inbounds=True)


def _row(context: Any, builder: Any, matrix_type: Span, matrix: Any, index: Any) -> Any:
    data, height, width = (builder.extract_value(matrix, field) for field in range(3))
    if config.BOUNDSCHECK:
        _fail_if(context, builder, builder.icmp_unsigned(">=", index, height))
    start = builder.gep(data, [builder.mul(index, width)], inbounds=True)
    return _pack(context, builder, Span(matrix_type.dtype), start, width)


def _item_address(context: Any, builder: Any, span_type: Span, span: Any, index: Any) -> Any:
    if span_type.ndim == 2:
        span = _row(context, builder, span_type, span, builder.extract_value(index, 0))
        index = builder.extract_value(index, 1)
    return address(context, builder, span, index)


def _item_index(span: Any, index: Any) -> Any:
    """The type to cast `index` to, if it names one item of `span`."""
    if isinstance(span, Span) and span.ndim == 1 and isinstance(index, types.Integer | types.Boolean):
        return types.intp
    if isinstance(span, Span) and span.ndim == 2 and isinstance(index, types.BaseTuple) and len(index) == 2:
        return types.UniTuple(types.intp, 2)
    return None


def typing_rule(function: Any) -> Callable[[Callable[..., Any]], None]:
    """Register a rule that gives the signature of `function` for argument types, or `None` if it does not apply."""

    def register(rule: Callable[..., Any]) -> None:
        def generic(_template: Any, arguments: tuple[Any, ...], _keywords: Any) -> Any:
            return rule(*arguments) if len(arguments) == rule.__code__.co_argcount else None

        infer_global(function)(type(rule.__name__, (AbstractTemplate,), {"key": function, "generic": generic}))

    return register


@typing_rule(operator.getitem)
def _type_getitem(span: Any, index: Any) -> Any:
    if item := _item_index(span, index):
        return span.dtype(span, item)
    if isinstance(span, Span) and span.ndim == 2 and isinstance(index, types.Integer):
        return Span(span.dtype)(span, types.intp)
    if isinstance(span, Span) and span.ndim == 1 and isinstance(index, types.SliceType) and not index.has_step:
        return span(span, types.slice2_type)
    return None


@lower_builtin(operator.getitem, Span, types.Integer)
@lower_builtin(operator.getitem, Span, types.UniTuple)
def _getitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if isinstance(signature.return_type, Span):
        return _row(context, builder, signature.args[0], *arguments)
    return builder.load(_item_address(context, builder, signature.args[0], *arguments))


@lower_builtin(operator.getitem, Span, types.SliceType)
def _getslice(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    span, bounds = arguments
    start, stop = builder.extract_value(bounds, 0), builder.extract_value(bounds, 1)
    is_open = builder.icmp_signed("==", stop, stop.type(types.intp.maxval))
    length = builder.sub(builder.select(is_open, builder.extract_value(span, 1), stop), start)
    return _pack(context, builder, signature.return_type, address(context, builder, span, start, length), length)


@typing_rule(operator.setitem)
def _type_setitem(span: Any, index: Any, value: Any) -> Any:
    item = _item_index(span, index)
    return types.none(span, item, span.dtype) if item and isinstance(value, types.Number | types.Boolean) else None


@lower_builtin(operator.setitem, Span, types.Any, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    builder.store(arguments[2], _item_address(context, builder, signature.args[0], *arguments[:2]))
    return context.get_dummy_value()


@typing_rule(len)
def _type_len(span: Any) -> Any:
    return types.intp(span) if isinstance(span, Span) else None


@lower_builtin(len, Span)
def _len(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.extract_value(arguments[0], 1)


@infer_getattr
class _SpanAttributes(AttributeTemplate):
    key = Span

    def resolve_shape(self, span: Span) -> Any:
        return types.UniTuple(types.intp, span.ndim)


@lower_getattr(Span, "shape")
def _shape(context: Any, builder: Any, span_type: Span, span: Any) -> Any:
    return cgutils.pack_array(builder, [builder.extract_value(span, 1 + axis) for axis in range(span_type.ndim)])


@intrinsic
def reinterpret(_context: Any, span: Any, dtype: Any) -> Any:
    """The memory of a one-dimensional span as items of another type, as NumPy's `view`."""
    result = Span(dtype.instance_type)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data, length = (builder.extract_value(arguments[0], field) for field in range(2))
        length = builder.udiv(builder.mul(length, length.type(span.dtype.bitwidth)), length.type(result.dtype.bitwidth))
        data = builder.bitcast(data, context.get_value_type(result.dtype).as_pointer())
        return _pack(context, builder, result, data, length)

    return result(span, dtype), emit


@intrinsic(prefer_literal=True)
def on_stack(_context: Any, length: Any, dtype: Any) -> Any:
    """An uninitialised span of a small constant length, which lasts until the kernel returns."""
    if not isinstance(length, types.IntegerLiteral):
        return None
    result = Span(dtype.instance_type)

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        data = cgutils.alloca_once(builder, context.get_value_type(result.dtype), size=length.literal_value)
        data.align = 64  # so that no vector straddles two cache lines
        return _pack(context, builder, result, data, ir.IntType(64)(length.literal_value))

    return result(length, dtype), emit


@unbox(Span)
def _unbox(span: Span, array: Any, unboxer: Any) -> Any:
    """Borrow an array's memory. `Kernel.__call__` has checked its type and layout."""
    context, builder = unboxer.context, unboxer.builder
    parts = context.make_array(types.Array(span.dtype, span.ndim, "C"))(context, builder)
    failed = unboxer.pyapi.numba_array_adaptor(array, builder.bitcast(parts._getpointer(), ir.IntType(8).as_pointer()))
    value = _pack(context, builder, span, parts.data, *cgutils.unpack_tuple(builder, parts.shape))
    return NativeValue(value, is_error=cgutils.is_not_null(builder, failed))
