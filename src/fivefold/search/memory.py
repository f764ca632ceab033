"""How much memory a fit will take, and how much a fitted model does."""

import dataclasses
import math
import os
from typing import Any

import numpy as np

from fivefold.search.candidates import Candidate
from fivefold.search.fitting import form_for
from fivefold.search.problem import Problem

_SPARE_BYTES = 600e6
_MOST_INDICATORS, _MOST_MEANS, _RAMPS_A_COLUMN, _MOST_RAMPS, _DATE_PARTS = 100, 16, 12, 400, 10


def room_for_fits(problem: Problem, chosen_by_user: bool) -> float:
    """Twice the table and a little more; or for learners that the user asked for, most of the machine's memory."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    table = problem.X.X.nbytes + sum(50 * int(texts.lengths.sum()) for texts in problem.X.texts)
    return min(0.7 * machine, math.inf if chosen_by_user else 2 * table + _SPARE_BYTES)


def bytes_a_row(problem: Problem, candidate: Candidate) -> float:
    """Roughly, for each row that is fitted: a copy of it, its features twice, and what the learner keeps."""
    assert candidate.learner is not None
    schema, form = problem.columns.schema, form_for(candidate, problem)
    levels = np.array([len(levels) for levels in schema.categories])
    added = _DATE_PARTS * schema.kinds.count("date") + min(problem.n_outputs, _MOST_MEANS) * (levels > 4).sum()
    if form not in ("trees", "means", "codes"):
        added += problem.X.width + np.minimum(levels, _MOST_INDICATORS).sum()
    if form in ("ramps", "counts"):
        added += min(_RAMPS_A_COLUMN * (levels == 0).sum(), _MOST_RAMPS if form == "ramps" else math.inf)
    own = candidate.learner.memory(candidate.parameters, problem.n_outputs) if candidate.learner.memory else 0
    return float(10 * problem.X.width + 12 * added + 16 * problem.n_outputs + own)


def bytes_of(value: Any) -> int:
    """The arrays in a step, and in the steps within it."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, list):
        return sum(map(bytes_of, value))
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    return sum(bytes_of(getattr(value, field.name)) for field in fields)
