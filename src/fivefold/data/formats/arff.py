"""Weka's ARFF, dense and sparse."""

import re

import polars as pl

from fivefold.base.columns import quote
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.header import column_names
from fivefold.data.formats.source import Request, Source, counted

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*+((?:{_QUOTED})(?= *+(?:[,\t%]|$))|[^,\t%]*+)\s*+(?:,|%.*)?")
_TOKEN = re.compile(rf"{_QUOTED}|[^,\s]+")
_ENTRY = re.compile(rf"[\s,]*+([0-9]{{1,9}})\s++({_QUOTED}|[^,}}]++)")
_SPARSE_END = re.compile(r"[\s,]*+\}[\s,]*+(?:\{[^}]*+\}\s*+)?(?:%.*)?")  # perhaps with a weight and a comment
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


def read_arff(data: bytes, request: Request) -> Source:
    numbered = enumerate(map(str.strip, re.split(r"\r\n?|\n", data.decode())), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, types = [], []
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.match(line):
            names.append(_unquoted(attribute[1]) or "")
            types.append(attribute[2])
        elif line.lower().startswith("@attribute"):
            raise InputError(f"line {number} ({quote(line)}) needs a name and a type, like @attribute age numeric")
    else:
        raise InputError("it has no @data line; if it is not ARFF, give --format")
    if not names or any(kind.lower().startswith("relational") for kind in types):
        raise InputError("it has no flat list of @attribute lines; save it as one table")
    body = list(lines)
    limits.require_shape(len(body), len(names))
    numeric = [kind.lower().startswith(("numeric", "real", "integer")) for kind in types]
    # A sparse row leaves out zeros, and a category's zero is its first value.
    zeros = [
        _values(kind[1:].rpartition("}")[0])[0] if kind[0] == "{" else "0" if is_number else None
        for kind, is_number in zip(types, numeric, strict=True)
    ]
    rows = [_row(number, line, zeros) for number, line in body]
    if weighted := sum(bool(_WEIGHT.search(line)) for _, line in body):
        request.warn(f"ignored the weights of {counted(weighted, 'row')}; to use them, make them a column for --weight")
    names = column_names(names, len(names), request)
    table = pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String), orient="row")
    exact = {name for name, is_number in zip(names, numeric, strict=True) if is_number}
    return Source(table, declared=set(names) - exact, exact=exact)


def _row(number: int, line: str, zeros: list[str | None]) -> list[str | None]:
    line = _WEIGHT.sub("", line)
    if line.startswith("{"):
        return _sparse_row(number, line, zeros)
    row = _values(line.removesuffix(","))
    if len(row) != len(zeros) and len(tokens := _TOKEN.findall(line)) == len(zeros):
        return list(map(_unquoted, tokens))  # to Weka, any run of spaces and commas is one separator
    if len(row) != len(zeros):
        raise InputError(
            f"line {number} ({quote(line)}) has {counted(len(row), 'value')} for {len(zeros)} attributes; correct it"
        )
    return row


def _sparse_row(number: int, line: str, zeros: list[str | None]) -> list[str | None]:
    row, given, position = zeros.copy(), set[int](), 1
    while entry := _ENTRY.match(line, position):
        index, position = int(entry[1]), entry.end()
        if index >= len(row) or index in given:
            fault = " twice" if index in given else ", past the last attribute"
            raise InputError(f"line {number} has index {index}{fault}; correct it")
        given.add(index)
        row[index] = _unquoted(entry[2].strip())
    if not _SPARSE_END.fullmatch(line, position):
        raise InputError(f"line {number} ({quote(line)}) is not a sparse row, like {{0 1.5, 3 yes}}; correct it")
    return row


def _values(line: str) -> list[str | None]:
    if not re.search(r"""['"%\t]""", line):
        return [_unquoted(value.strip()) for value in line.split(",")]
    values, position = [], 0
    while position < len(line) and (match := _VALUE.match(line, position)):
        values.append(_unquoted(match[1].rstrip()))
        position = match.end()
    return values or [None]


def _unquoted(value: str) -> str | None:
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1]) or None
    return None if value in ("?", "") else value
