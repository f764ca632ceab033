"""A model's scores as words and as a table."""

from typing import Any

from fivefold.metrics._registry import METRICS
from fivefold.model.evaluation import Evaluation
from fivefold.report.page.blocks import Table
from fivefold.report.page.language import Language, percent
from fivefold.report.wording import number

_SHARES = ("accuracy", "balanced_accuracy", "precision", "recall", "coverage")
_UP_TO_ONE = ("roc_auc", "average_precision", "f1", "mcc", "r2")


def higher_is_better(metric: str) -> bool:
    return any(one.name == metric and one.higher_is_better for one in METRICS)


def score_text(metric: str, value: float | None, say: Language) -> str:
    if value is None:
        return say("undefined")
    if metric in _UP_TO_ONE and abs(value) <= 1:
        return f"{round(value, 3) + 0.0:.3f}"
    if 1e9 <= abs(value) < 1e12:  # the squared error of prices, which a reader compares with smaller ones
        return f"{value:,.0f}"
    return percent(value) if metric in _SHARES else number(value)


def interval_text(metric: str, score: dict[str, Any], say: Language) -> str:
    if score.get("low") is None:
        return ""
    return say.span(score_text(metric, score["low"], say), score_text(metric, score["high"], say))


def with_interval(metric: str, score: dict[str, Any], say: Language) -> str:
    value, ends = score_text(metric, score["value"], say), interval_text(metric, score, say)
    return say("with-interval", value=value, ends=ends) if ends else value


def score_table(scores: Evaluation, say: Language) -> Table:
    header = [say("measure"), say("model"), say("interval"), say("baseline"), say("meaning")]
    rows = [
        [
            say.term("metric", metric),
            score_text(metric, score["value"], say),
            interval_text(metric, score, say),
            score_text(metric, score["baseline"], say),
            say.term("meaning", metric),
        ]
        for metric, score in scores.items()
    ]
    return Table(header, rows, figures=(1, 2, 3), stacked=True)
