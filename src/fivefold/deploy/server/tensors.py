"""The Open Inference Protocol's bodies, with Triton's binary extension: a JSON header, then each tensor's bytes.

github.com/kserve/open-inference-protocol. Bytes are little-endian, and each text follows its length in four of them.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import list_some, quote
from fivefold.core.errors import InputError
from fivefold.deploy.server.answers import Answers, as_json
from fivefold.deploy.server.bodies import parsed, require_plain_cells
from fivefold.deploy.server.refusals import Refusal
from fivefold.deploy.server.served import AnyServed, Served
from fivefold.deploy.server.special import SpecialServed

HEADER = "inference-header-content-length"

DATATYPES = {"BOOL": "?", "BYTES": "O", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{prefix}INT{8 * size}": f"<{code}{size}" for prefix, code in (("", "i"), ("U", "u")) for size in (1, 2, 4, 8)
}
_LENGTH = struct.Struct("<I")


class Inference(NamedTuple):
    columns: dict[str, Any]
    id: str | None
    outputs: dict[str, bool]  # those asked for, and whether each goes in binary


def describe(served: Served | SpecialServed) -> dict[str, Any]:
    types = {name: "FP64" if kind == "number" else "BYTES" for name, kind in served.kinds.items()}
    if columns := getattr(served.model, "_columns", None):
        for name, levels in zip(columns.schema.names, columns.schema.categories, strict=True):
            types[name] = "FP64" if levels and all(type(level) in (int, float) for level in levels) else types[name]
    inputs = [{"name": name, "datatype": datatype, "shape": [-1, 1]} for name, datatype in types.items()]
    outputs = [
        {"name": name, "datatype": datatype, "shape": [-1, *shape]}
        for name, (datatype, shape) in _outputs(served).items()
    ]
    versions = [] if served.number is None else [str(served.number)]
    return {"name": served.name, "versions": versions, "platform": "fivefold", "inputs": inputs, "outputs": outputs}


def _outputs(served: Served | SpecialServed) -> dict[str, tuple[str, list[int]]]:
    if isinstance(served, SpecialServed):
        return {name: (_datatype_of(dtype), []) for name, dtype in served.outputs.items()} | {"id": ("BYTES", [])}
    if served.labels is None:
        names = ["prediction", "lower", "upper"] if served.model._intervals else ["prediction"]
        return {name: ("FP64", []) for name in names} | {"id": ("BYTES", [])}
    datatype = {"b": "BOOL", "i": "INT64", "u": "UINT64", "f": "FP64"}.get(np.array(served.labels).dtype.kind, "BYTES")
    return {"prediction": (datatype, []), "probabilities": ("FP64", [len(served.labels)]), "id": ("BYTES", [])}


def _datatype_of(dtype: pl.DataType) -> str:
    return "FP64" if dtype.is_float() else "INT64" if dtype.is_integer() else "BOOL" if dtype == pl.Boolean else "BYTES"


def read_inference(served: Served | SpecialServed, body: bytes, header_length: str | None) -> Inference:
    end = len(body)
    if header_length is not None:
        if (
            not (header_length.isascii() and header_length.isdigit() and len(header_length) < 12)
            or int(header_length) > end
        ):
            raise Refusal(400, f"Inference-Header-Content-Length must be a number of bytes, up to the body's {end:,}")
        end = int(header_length)
    content, rest, columns = parsed(body[:end]), memoryview(body)[end:], {}
    for tensor in _named_objects(content, "inputs"):
        if (name := tensor["name"]) in columns:
            raise InputError(f"input {quote(name)} is given twice")
        size = _parameter(tensor, "binary_data_size", int)
        if size is not None and not 0 <= size <= len(rest):
            raise Refusal(
                400, f"input {quote(name)} has a binary_data_size of {size}, and {len(rest):,} bytes are left"
            )
        columns[name] = _column(served, tensor, None if size is None else rest[:size])
        rest = rest[size or 0 :]
    if len(rest):
        raise Refusal(400, f"{len(rest):,} bytes of the body belong to no input; check each binary_data_size")
    in_binary, known = bool(_parameter(content, "binary_data_output", bool)), _outputs(served)
    outputs = {name: in_binary for name in known if name != "id"}
    if content.get("outputs"):
        asked = {one["name"]: _parameter(one, "binary_data", bool) for one in _named_objects(content, "outputs")}
        outputs = {name: in_binary if choice is None else choice for name, choice in asked.items()}
    if unknown := [name for name in outputs if name not in known]:
        raise InputError(f"there is no output {quote(unknown[0])}; this model has {list_some(list(known))}")
    if not isinstance(content.get("id"), str | None):
        raise InputError("the request's id must be text")
    return Inference(columns, content.get("id"), outputs)


def _named_objects(content: Any, key: str) -> list[dict[str, Any]]:
    items = content.get(key) if type(content) is dict else None
    if type(items) is not list or not all(type(item) is dict and type(item.get("name")) is str for item in items):
        raise InputError(f"{key!r} must be a list of objects, each with a name")
    return items


def _parameter(owner: dict[str, Any], name: str, kind: type) -> Any:
    parameters = owner.get("parameters") or {}
    if type(parameters) is not dict or type(parameters.get(name)) not in (kind, type(None)):
        raise InputError(f"'parameters' must be an object, in which {name} is of type {kind.__name__}")
    return parameters.get(name)


def _column(served: AnyServed, tensor: dict[str, Any], raw: memoryview | None) -> Any:
    name, shape, datatype = tensor["name"], tensor.get("shape"), tensor.get("datatype")
    if type(datatype) is not str or datatype not in DATATYPES:
        raise InputError(f"input {quote(name)} needs a datatype among {', '.join(DATATYPES)}")
    if type(shape) is not list or shape[1:] not in ([], [1]) or type(n_rows := (shape or [None])[0]) is not int:
        raise InputError(f"input {quote(name)} is one column, so its shape must be [rows] or [rows, 1]")
    served.require_rows(n_rows)
    values: Any = tensor.get("data")
    if raw is not None and datatype == "BYTES":
        values = _texts(name, raw, n_rows)
    elif raw is not None:
        if len(raw) != n_rows * np.dtype(DATATYPES[datatype]).itemsize:
            raise Refusal(400, f"input {quote(name)} has {len(raw):,} bytes, which are not {n_rows:,} of {datatype}")
        return np.frombuffer(raw, np.uint8) != 0 if datatype == "BOOL" else np.frombuffer(raw, DATATYPES[datatype])
    elif type(values) is list:
        values = [value[0] if type(value) is list and len(value) == 1 else value for value in values]
    if type(values) is not list or len(values) != n_rows:
        raise InputError(f"input {quote(name)} must have data for the {n_rows:,} rows of its shape")
    require_plain_cells(name, values)
    return values


def _texts(name: str, raw: memoryview, n_rows: int) -> list[str]:
    texts, end = list[str](), 0
    try:
        for _ in range(n_rows):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(raw, end)[0]
            texts.append(str(raw[start:end], "utf-8"))
    except UnicodeError:
        raise InputError(f"column {name!r}, row {len(texts) + 1}: the text is not in UTF-8") from None
    except struct.error:
        end = -1
    if end != len(raw):
        raise Refusal(400, f"input {quote(name)} does not hold {n_rows:,} texts, each after its length in 4 bytes")
    return texts


def write_inference(
    served: Served | SpecialServed, asked: Inference, values_for: Callable[[str], NDArray[Any]], warnings: list[str]
) -> tuple[bytes, int | None]:
    """The body, and the length of its header if binary data follow."""
    tensors, blobs, known = [], [], _outputs(served)
    for name, in_binary in asked.outputs.items():
        datatype, values = known[name][0], values_for(name)
        values = np.array(list(map(cells.as_text, values)), object) if datatype == "BYTES" else values
        tensor: dict[str, Any] = {"name": name, "datatype": datatype, "shape": list(values.shape)}
        if in_binary:
            blobs.append(_as_bytes(values, datatype))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            is_gap = np.isnan(values) if datatype == "FP64" else False
            tensor["data"] = np.ma.masked_array(values, is_gap).ravel().tolist()  # JSON has null for NaN
        tensors.append(tensor)
    about: dict[str, Any] = {"model_version": served.number and str(served.number), "id": asked.id}
    about["parameters"] = {"warnings": "\n".join(warnings)} if warnings else None
    given = {key: value for key, value in about.items() if value is not None}
    header = as_json({"model_name": served.name, **given, "outputs": tensors})
    return b"".join([header, *blobs]), len(header) if blobs else None


def values_in(served: SpecialServed, answers: pl.DataFrame, name: str) -> NDArray[Any]:
    """A tensor has no null: it becomes NaN, -1, or an empty text. A list becomes its JSON."""
    if name == "id":
        return np.array(served.new_ids(len(answers)), object)
    if (column := answers[name]).dtype.is_nested():
        return np.array([as_json(cell).decode() for cell in column.to_list()], object)
    return column.fill_null(
        {"FP64": np.nan, "INT64": -1, "BOOL": False, "BYTES": ""}[_datatype_of(column.dtype)]
    ).to_numpy()


def values_of(served: Served, answers: Answers, name: str) -> NDArray[Any]:
    if name == "id":
        return np.array(served.ids(answers), object)
    if served.labels is None:
        return answers.outputs[:, ("prediction", "lower", "upper").index(name)]
    return served.model.classes_[served.rule.decide(answers.outputs)] if name == "prediction" else answers.outputs


def _as_bytes(values: NDArray[Any], datatype: str) -> bytes:
    if datatype != "BYTES":
        return values.astype(DATATYPES[datatype]).tobytes()
    texts = (text.encode(errors="backslashreplace") for text in values)
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)
