"""Which columns have drifted. A change must be both real in size and too large for chance, given all the tests made."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fivefold.deploy.monitor.observing import ABSENT, UNSEEN, Watched
from fivefold.deploy.monitor.significance import exact_p_of_rise, p_of_gap, p_of_means, p_of_rise, p_of_shares
from fivefold.model.summary import Floats, Summary

FALSE_ALARMS = 0.01  # of batches, at most; Bonferroni's correction shares it among the tests
LEAST_DISTANCE = 0.1  # a share of the rows
LEAST_RISE = 0.05
LEAST_LOSS = 0.2  # of the values that a column usually has; a mostly missing one has no room for that rise
LEAST_MOVE = 0.2  # of the predictions' mean, in standard deviations

_FEWEST_ROWS_OF_A_CATEGORY = 5  # rarer ones are pooled: those that training happened to hold are overrated


class Change(NamedTuple):
    what: str  # absent, missing, unseen, constant, empty, numbers or category
    then: float = 0.0  # a share of the rows
    now: float = 0.0
    mark: Any = None  # numbers: that share is of those below this, or up to it; category: its code, None for the rest
    inclusive: bool = False


@dataclass
class ColumnDrift:
    column: Watched
    place: int
    changes: list[Change] = field(default_factory=list)
    missing: float | None = None
    missing_then: float = 0.0
    unseen: float | None = None
    distance: float | None = None  # Kolmogorov and Smirnov's for numbers, total variation for categories
    present: Floats = field(default_factory=lambda: np.empty(0))  # its values, in order


class OutputDrift(NamedTuple):
    drifted: bool
    place: int  # of the output that moved most
    then: float  # its mean
    now: float


def level_for(columns: list[Watched]) -> float:
    """Up to three tests a column, and one of the predictions."""
    return FALSE_ALARMS / (3 * len(columns) + 1)


def column_drift(summary: Summary, column: Watched, place: int, cells: Floats, level: float) -> ColumnDrift:
    found, given = ColumnDrift(column, place), cells[cells != ABSENT]
    if not len(given):
        found.changes += [Change("absent")] if column.is_used and len(cells) else []
        return found
    n_missing, n_unseen = np.isnan(given).sum(), (given == UNSEEN).sum()
    if column.is_used:
        missing, unseen = summary.missing[place], summary.novelty[place] * summary.rows
    else:
        missing, unseen = summary.rows if column.kind == "empty" else 0, 0
    found.missing, found.unseen = float(n_missing / len(given)), float(n_unseen / len(given))
    found.missing_then, found.present = float(missing / summary.rows), np.sort(given[np.isfinite(given)])
    least_missing = min(LEAST_RISE, LEAST_LOSS * (1 - found.missing_then))
    for what, then, now, least, test in (
        ("missing", missing, n_missing, least_missing, exact_p_of_rise),
        ("unseen" if column.is_used else column.kind, unseen, n_unseen, LEAST_RISE, p_of_rise),
    ):
        rise = Change(what, then / summary.rows, now / len(given))
        if rise.now - rise.then >= least and test(then, summary.rows, now, len(given)) < level:
            found.changes.append(rise)
    if column.is_used and len(found.present) and missing < summary.rows:
        if column.kind == "category":
            shift, found.distance, p = _of_categories(summary, place, found.present, n_unseen)
        else:
            shift, found.distance, p = _of_numbers(summary, place, found.present)
        if found.distance >= LEAST_DISTANCE and p < level:
            found.changes.append(shift)
    return found


def _of_numbers(summary: Summary, place: int, present: Floats) -> tuple[Change, float, float]:
    marks, below, n_then = summary.marks[place], summary.below[place], summary.rows - summary.missing[place]
    then = np.array([below + summary.equal[place], below]) / n_then
    now = np.array([np.searchsorted(present, marks, "right"), np.searchsorted(present, marks)]) / len(present)
    at = np.unravel_index(np.abs(now - then).argmax(), now.shape)
    gap = float(abs(now[at] - then[at]))
    return Change("numbers", then[at], now[at], marks[at[1]], not at[0]), gap, p_of_gap(gap, n_then, len(present))


def category_counts(summary: Summary, place: int, present: Floats) -> tuple[Floats, Floats, Floats]:
    """The codes of the commonest; and the counts of those and of the rest, in training and now."""
    known = summary.equal[place] >= _FEWEST_ROWS_OF_A_CATEGORY
    codes, then = summary.marks[place, known], summary.equal[place, known]
    now = np.searchsorted(present, codes, "right") - np.searchsorted(present, codes)
    n_then = summary.rows - summary.missing[place]
    return codes, np.append(then, n_then - then.sum()), np.append(now, len(present) - now.sum()).astype(np.float64)


def _of_categories(summary: Summary, place: int, present: Floats, n_new: float) -> tuple[Change, float, float]:
    codes, then, now = category_counts(summary, place, present)
    # Like rows hold new values in place of training's rarest. Any more than that is for the test of new values.
    usual = now[:-1].sum() * then[-1] / then[:-1].sum() if len(codes) else 0
    now[-1] += np.clip(round(usual) - now[-1], 0, n_new)
    gaps = now / now.sum() - then / then.sum()
    at = int(np.abs(gaps).argmax())
    change = Change("category", then[at] / then.sum(), now[at] / now.sum(), int(codes[at]) if at < len(codes) else None)
    return change, float(np.abs(gaps).sum() / 2), p_of_shares(then, now)


def output_drift(summary: Summary, outputs: Floats, level: float, shown: int | None) -> OutputDrift:
    """By the means alone: a model is surer of the rows that it learnt from, but on average says the same of others."""
    means, spreads = outputs.mean(axis=0), np.maximum(outputs.std(axis=0), summary.output_spreads)
    differences = means - summary.output_means
    spreads = np.maximum(spreads, 1e-9 * np.abs(means) + 1e-300)  # a constant's mean differs by its rounding
    p = p_of_means(differences, spreads, summary.n_predicted, len(outputs))
    is_real = np.abs(differences) >= LEAST_MOVE * summary.output_spreads
    moved = is_real & (p * len(means) < level)
    place = int((np.abs(differences) * (1 + 1e6 * moved)).argmax()) if shown is None else shown
    return OutputDrift(bool(moved.any()), place, float(summary.output_means[place]), float(means[place]))
