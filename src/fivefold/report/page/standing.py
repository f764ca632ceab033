"""Whether a model beats the baseline by more than luck."""

from typing import Literal

from fivefold.metrics._figure import UndefinedError
from fivefold.metrics._registry import metrics_for
from fivefold.metrics._uncertainty import compare
from fivefold.model.evaluation import baseline_outcome
from fivefold.report.page.case import Case
from fivefold.report.page.cautions import topic_of
from fivefold.report.page.scores import higher_is_better

Standing = Literal["clear", "unclear", "behind", "untested"]

_COMPARED_BY_TRAIN = ("log_loss", "rmse", "mse", "mae", "r2")  # which warns unless its paired test shows a lead


def standing(case: Case, metric: str) -> Standing:
    """The lead is clear if the two 95% intervals do not meet, or else if a paired test on the rows shows it."""
    score = case.scores.get(metric)
    if score is None or score["value"] is None or score["baseline"] is None:
        return "untested"
    sign = 1 if higher_is_better(metric) else -1
    if sign * (score["value"] - score["baseline"]) <= 1e-12 * abs(score["baseline"]):
        return "behind"
    ours, theirs = ("low", "baseline_high") if sign == 1 else ("high", "baseline_low")
    if score[ours] is None or score.get(theirs) is None:
        return "unclear"
    return "clear" if sign * (score[ours] - score[theirs]) > 0 or _leads_in_pairs(case, metric, sign) else "unclear"


def _leads_in_pairs(case: Case, metric: str, sign: int) -> bool:
    if case.given is None and any(topic_of(warning) == "baseline" for warning in case.model.warnings):
        return False
    was_compared = any("finished" in trial for trial in case.model.leaderboard)  # files without it had no such test
    if case.given is None and was_compared and metric in _COMPARED_BY_TRAIN:
        return True
    if case.test is None:
        return False
    truth, judge = case.test.truth, metrics_for(case.model.task)[metric].judge
    naive = baseline_outcome(case.rule, truth, case.model._baseline.outputs, case.model.metric)
    try:
        ours = judge(case.rule.outcome(truth.y, case.outputs, truth.weights))
        gap = compare(ours, judge(naive), groups=truth.groups)
    except UndefinedError:
        return False
    return min(sign * gap.low, sign * gap.high) > 0
