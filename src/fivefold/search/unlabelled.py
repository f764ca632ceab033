"""Whether the rows without a label helped."""

from typing import Any

from fivefold.model.evaluation import Truth
from fivefold.search.cautions import is_clear_lead
from fivefold.search.standings import Standings
from fivefold.search.trial import Trial


def verdict_on(standings: Standings, truth: Truth, n_unlabelled: int, n_used: int) -> dict[str, Any]:
    """The best trial that used them against the best that did not, on the same folds of the labelled rows.

    `helped` is None if either kind has no score. `clear` is whether the paired difference is more than chance.
    """
    scored = [trial for trial in standings.ranked() if trial.score.value is not None and not trial.error]
    using, without = (
        next((trial for trial in scored if trial.candidate.is_semi_supervised == kind), None) for kind in (True, False)
    )
    helped, is_clear = None, False
    if using and without:
        helped = bool(using.score.rank < without.score.rank)
        ahead, behind = (using, without) if helped else (without, using)
        if ahead.outputs is not None and behind.outputs is not None:
            truth = truth._replace(groups=standings.groups).of_rows(standings.rows)
            is_clear = is_clear_lead(standings.objective, truth, ahead.outputs, behind.outputs)
    rivals = {"with": _named(using), "without": _named(without)}
    return {"unlabelled": n_unlabelled, "used": n_used, "helped": helped, "clear": is_clear, **rivals}


def _named(trial: Trial | None) -> dict[str, Any] | None:
    return {"name": trial.candidate.name, "score": trial.score.value} if trial else None
