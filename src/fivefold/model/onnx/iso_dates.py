"""From ISO 8601 text to seconds. ONNX cannot read a date, but it can split text and cast the pieces to numbers."""

import re

import numpy as np

from fivefold.base.cells import NO_VALUE_WORDS
from fivefold.model.onnx.calendar import Date, date_of, days_since_1970
from fivefold.model.onnx.graph import Graph, Value, indices, text

_AFTER_THE_HOUR = r":[0-5]\d(:[0-5]\d(\.\d{1,9})?)?"
_HOUR = r"([01]\d|2[0-3])"
_MOMENT = rf"\d{{4}}-(0[1-9]|1[0-2])-\d\d([T ]{_HOUR}{_AFTER_THE_HOUR}(Z|[+-]{_HOUR}(:[0-5]\d)?)?)?"
_CLOCK = rf"-?\d{{1,7}}{_AFTER_THE_HOUR}"  # a time of day, or a duration
_NO_VALUE = rf"(?i)\s*({'|'.join(re.escape(word) for word in sorted(NO_VALUE_WORDS))})\s*"
_EPOCH = "1970-01-01"


def seconds_of(graph: Graph, cells: Value, column: str) -> Value:
    """NaN where missing. Any other text that is no date stops the run, as it does in Python."""
    is_moment, is_clock, is_missing, is_negative = (
        graph.op("RegexFullMatch", cells, pattern=pattern) for pattern in (_MOMENT, _CLOCK, _NO_VALUE, "-.*")
    )
    otherwise = graph.op("Where", is_clock, graph.op("StringConcat", text(f"{_EPOCH}T"), cells), text(_EPOCH))
    day, after_t = _split(graph, graph.op("Where", is_moment, cells, otherwise), "T", 2)
    day, after_space = _split(graph, day, " ", 2)
    date = Date(*_numbers(graph, day, "-"))
    days = days_since_1970(graph, date)
    microseconds = _microseconds_in_utc(graph, graph.op("StringConcat", after_t, after_space))
    seconds = graph.op("Div", graph.op("Add", graph.op("Mul", days, 86_400e6), microseconds), 1e6)
    seconds = graph.op("Where", is_negative, graph.op("Neg", seconds), seconds)

    is_known = graph.op("Or", graph.op("Or", is_moment, is_clock), is_missing)
    is_real = graph.op("Equal", date_of(graph, days).day, date.day)  # unlike 30 February
    is_bad = graph.op("Not", graph.op("And", is_known, is_real))
    complaint = f"column {column!r} takes a date such as 2024-01-31 or 2024-01-31T08:30:00"
    return graph.refusing(graph.op("Where", is_missing, np.nan, seconds), is_bad, complaint)


def _microseconds_in_utc(graph: Graph, clock: Value) -> Value:
    clock, east = _split(graph, _split(graph, clock, "Z", 1)[0], "+", 2)
    clock, west = _split(graph, clock, "-", 2)
    local, ahead, behind = (_microseconds(graph, part) for part in (clock, east, west))
    return graph.op("Add", graph.op("Sub", local, ahead), behind)


def _microseconds(graph: Graph, clock: Value) -> Value:
    hours, minutes, seconds = _numbers(graph, clock, ":")
    whole = graph.op("Add", graph.op("Mul", hours, 3600e6), graph.op("Mul", minutes, 60e6))
    # Later digits are dropped, as in Python; half a nanosecond keeps rounding from dropping an earlier one.
    return graph.op("Add", whole, graph.op("Floor", graph.op("Add", graph.op("Mul", seconds, 1e6), 5e-4)))


def _numbers(graph: Graph, cells: Value, delimiter: str) -> list[Value]:
    """Three, with 0 for those that are absent."""
    pieces = _split(graph, cells, delimiter, 3)
    return [graph.cast(graph.op("StringConcat", text("0"), piece), np.float64) for piece in pieces]


def _split(graph: Graph, cells: Value, delimiter: str, count: int) -> list[Value]:
    """`StringSplit` pads each row to the longest in the batch, so a row of `count` pieces goes along."""
    longer = graph.op("Concat", text([[delimiter.join("0" * count)]]), cells, axis=0)
    pieces, _ = graph.op_of_several(2, "StringSplit", longer, delimiter=delimiter)
    pieces = graph.op("Slice", pieces, indices([1]), indices([np.iinfo(np.int64).max]))
    return [graph.op("Gather", pieces, indices(place), axis=2) for place in range(count)]
