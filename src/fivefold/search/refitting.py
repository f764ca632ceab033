"""After the search: the members' fold models as one bag, and then the members fitted anew on more rows."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fivefold.core import deadline
from fivefold.core.step import Predictor
from fivefold.core.threads import on_cores, parallel_map, usable_cores
from fivefold.data.sampling import Rows
from fivefold.model.predictors import Encoded
from fivefold.search.ensemble import USUAL_BYTES, Ensemble
from fivefold.search.fitting import calibrated
from fivefold.search.memory import bytes_a_row
from fivefold.search.search import Search
from fivefold.search.splits import Split, sample
from fivefold.search.trial import Trial, Validation

_log = logging.getLogger(__name__)

_MOST_FOLDS_IN_A_BAG = 5
_MOST_FITS, _MOST_SEEDS = 10, 4  # each fit adds about 0.1 ms to the prediction of one row
_WORTH_A_FIT = 1.1  # times the rows that a member has learnt from
_OUTCLASSED = 3  # a member that learnt from this many times fewer rows than another is left out
_OVERRUN = 1.3  # times its estimate, that a fit which must stop may count on


class Fitted(NamedTuple):
    predictor: Predictor
    n_rows: int  # that most of its weight has learnt from
    members: Mapping[Trial, "_Learnt"] = {}


class _Learnt(NamedTuple):
    models: list[Encoded]
    n_rows: int


class _Job(NamedTuple):
    trial: Trial
    n_rows: int
    repeat: int


def bag(search: Search, ensemble: Ensemble) -> Fitted:
    """It has seen only the rows that were searched on."""
    folds = search.standings.folds[:_MOST_FOLDS_IN_A_BAG]
    numbers = [number for number, fold in enumerate(folds) if len(fold.fit) >= 0.9 * len(folds[0].fit)]
    n_rows, members = len(np.unique(np.concatenate([folds[number].fit for number in numbers]))), {}
    for trial in ensemble.members:
        if trial.models is None:
            validation = Validation(search.fitter, trial.candidate, trial.parameters)
            for number in numbers:
                validation.add_fold(number, folds[number])
            members[trial] = _Learnt(validation.models(trial.correction), n_rows)
        else:
            members[trial] = _Learnt([trial.models[number] for number in numbers], n_rows)
    for trial in search.standings.trials:
        trial.models = None
    search.fitter.forget_splits()
    return _together(ensemble, members)


def _together(ensemble: Ensemble, members: Mapping[Trial, _Learnt]) -> Fitted:
    most = max(learnt.n_rows for learnt in members.values())
    kept = {trial: learnt for trial, learnt in members.items() if _OUTCLASSED * learnt.n_rows > most}
    sizes, weights = [learnt.n_rows for learnt in kept.values()], [ensemble.members[trial] for trial in kept]
    n_rows = int(np.quantile(sizes, 0.51, weights=weights, method="inverted_cdf"))
    return Fitted(ensemble.predictor({trial: learnt.models for trial, learnt in kept.items()}), n_rows, members)


def refit(search: Search, ensemble: Ensemble, earlier: Fitted, rows: Rows, seconds: float) -> Fitted:
    """On as many of `rows` as the time and the memory allow. A member that misses out keeps its earlier models."""
    jobs, end = _jobs(search, ensemble, earlier, len(rows), seconds), deadline.now() + seconds
    if not jobs or search.stop.is_set():
        return earlier
    what = (
        f"the {len(ensemble.members)} members of the ensemble"
        if len(ensemble.members) > 1
        else jobs[0].trial.candidate.name
    )
    _log.info(f"Fitting {what} on {max(job.n_rows for job in jobs):,} rows")
    n_workers = min(search.plan.n_workers, len(jobs))
    cores = max(1, usable_cores() // n_workers)

    def run(job: _Job) -> Encoded | None:
        expected = job.trial.pace.seconds_to_fit(job.n_rows)
        if deadline.now() + expected * (_OVERRUN if job.repeat else 0.5) > end or search.stop.is_set():
            return None
        with on_cores(cores), deadline.until(search.stop), deadline.within(end - deadline.now()):
            return _fit(search, job, rows)

    members: dict[Trial, _Learnt] = {}
    for job, model in zip(jobs, parallel_map(run, jobs, n_workers), strict=True):
        if model:
            members.setdefault(job.trial, _Learnt([], job.n_rows)).models.append(model)
    search.fitter.forget_splits()
    return _together(ensemble, {**earlier.members, **members})


def _jobs(search: Search, ensemble: Ensemble, earlier: Fitted, n_rows: int, seconds: float) -> list[_Job]:
    """Each member once, the heaviest first; then the heavier again, where a seed makes a difference."""
    plan, jobs, left, weight_left = search.plan, [], seconds * search.plan.n_workers, 1.0
    has_time_for_all = sum(trial.pace.seconds_to_fit(n_rows) for trial in ensemble.members) <= left
    for trial, weight in ensemble.members.items():
        share = left if has_time_for_all else left * min(1, 1.7 * weight / weight_left)
        in_time = trial.pace.rows_within(min(share, seconds))
        size = min(n_rows if 1.1 * in_time > n_rows else 0.9 * in_time, n_rows)
        size = int(min(size, plan.room / bytes_a_row(search.fitter.problem, trial.candidate)))
        if size == n_rows or size >= _WORTH_A_FIT * earlier.members[trial].n_rows:
            jobs.append(_Job(trial, size, 0))
            left -= trial.pace.seconds_to_fit(size)
        weight_left -= weight

    def n_bytes(job: _Job) -> float:
        return job.trial.n_bytes * job.n_rows / job.trial.pace.n_rows

    varied = [job for job in jobs if job.trial.candidate.learner and job.trial.candidate.learner.steps]
    extras = [job._replace(repeat=repeat) for job in varied for repeat in range(1, _MOST_SEEDS)]
    extras.sort(key=lambda job: -ensemble.members[job.trial] / (job.repeat + 1))
    room = max(USUAL_BYTES, 2 * first if (first := sum(map(n_bytes, jobs))) > USUAL_BYTES else 0) - first
    for job in extras:
        if len(jobs) < min(_MOST_FITS, len(search.standings.trials)) and n_bytes(job) <= room:
            jobs += [] if job.trial.candidate.plain else [job]
            room -= n_bytes(job)
    return jobs


def _fit(search: Search, job: _Job, rows: Rows) -> Encoded | None:
    """None if it fails, or is cut so short that the earlier models are the safer choice."""
    fitter, trial, started = search.fitter, job.trial, deadline.now()
    candidate, parameters, learner = trial.candidate, dict(trial.parameters), trial.candidate.learner
    assert learner is not None
    if learner.steps and not candidate.plain:
        growth = (job.n_rows / trial.pace.n_rows) ** learner.steps_growth
        parameters[learner.steps] = max(1, round(parameters[learner.steps] * growth))
    chosen = sample(rows, job.n_rows, fitter.problem.strata, fitter.seed)
    try:
        prepared = fitter.prepared(candidate, Split(chosen, chosen[:0]), ("refit", job.n_rows))
        target = fitter.target(candidate, chosen)
        predictor = fitter.fit(candidate, parameters, prepared, target, repeat=job.repeat)(0)
    except (MemoryError, ValueError, ArithmeticError) as error:
        _log.info(f"The last fit of {candidate.name} failed, so its earlier ones stay: {error}")
        return None
    is_mostly_done = not learner.quadratic and deadline.now() - started > 0.8 * trial.pace.seconds_to_fit(job.n_rows)
    if search.stop.is_set() or (deadline.expired() and not is_mostly_done):
        return None
    return Encoded(prepared.encoding, calibrated(target.wrap(predictor), trial.correction))
