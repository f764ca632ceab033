"""From a finished search to a model. Every choice is made before the test part is looked at."""

import logging
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fivefold.core import deadline
from fivefold.core.threads import usable_cores
from fivefold.data.sampling import some_rows
from fivefold.model.decisions import Rule
from fivefold.model.evaluation import Evaluation, evaluate
from fivefold.model.evidence import Evidence, Sample
from fivefold.model.summary import MOST_PREDICTED, Summary
from fivefold.model.trained import Model
from fivefold.search import cautions
from fivefold.search.candidates import BASELINE
from fivefold.search.conformal import learn_intervals
from fivefold.search.ensemble import Ensemble
from fivefold.search.fitting import fit_baseline
from fivefold.search.interruption import learners_warnings
from fivefold.search.refitting import Fitted, bag, refit
from fivefold.search.request import Request, Setup
from fivefold.search.search import Search
from fivefold.search.unlabelled import verdict_on

_log = logging.getLogger(__name__)

_GRACE_SECONDS = 0.3  # the last fits may always take this long, so that a slow start costs a small table no rows
_MOST_EVIDENCE_ROWS, _MOST_EVIDENCE_CELLS = 50_000, 5_000_000


def finish(search: Search, setup: Setup, request: Request, notes: list[str]) -> Model:
    """Adds to `notes`, which become the model's warnings."""
    problem, standings, test = setup.problem, search.standings, setup.test
    baseline = standings.baseline()
    ensemble, score = standings.final(baseline)
    rule, naive = Rule(problem.positive, score.threshold, problem.costs), fit_baseline(problem, setup.training)
    is_held_out, naive_on_all = len(setup.training) < len(problem.rows), fit_baseline(problem, problem.rows)
    notes += _of_the_search(search, setup, request)

    with learners_warnings() as caught:
        is_constant = next(iter(ensemble.members)).candidate is BASELINE
        tested = Fitted(naive, len(setup.training)) if is_constant else bag(search, ensemble)
        if not is_constant and (not is_held_out or 2 * len(standings.searched) < len(setup.training)):
            tested = refit(search, ensemble, tested, setup.training, _seconds_left(search, ensemble, len(test.X)))
        outputs = tested.predictor.predict(test.X, usable_cores()) if len(test.X) else np.empty((0, problem.n_outputs))
        scores = Evaluation()
        if len(test.X):
            scores = evaluate(
                problem.task, problem.classes, rule, test.truth, outputs, naive.outputs, problem.metric.name
            )
        kept = Fitted(naive_on_all, len(problem.rows)) if is_constant else tested
        if is_held_out and not is_constant:
            kept = refit(search, ensemble, tested, problem.rows, _seconds_left(search, ensemble, 0))
    notes += _of_the_fits(ensemble, [str(one.message) for one in caught if one.category is ConvergenceWarning])
    notes += _of_the_rows(search, setup, tested, kept)

    if is_constant:
        notes.append("no learner beat the baseline in cross-validation, so the model predicts the same for every row")
    elif len(test.X):
        flat = np.broadcast_to(naive.outputs, outputs.shape)
        doubt = cautions.no_clear_lead(standings.objective, test.truth, outputs, flat, "on the test rows")
        notes += filter(None, [doubt or cautions.missed_positives(problem, scores, rule.threshold)])
    else:
        assert baseline.outputs is not None
        truth = setup.truth._replace(groups=standings.groups).of_rows(standings.rows)
        compared = truth, ensemble.outputs, baseline.outputs
        notes += filter(None, [cautions.no_clear_lead(standings.objective, *compared, "in cross-validation")])

    intervals = None
    if problem.classes is None:
        held_out = (test.X, outputs[:, 0], test.truth.y, test.truth.weights) if is_held_out else None
        intervals = learn_intervals(search.fitter, standings.rows, ensemble.outputs[:, 0], held_out)
    n_unlabelled, n_used = len(problem.unlabelled), len(search.fitter.unlabelled)
    blend = {"members": len(ensemble.members), "score": score.value, "low": score.low, "high": score.high}
    model = Model(
        task=problem.task,
        target=setup.target,
        metric=problem.metric.name,
        positive=problem.positive_label,
        threshold=rule.threshold,
        cost=None if rule.costs is None else rule.costs._asdict(),
        rows=len(problem.rows),
        leaderboard=standings.leaderboard(ensemble, baseline),
        warnings=notes,
        ensemble=blend if len(ensemble.members) > 1 else None,
        semi_supervised=verdict_on(standings, setup.truth, n_unlabelled, n_used) if n_unlabelled else None,
        _test=dict(scores),
        _confusion=scores.confusion and scores.confusion.counts,
        _classes=problem.classes,
        _weight=request.weight,
        _group=request.group,
        _reader=setup.reader,
        _columns=problem.columns,
        _predictor=kept.predictor,
        _baseline=naive_on_all,
        _intervals=intervals,
        _summary=Summary.learn(problem.columns, problem.X, problem.y, problem.rows, problem.constants, kept.predictor),
    )
    most = min(_MOST_EVIDENCE_ROWS, _MOST_EVIDENCE_CELLS // max(problem.X.width, problem.n_outputs) + 1)
    rows, some = problem.rows[some_rows(len(problem.rows), most)], some_rows(len(test.X), most)
    samples = (
        Sample(problem.X[rows], setup.truth.of_rows(rows), rows),
        Sample(test.X[some], test.truth.of_rows(some), test.places[some]),
    )
    model._evidence = Evidence(*samples, outputs[some], tested.predictor, request.given())
    return model


def _seconds_left(search: Search, ensemble: Ensemble, n_to_predict: int) -> float:
    """For fitting, before these rows are predicted, and those of the summary."""
    n_to_predict += min(MOST_PREDICTED, search.plan.n_rows)
    test = sum(trial.pace.seconds_to_predict(n_to_predict, 2 * trial.pace.n_rows) for trial in ensemble.members)
    return max(search.plan.end - deadline.now() - test, _GRACE_SECONDS)


def _of_the_search(search: Search, setup: Setup, request: Request) -> Iterator[str]:
    trials = search.standings.trials
    if search.stop.is_set():
        yield f"the search was interrupted after {len(trials):,} trials, so this is the best model until then"
    elif setup.grid and len(trials) < len(setup.grid):
        limit = "--trials" if len(trials) == request.trials else "--time"
        yield f"only {len(trials):,} of the grid's {len(setup.grid):,} combinations were tried; raise {limit}"
    elif untried := [one.name for one in setup.learners if all(trial.candidate.learner is not one for trial in trials)]:
        _log.info(
            f"Not tried, for want of {'trials' if len(trials) == request.trials else 'time'}: {', '.join(untried)}"
        )


def _of_the_fits(ensemble: Ensemble, complaints: list[str]) -> Iterator[str]:
    """A number of steps that the folds settled is meant to stop short."""
    candidates = {trial.candidate.name: trial.candidate for trial in ensemble.members}
    for name, candidate in candidates.items():
        learner = candidate.learner
        if learner and (candidate.plain or not learner.steps) and any(learner.estimator in one for one in complaints):
            yield f"the final fit of {name} has not converged, so it may predict less well than it could"


def _of_the_rows(search: Search, setup: Setup, tested: Fitted, kept: Fitted) -> Iterator[str]:
    n_rows = len(setup.problem.rows)
    if kept.n_rows < n_rows and not search.stop.is_set():
        yield f"there was time to learn from only {kept.n_rows:,} of the {n_rows:,} rows; raise --time to use them all"
    if tested.n_rows < min(kept.n_rows / 2, len(setup.training)):
        yield f"to save time, the test scores are of a fit on {tested.n_rows:,} rows, and probably understate the model"
