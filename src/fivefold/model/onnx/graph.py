"""Building an ONNX graph a node at a time. Unless said otherwise, a value is a (rows, columns) matrix of doubles."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

import fivefold

Value = str  # a tensor, by its name

_ML_OPERATORS = ("LabelEncoder", "TreeEnsemble")
_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10  # the one that came with those; runtimes refuse a later one than they know
_ROWS = "N"


def indices(values: Any) -> NDArray[np.int64]:
    return np.asarray(values, np.int64)


def text(value: Any) -> NDArray[np.object_]:
    return np.array(value, object)


def element_type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Graph:
    def __init__(self, columns: Iterable[str]) -> None:
        """No inner value gets the name of one of `columns`."""
        self._columns, self._count = set(columns), 0
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []

    def input(self, name: str, dtype: DTypeLike, meaning: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, element_type(dtype), [_ROWS, 1], meaning))
        return name

    def output(self, name: str, value: Value, dtype: DTypeLike, *widths: int) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element_type(dtype), [_ROWS, *widths]))

    def op(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """A string stands for a value, an array for a constant, and a Python number for a constant double."""
        return self.op_of_several(1, operator, *operands, **attributes)[0]

    def op_of_several(self, n_results: int, operator: str, *operands: Any, **attributes: Any) -> list[Value]:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        results = [self._new_name() for _ in range(n_results)]
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        domain = "ai.onnx.ml" if operator in _ML_OPERATORS else None
        self._nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results

    def cast(self, value: Value, dtype: DTypeLike) -> Value:
        return self.op("Cast", value, to=element_type(dtype))

    def take(self, matrix: Value, columns: Any) -> Value:
        return self.op("Gather", matrix, indices(columns), axis=1)

    def beside(self, matrices: Sequence[Value]) -> Value:
        return matrices[0] if len(matrices) == 1 else self.op("Concat", *matrices, axis=1)

    def clip(self, value: Value, low: Any, high: Any) -> Value:
        """Unlike `Clip`, it takes bounds for each column."""
        return self.op("Min", self.op("Max", value, low), high)

    def filled(self, value: Value, filling: Any) -> Value:
        """With `filling` in the place of NaN."""
        return self.op("Where", self.op("IsNaN", value), filling, value)

    def row_sums(self, value: Value, keepdims: bool = True) -> Value:
        return self.op("ReduceSum", value, indices([1]), keepdims=int(keepdims))

    def for_each_row(self, row: NDArray[Any], matrix: Value) -> Value:
        shape = self.op("Concat", self.op("Shape", matrix, end=1), indices([len(row)]), axis=0)
        return self.op("Expand", row[None], shape)

    def look_up(self, value: Value, keys: NDArray[Any], numbers: Any, default: float) -> Value:
        table = {"keys_tensor": keys, "values_tensor": np.asarray(numbers, np.float64)}
        return self.op("LabelEncoder", value, **table, default_tensor=np.array([default], np.float64))

    def refusing(self, value: Value, is_bad: Value, complaint: str) -> Value:
        """ONNX has no assertion. But an index out of range is an error, in which a runtime names the node."""
        zeros = self.op("Gather", np.zeros(1), self.cast(is_bad, np.int64), name=complaint)
        return self.op("Add", value, zeros)

    def finished(self, metadata: dict[str, str]) -> onnx.ModelProto:
        model = helper.make_model(
            helper.make_graph(self._nodes, "fivefold", self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="fivefold",
            producer_version=fivefold.__version__,
        )
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> Value:
        array = np.asarray(value, None if isinstance(value, np.ndarray | np.generic) else np.float64)
        self._constants.append(numpy_helper.from_array(array, self._new_name()))
        return self._constants[-1].name

    def _new_name(self) -> str:
        self._count += 1
        return self._new_name() if (name := f"_{self._count}") in self._columns else name
