"""The Gregorian calendar in arithmetic (Hinnant, "chrono-compatible low-level date algorithms").

Whole numbers are held in doubles, where they are exact. Years are counted from March, so that a leap day comes last.
"""

import math
from typing import Any, NamedTuple

from fivefold.data.features.calendar import DAY, YEAR, Calendar
from fivefold.model.onnx.graph import Graph, Value

_DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0
_DAYS_IN_400_YEARS = 146_097
_DAYS_IN_4_YEARS = 1461


class Date(NamedTuple):
    year: Value
    month: Any
    day: Any


def days_since_1970(graph: Graph, date: Date) -> Value:
    months = _affine(graph, date.year, 12, graph.op("Sub", date.month, 3))
    years, month = _divmod(graph, months, 12)
    days = graph.op("Add", _days_before_month(graph, month), graph.op("Sub", date.day, 1 + _DAYS_BEFORE_1970))
    for period, n_days in ((1, 365), (4, 1), (100, -1), (400, 1)):
        days = _affine(graph, _quotient(graph, years, period), n_days, days)
    return days


def date_of(graph: Graph, days: Value) -> Date:
    centuries, rest = _divmod(graph, _affine(graph, days, 4, 4 * _DAYS_BEFORE_1970 + 3), _DAYS_IN_400_YEARS)
    years, rest = _divmod(graph, _affine(graph, _quotient(graph, rest, 4), 4, 3), _DAYS_IN_4_YEARS)
    day_of_year = _quotient(graph, rest, 4)
    from_march = _quotient(graph, _affine(graph, day_of_year, 5, 2), 153)
    day = graph.op("Sub", day_of_year, _days_before_month(graph, from_march))
    carried, month = _divmod(graph, graph.op("Add", from_march, 2), 12)
    year = _affine(graph, centuries, 100, graph.op("Add", years, carried))
    return Date(year, graph.op("Add", month, 1), graph.op("Add", day, 1))


def calendar_features(graph: Graph, calendar: Calendar, X: Value) -> list[Value]:
    """NaN passes through the arithmetic, so a missing date has missing parts."""
    parts = [_part(graph, name, graph.take(X, [column])) for column, name in calendar.parts]
    gaps = [graph.op("Sub", graph.take(X, [second]), graph.take(X, [first])) for first, second in calendar.gaps]
    return parts + [graph.op("Div", gap, DAY) for gap in gaps]


def _part(graph: Graph, name: str, seconds: Value) -> Value:
    def whole(unit: int) -> Value:
        return _quotient(graph, graph.op("Floor", seconds), unit)

    match name:
        case "trend":
            return graph.op("Div", seconds, DAY)
        case "month":
            return date_of(graph, whole(DAY)).month
        case "day of month":
            return date_of(graph, whole(DAY)).day
        case "day of year":
            days = whole(DAY)
            return graph.op("Sub", days, days_since_1970(graph, Date(date_of(graph, days).year, month=1, day=0)))
        case "weekday":
            return graph.op("Add", _divmod(graph, graph.op("Add", whole(DAY), 3), 7)[1], 1)
        case "hour":
            return _divmod(graph, whole(3600), 24)[1]
        case "minute":
            return _divmod(graph, whole(60), 60)[1]
    wave = {"season sine": "Sin", "season cosine": "Cos"}[name]
    return graph.op(wave, graph.op("Mul", seconds, 2 * math.pi / (YEAR * DAY)))


def _days_before_month(graph: Graph, from_march: Value) -> Value:
    return _quotient(graph, _affine(graph, from_march, 153, 2), 5)


def _affine(graph: Graph, value: Value, factor: int, addend: Any) -> Value:
    return graph.op("Add", graph.op("Mul", value, factor), addend)


def _quotient(graph: Graph, value: Value, divisor: int) -> Value:
    return graph.op("Floor", graph.op("Div", value, divisor))


def _divmod(graph: Graph, value: Value, divisor: int) -> tuple[Value, Value]:
    quotient = _quotient(graph, value, divisor)
    return quotient, _affine(graph, quotient, -divisor, value)
