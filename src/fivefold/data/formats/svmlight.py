"""SVMlight and LIBSVM: a label, perhaps a `qid`, then `index:value` for each feature that is not zero."""

import re

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fivefold.base.columns import quote
from fivefold.core import limits
from fivefold.core.errors import InputError
from fivefold.data.formats.source import Request, Source

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_END = r"(?:\s+|$)"
_LINE = rf"^(?:{_NUMBER}(?:,{_NUMBER})*{_END})?(?:qid:[0-9]+{_END})?(?:[0-9]{{1,18}}:(?:{_NUMBER}|nan|NaN){_END})*$"


def looks_like_svmlight(start: str, request: Request) -> bool:
    """One pair a line could as well be a time of day."""
    if len(start) > 50_000:  # the last pair may be cut short
        start = start[: max(map(start.rfind, " \t\n\r"))]
    lines = _without_comments(start.splitlines()[:20])
    pairs = lines.str.count_matches(":")
    enough = (pairs > (0 if "label" in request.known else 1)).any()
    return bool(enough and lines.str.contains(_LINE).all())


def read_svmlight(data: bytes, request: Request) -> Source:
    lines = _without_comments(list(map(bytes.decode, data.splitlines())))  # text would be cut at a form feed too
    if len(bad := (~lines.str.contains(_LINE)).arg_true()):
        raise InputError(f"line {bad[0] + 1} ({quote(lines[bad[0]])}) is not a label and index:value pairs; correct it")
    places = (lines != "").arg_true()
    lines = lines.gather(places)
    pairs = lines.str.extract_all(r"\b[0-9]+:\S+")
    rows = np.repeat(np.arange(len(lines)), pairs.list.len().to_numpy())
    entries = pairs.explode().drop_nulls().str.split_exact(":", 1).struct.unnest()
    indices, values = entries[:, 0].cast(pl.Int64).to_numpy(), entries[:, 1].cast(pl.Float64).to_numpy()
    known = [int(name[1:]) for name in request.known if re.fullmatch(r"x[0-9]+", name)]
    first = min(int(indices.min(initial=1)), *known, 1)
    last = max(int(indices.max(initial=0)), *known, 0)
    limits.require_shape(len(lines), last - first + 1)
    if (repeat := _first_repeat(rows * (last + 1) + indices)) is not None:
        row, index = divmod(repeat, last + 1)
        raise InputError(f"line {places[row] + 1} has index {index} twice; correct it")
    matrix = np.zeros((last - first + 1, len(lines)))
    matrix[indices - first, rows] = values
    label = lines.str.extract(r"^([^\s:]+)(?:\s|$)").alias("label")
    if label.str.contains(",").any():  # several labels, and not a decimal comma
        label = label.cast(pl.Categorical)
    query = lines.str.extract(r"qid:([0-9]+)").alias("qid")
    features = [pl.Series(f"x{index}", column, nan_to_null=True) for index, column in enumerate(matrix, first)]
    table = pl.DataFrame([*(column for column in (label, query) if column.count()), *features])
    return Source(table, declared=(), exact={"label"})


def _without_comments(lines: list[str]) -> pl.Series:
    return pl.Series(lines, dtype=pl.String).str.replace("#.*", "").str.strip_chars()


def _first_repeat(keys: NDArray[np.int64]) -> int | None:
    keys = np.sort(keys, kind="stable")  # which takes one pass over keys in order, as they mostly are
    return next(iter(keys[1:][keys[1:] == keys[:-1]].tolist()), None)
