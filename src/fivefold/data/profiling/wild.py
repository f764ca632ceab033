"""Numbers that cannot be measurements: codes for "unknown" such as -999, and values far beyond a column's tail."""

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import as_text
from fivefold.data.formats.source import counted

Floats = NDArray[np.float64]

_NINES = [10.0**digits - 1 for digits in range(2, 13)] + [99.9, 999.9, 9999.9, 999.99, 9999.99]
_LIMITS = [32767, -32768, 65535, 2**31 - 1, -(2**31), 2**32 - 1]
_SENTINELS = frozenset([-1, -9, *_NINES, *(-nines for nines in _NINES), *_LIMITS])

_LONG_NINES = np.array([-99999.0, -9999, -999, 999, 9999, 99999, 999999, 9999999])

_FEWEST_OWN_CODES = 10
_MOST_WILD = 0.02  # any more rows are a population of their own
_LEAST_LEAP = 4  # times as far from the median as the farthest ordinary value
_TAIL = 40
_CHANCE = 1e-3


def may_be_wild(numbers: Floats, ordered: Floats) -> bool:
    """A quick test that spares most columns the sort of `wild_values`; `ordered` is a finite, sorted sample."""
    low, high = float(np.fmin.reduce(numbers)), float(np.fmax.reduce(numbers))
    if not len(ordered) or low in _SENTINELS or high in _SENTINELS:
        return True
    if (ordered.searchsorted(_LONG_NINES, "right") - ordered.searchsorted(_LONG_NINES)).max() >= 5:
        return True
    if any(_is_own_code(code, ordered) for code in (float(ordered[0]), float(ordered[-1]))):
        return True
    outer = min(1 + int(1.5 * _MOST_WILD * len(ordered)), len(ordered) - 1)
    lower, median, upper = (float(ordered[at]) for at in (outer, len(ordered) // 2, -1 - outer))
    return high - median > _LEAST_LEAP * (upper - median) or median - low > _LEAST_LEAP * (median - lower)


def wild_values(name: str, numbers: Floats) -> str | None:
    ordered = np.sort(numbers)
    ordered = ordered[np.searchsorted(ordered, -np.inf, "right") : np.searchsorted(ordered, np.inf)]
    faults = []
    if infinite := np.count_nonzero(np.isinf(numbers)):
        faults.append(f"infinity in {_rows(infinite)}")
    with np.errstate(over="ignore", invalid="ignore"):
        while len(ordered) and (code := _sentinel(ordered)) is not None:
            faults.append(f"{as_text(code)} in {_rows(np.count_nonzero(ordered == code))}, like a code for unknown")
            ordered = ordered[ordered != code]
        for sign in (1, -1):
            if count := _count_beyond_tail(ordered if sign == 1 else -ordered[::-1]):
                farthest, ordered = (ordered[-1], ordered[:-count]) if sign == 1 else (ordered[0], ordered[count:])
                more = f" and the like in {count - 1:,} more" if count > 1 else ""
                faults.append(f"the outlier {farthest:.10g} in row {np.argmax(numbers == farthest) + 1}{more}")
    if not faults:
        return None
    rest = f", while the rest lie between {ordered[0]:.6g} and {ordered[-1]:.6g}" if len(ordered) else ""
    return f"column {name!r} has wild values: {', and '.join(faults)}{rest}; correct or empty them if they are not real"


def _rows(count: int | np.integer) -> str:
    return counted(int(count), "row")


def _sentinel(ordered: Floats) -> float | None:
    """A usual code that stands apart: as a spike among the values, or past a gap at either end of them."""
    repeats = ordered.searchsorted(_LONG_NINES, "right") - ordered.searchsorted(_LONG_NINES)
    for code, count in zip(_LONG_NINES[repeats >= 10].tolist(), repeats[repeats >= 10], strict=True):
        rest, counts = np.unique(ordered[ordered != code], return_counts=True)
        if len(rest) >= 50 and count >= 5 * counts.max() and np.mean(rest % 10 >= 9) < 0.3:
            return code
    for code in (float(ordered[0]), float(ordered[-1])):
        if code not in _SENTINELS:
            if _is_own_code(code, ordered):
                return code
            continue
        rest, counts = np.unique(ordered[ordered != code], return_counts=True)
        count = len(ordered) - counts.sum()
        if len(rest) < 2 or (code > 0 and np.mean(rest % 10 >= 9) > 0.5):  # 999 is a price among 199 and 299
            continue
        gap, spread = max(rest[0] - code, code - rest[-1]), rest[-1] - rest[0]
        if code == -1:  # common enough as a value, so it must also be a spike below a column that is never negative
            apart = rest[0] >= 0 and len(rest) >= 10 and count >= max(5, 3 * counts[:5].max())
        else:
            apart = gap > spread * (0.5 if count >= 3 else 2) or (code <= -99 and rest[0] >= 0)
        if apart:
            return code
    return None


def _is_own_code(code: float, ordered: Floats) -> bool:
    """Whether the least or greatest value, such as -200 or 888, is far the commonest and lies far from all others."""
    start, end = ordered.searchsorted(code), ordered.searchsorted(code, "right")
    rest = ordered[end:] if start == 0 else ordered[:start]
    if code % 1 or abs(code) < 9 or end - start < _FEWEST_OWN_CODES or not len(rest):
        return False
    low, high = float(rest[0]), float(rest[-1])
    if not (max(low - code, code - high) > 2 * (high - low) or (code <= -99 and low >= 0)):
        return False
    counts = np.unique(rest, return_counts=True)[1]
    return bool(len(counts) >= 10 and end - start >= 2 * counts.max())


def _count_beyond_tail(ordered: Floats) -> int:
    """How many of the largest values lie past a gap that the column's own tail, however heavy, does not explain.

    With d(1) > d(2) > ... the distances above the median, the spacings i log(d(i) / d(i + 1)) of a power-law tail are
    independent and exponential with one mean (Rényi, 1953; Hill, 1975). So the chance that one is r times the mean of
    the k that follow is (1 + r / k)^-k. In a lighter tail it is less.
    """
    if len(ordered) < 10:
        return 0
    most = max(1, int(_MOST_WILD * len(ordered)), min(3, len(ordered) // 20))
    median = ordered[len(ordered) // 2]
    above = ordered[np.searchsorted(ordered, median, "right") :]
    if len(above) < 2:
        return 0
    values = above[np.append(above[1:] != above[:-1], True)][::-1][: most + _TAIL + 1]
    gaps = -np.diff(np.log(values - median))
    spacings = gaps * np.arange(1, len(values))
    for at in np.flatnonzero(gaps[:most] > np.log(_LEAST_LEAP))[::-1]:
        count = len(ordered) - np.searchsorted(ordered, values[at])
        tail = spacings[at + 1 : at + 1 + _TAIL]
        if count > most or count > len(above) / 5:
            continue
        if len(tail) < 10 and gaps[at] > np.log(100):  # too few values to show a tail, as in a rating
            return int(count)
        if len(tail) and tail.sum() > 0 and (1 + spacings[at] / tail.sum()) ** -len(tail) < _CHANCE:
            return int(count)
    return 0
