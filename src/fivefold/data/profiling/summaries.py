"""A column's statistics and distribution, as plain values that JSON can hold."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import Column
from fivefold.data.roles import Role

# A column with no value is as constant as can be, and lists are shown as text.
_KINDS = {"empty": "constant", "nested": "text"}
_QUANTILES = {"min": 0, "q1": 0.25, "median": 0.5, "q3": 0.75, "max": 1}
_BINS = 20
_COMMONEST = 10


def summary(column: Column, role: Role) -> dict[str, Any]:
    details: dict[str, Any] = {"distinct": 0, "statistics": {}, "histogram": None, "commonest": None}
    present = 0
    if role == "nested":
        present = sum(not (cell is None or (isinstance(cell, float) and np.isnan(cell))) for cell in column.data)
        details["distinct"] = None
    elif role in ("number", "date") or (role == "id" and column.kind == "number"):
        values = column.seconds() if role == "date" else column.numbers()
        values = np.sort(values[np.isfinite(values)])
        present = len(values)
        details |= _of_numbers(values, dated=role == "date" and _on_the_calendar(column))
    elif role != "empty":
        present = int(np.count_nonzero(column.distinct.codes >= 0))
        details |= _of_levels(column, role)
    missing = len(column) - present
    about = {"name": column.name, "kind": _KINDS.get(role, role)}
    return about | {"missing": missing / len(column), "missing_count": missing} | details


def plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, int | float) and abs(value) < np.inf else cells.as_text(value)


def _of_numbers(ordered: NDArray[np.float64], dated: bool) -> dict[str, Any]:
    distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    scale = 2.0 ** (np.frexp(max(-ordered[0], ordered[-1]))[1] - 1)  # exact, and keeps squares from overflowing
    scaled = ordered / scale
    positions = np.array(list(_QUANTILES.values())) * (len(ordered) - 1)
    below, above = scaled[np.floor(positions).astype(int)], scaled[np.ceil(positions).astype(int)]
    statistics = dict(zip(_QUANTILES, ((below + (above - below) * (positions % 1)) * scale).tolist(), strict=True))
    low, high = float(ordered[0]), float(ordered[-1])
    if high - low < _BINS and abs(high) < 2**52 and (np.floor(ordered) == ordered).all() and not dated:
        edges = np.arange(low - 0.5, high + 1)
    else:
        edges = np.linspace(scaled[0], scaled[-1], min(_BINS, distinct) + 1) * scale
    counts = np.diff([0, *np.searchsorted(ordered, edges[1:-1]), len(ordered)])
    histogram = {"edges": edges.tolist(), "counts": counts.tolist()}
    if dated:
        statistics = {name: _date(seconds) for name, seconds in statistics.items()}
        histogram["edges"] = [_date(seconds) for seconds in edges]
    else:
        spread = min(float(scaled.std(ddof=1)) * float(scale), np.finfo(float).max) if len(ordered) > 1 else 0.0
        statistics |= {"mean": float(scaled.mean() * scale), "std": float(spread)}
    return {"distinct": distinct, "statistics": statistics, "histogram": histogram}


def _on_the_calendar(column: Column) -> bool:
    """Times of day and durations are summed up in seconds."""
    if column.stored_as == "date":
        return str(column.data.dtype).lower().startswith(("date", "timestamp"))
    return not isinstance(column.distinct.values[0], datetime.time | datetime.timedelta | np.timedelta64)


def _date(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).removesuffix("T00:00:00")


def _of_levels(column: Column, role: Role) -> dict[str, Any]:
    values, codes = column.distinct
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    commonest = np.argsort(-counts, kind="stable")[:_COMMONEST]
    statistics = {}
    if role == "text":
        lengths = np.array([len(cells.as_text(value)) for value in values])
        mean = float(lengths @ counts / counts.sum())
        statistics = {"min_length": int(lengths.min()), "mean_length": mean, "max_length": int(lengths.max())}
    return {
        "distinct": len(values),
        "statistics": statistics,
        "commonest": [{"value": plain(values[level]), "count": int(counts[level])} for level in commonest],
    }
