"""The area under the ROC curve: the chance that a positive row outscores a negative one, a tie counting a half."""

from itertools import combinations
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.kernel import kernel
from fivefold.core.spans import Bytes, Float64s
from fivefold.core.threads import blocks, parallel_map, usable_cores
from fivefold.metrics._curves import Sweep, absence, against_the_rest, as_rankings, has_many_classes, one_class
from fivefold.metrics._figure import Figure, UndefinedError, metric, worth
from fivefold.metrics._inputs import Floats, as_numbers, as_shares, require_choice, require_number
from fivefold.metrics._labels import Flags

_FEWEST_ROWS_FOR_THREADS = 100_000


@metric
def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "ovr",
    labels: Any = None,
    pos_label: Any = None,
) -> Figure | Floats:
    """For two classes `y_score` is the greater label's, or `pos_label`'s. Otherwise it has a column for each class.

    Each class is then set against the rest ("ovr") or against each other one ("ovo"; Hand and Till, 2001), and the
    areas are averaged, unless `pos_label` picks one class.
    `max_fpr` keeps the start of the curve, rescaled so that chance is 0.5 (McClish, 1989).
    """
    require_choice("multi_class", multi_class, "ovr", "ovo")
    scores = as_numbers("y_score", y_score, matrix=True, infinite=True)
    if has_many_classes(scores) and pos_label is None:
        if max_fpr not in (None, 1):
            raise InputError("max_fpr is for two classes only")
        if multi_class == "ovo":
            return _by_pairs(y_true, scores, labels, average, sample_weight)
        return against_the_rest(_area, y_true, scores, labels, average, sample_weight)
    positive, scores = one_class(y_true, scores, pos_label, labels)
    weights = None if sample_weight is None else as_shares(sample_weight, len(scores))
    figure = _area(positive, scores, weights)
    if max_fpr in (None, 1):
        return figure
    limit = require_number("max_fpr", max_fpr, 0, 1, ends=False)
    return _partial_area(Sweep.of(positive, scores, as_shares(weights, len(scores))), limit)


def _area(positive: Flags, scores: Floats, weights: Floats | None) -> Figure:
    counted = positive if weights is None else positive[weights > 0]
    if counted.all() or not counted.any():
        raise UndefinedError("the rows hold only one class")

    def masses() -> Floats:
        return np.ones(len(scores)) if weights is None else weights

    if weights is None or weights.min() == weights.max():
        area = _unweighted_area(positive, np.ascontiguousarray(scores))
    else:
        area = _trapezoids(*_rates(Sweep.of(positive, scores, weights)))

    def influence() -> Floats:
        """DeLong (1988): a row's share of wins against the other class, less the mean."""
        sweep = Sweep.of(positive, scores, masses())
        alarms, hits = ((rates[1:] + rates[:-1]) / 2 for rates in _rates(sweep))
        as_positive = sweep.by_row((1 - alarms - area) / sweep.hits[-1], len(scores))
        return masses() * np.where(positive, as_positive, sweep.by_row((hits - area) / sweep.alarms[-1], len(scores)))

    return Figure(area, influence, "odds", lambda: min(worth(masses()[positive]), worth(masses()[~positive])))


def _rates(sweep: Sweep) -> tuple[Floats, Floats]:
    return np.append(0, sweep.alarms / sweep.alarms[-1]), np.append(0, sweep.hits / sweep.hits[-1])


def _trapezoids(x: Floats, y: Floats) -> float:
    return min(1.0, float(np.trapezoid(y, x)))


def _partial_area(sweep: Sweep, limit: float) -> Figure:
    x, y = _rates(sweep)
    stop = int(np.searchsorted(x, limit, "right"))
    last = np.interp(limit, x[stop - 1 : stop + 1], y[stop - 1 : stop + 1])
    area, chance = _trapezoids(np.append(x[:stop], limit), np.append(y[:stop], last)), limit**2 / 2
    return Figure((1 + (area - chance) / (limit - chance)) / 2)


def _by_pairs(y_true: Any, y_score: Any, labels: Any, average: str | None, sample_weight: Any) -> Figure:
    require_choice("average", average, "macro", "weighted")
    classes, codes, scores, weights = as_rankings(y_true, y_score, labels, sample_weight)
    sizes = np.bincount(codes, weights, len(classes))
    members = {code: np.flatnonzero(codes == code) for code in np.flatnonzero(sizes)}
    if len(members) < 2:
        raise UndefinedError("the rows hold only one class")
    areas, parts = [], []
    for pair in combinations(members, 2):
        rows = np.concatenate([members[code] for code in pair])
        areas += [_area(codes[rows] == code, scores[rows, code], weights[rows]).value for code in pair]
        parts += [sizes[list(pair)].sum() if average == "weighted" else 1.0] * 2
    return Figure(float(np.average(areas, weights=parts)), caveat=absence(classes, sizes))


def _unweighted_area(positive: Flags, scores: Floats) -> float:
    """Sort each class's bare scores, which is several times faster than ranking the rows, and count in whole numbers.

    Pairs add up over pieces of either class, so the larger class is cut to share the sorting evenly among threads.
    """
    n_rows, n_positive = len(scores), int(np.count_nonzero(positive))
    n_threads = usable_cores() if n_rows >= _FEWEST_ROWS_FOR_THREADS else 1
    by_class = np.empty(n_rows + 2)
    _separate(positive.view(np.uint8), scores, by_class, n_positive + 1)
    size = max(min(n_positive, n_rows - n_positive), -(-n_rows // (4 * n_threads))) if n_threads > 1 else n_rows
    positives, negatives = (
        [part[piece] for piece in blocks(len(part), -(-len(part) // max(1, round(len(part) / size))))]
        for part in (by_class[:n_positive], by_class[n_positive + 1 : -1])
    )
    parallel_map(np.ndarray.sort, sorted([*positives, *negatives], key=len, reverse=True), n_threads)
    pairs = [(ours, theirs) for ours in positives for theirs in negatives]

    def count(task: tuple[Floats, Floats, slice]) -> int:
        ours, theirs, piece = task
        start, stop = np.searchsorted(theirs, ours[piece.start]), np.searchsorted(theirs, ours[piece.stop - 1], "right")
        return 2 * int(start) * (piece.stop - piece.start) + _half_wins(ours[piece], theirs[start:stop])

    tasks = [(*pair, piece) for pair in pairs for piece in blocks(len(pair[0]), -(-len(pair[0]) // n_threads))]
    return sum(parallel_map(count, tasks, n_threads)) / (2 * n_positive * (n_rows - n_positive))


@kernel
def _separate(positive: Bytes, scores: Float64s, by_class: Float64s, second_start: int) -> None:
    """Write each score to both classes and advance one, with no branch. Each class needs a spare place at its end."""
    first, second = 0, second_start
    for row in range(len(scores)):
        by_class[first] = by_class[second] = scores[row]
        first, second = first + (positive[row] != 0), second + (positive[row] == 0)


@kernel
def _half_wins(ours: Float64s, theirs: Float64s) -> int:
    """Over all pairs of two sorted lists: 2 where ours is higher, and 1 for a tie.

    It is two branch-free merges, which break ties each way. They run side by side, to hide each other's latency.
    """
    total = a = b = c = d = 0
    while a < len(ours) and b < len(theirs) and c < len(ours) and d < len(theirs):
        below, up_to = theirs[b] < ours[a], theirs[d] <= ours[c]
        total += b * (1 - below) + d * (1 - up_to)
        a, b, c, d = a + 1 - below, b + below, c + 1 - up_to, d + up_to
    for place in range(a, len(ours)):
        while b < len(theirs) and theirs[b] < ours[place]:
            b += 1
        total += b
    for place in range(c, len(ours)):
        while d < len(theirs) and theirs[d] <= ours[place]:
            d += 1
        total += d
    return total
