"""What a model's page opens with: what is predicted, how well, how surely, and what to beware of."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fivefold.report.page.blocks import Tile, Verdict
from fivefold.report.page.case import Case
from fivefold.report.page.cautions import cautions_of, topic_of
from fivefold.report.page.language import Language, name_of, percent
from fivefold.report.page.scores import higher_is_better, interval_text, score_text, with_interval
from fivefold.report.page.standing import Standing, standing

_HEADLINE_METRICS = {
    "binary": ("accuracy", "roc_auc", "recall"),
    "multiclass": ("accuracy", "balanced_accuracy", "roc_auc"),
    "regression": ("mae", "r2", "rmse"),
}
_AT_A_THRESHOLD = ("recall", "precision", "roc_auc")  # which was not set for accuracy
_FEW_ROWS = 100
_MOST_NAMED = 3
_TONES: dict[Standing, Any] = {"clear": "good", "unclear": "doubtful", "behind": "bad", "untested": "doubtful"}


def model_verdict(case: Case, say: Language, main_columns: Sequence[str] = ()) -> Verdict:
    model, scores = case.model, case.scores
    # Prices, if given, say what matters. The chosen metric may be undefined, as AUC is on one class.
    judged = ((metric, standing(case, metric)) for metric in ("cost", model.metric, *scores))
    untested: tuple[str, Standing] = (model.metric, "untested")
    metric, stands = next((pair for pair in judged if pair[1] != "untested"), untested)
    warnings = [*(case.given.warnings if case.given else ()), *model.warnings]
    doubted = stands == "clear" and any(topic_of(warning) in ("leak", "entity") for warning in model.warnings)
    ours = list(_doubts(case, stands, say))
    if case.given is None and any(topic_of(warning) == "baseline" for warning in warnings):
        ours = [(topic, line) for topic, line in ours if topic != "baseline"]
    named = say.listed([say("quoted", name=name) for name in main_columns[:_MOST_NAMED]])
    has_choice = len(model._columns.names) > 1
    task = say.sentences(_task(case, say), say("relies-on", names=named) * (named != "" and has_choice))
    paragraphs = [task, say.sentences(*_results(case, say)), _comparison(case, metric, stands, say)]
    tiles = [_tile(name, scores[name], say) for name in _tile_metrics(case) if name in scores]
    tone, headline = _TONES["unclear" if doubted else stands], say(f"headline-{'doubted' if doubted else stands}")
    cautions = cautions_of(warnings, say, ours, n_new=len(case.given.warnings) if case.given else None)
    return Verdict(tone, headline, list(filter(None, paragraphs)), tiles, cautions, say("tiles-note") * bool(tiles))


def _task(case: Case, say: Language) -> str:
    model = case.model
    if (media := model._reader.media) is not None:
        return say("task-files", n=len(case.labels), what=say.term("media", media._kind), rows=model.rows)
    about = {"target": case.target, "columns": len(model._columns.names), "rows": model.rows}
    if (positive := case.rule.positive) is not None:
        return say("task-binary", positive=case.labels[positive], negative=case.labels[1 - positive], **about)
    return say("task-classes", n=len(case.labels), **about) if case.labels else say("task-numbers", **about)


def _results(case: Case, say: Language) -> Iterator[str]:
    scores = case.scores
    if not scores:
        return
    if case.given is None:
        yield say("tested-on", n=case.n_scored) if case.n_scored else say("tested-on-some")
        yield _split(case, say)
    elif case.n_scored == case.given.n_usable:
        yield say("scored-on", n=case.n_scored)
    else:
        yield say("scored-on-part", n=case.n_scored, all=case.given.n_usable)
    if case.rule.costs is not None:
        prices = {name: f"{price:,.10g}" for name, price in case.rule.costs._asdict().items()}
        yield say("result-cost", **prices, **_beside_baseline("cost", scores["cost"], say))
    elif scores.confusion is None:
        yield say("result-mae", **_beside_baseline("mae", scores["mae"], say))
    else:
        shares = (scores.confusion.counts.sum(axis=1) / scores.confusion.counts.sum())[: len(case.labels)]
        # A baseline that is tuned for recall may always give the rare answer, and would flatter the model.
        rival = shares.max() if case.rule.threshold is not None else scores["accuracy"]["baseline"]
        answer = int(np.abs(shares - rival).argmin())
        about = {"label": case.labels[answer], "share": percent(shares[answer])}
        yield say("result-accuracy", value=with_interval("accuracy", scores["accuracy"], say), **about)
    if case.rule.positive is not None and None not in (scores["recall"]["value"], scores["precision"]["value"]):
        rates = {name: score_text(name, scores[name]["value"], say) for name in ("recall", "precision")}
        yield say("result-binary", label=case.labels[case.rule.positive], **rates)


def _split(case: Case, say: Language) -> str:
    """How the test rows were chosen, unless at random."""
    if "test" in case.options:
        return say("tested-apart")
    for option in ("group", "order_by"):
        if option in case.options:
            return say(f"tested-by-{option}", name=name_of(case.options[option]))
    return ""


def _beside_baseline(metric: str, score: dict[str, Any], say: Language) -> dict[str, str]:
    return {"value": with_interval(metric, score, say), "baseline": score_text(metric, score["baseline"], say)}


def _comparison(case: Case, metric: str, stands: Standing, say: Language) -> str:
    if stands == "untested":
        return say("standing-untested")
    figures = say(
        "compared",
        metric=say.term("metric", metric),
        direction=say("higher" if higher_is_better(metric) else "lower"),
        **_beside_baseline(metric, case.scores[metric], say),
    )
    return say.sentences(figures, say(f"standing-{stands}"))


def _doubts(case: Case, stands: Standing, say: Language) -> Iterator[tuple[str, str]]:
    """Our own cautions, each after its topic."""
    if stands in ("unclear", "behind"):
        yield "baseline", say(f"doubt-{stands}")
    if case.given is not None and case.given.n_usable == case.model.rows:
        yield "seen", say("doubt-seen")
    if case.n_scored and case.n_scored < _FEW_ROWS:
        yield "few", say("doubt-few", n=case.n_scored)


def _tile_metrics(case: Case) -> list[str]:
    chosen = ["cost"] * ("cost" in case.scores) + [case.model.metric]
    usual = _HEADLINE_METRICS[case.model.task] if case.rule.threshold is None else _AT_A_THRESHOLD
    others = [name for name in usual if name not in chosen]
    return list(dict.fromkeys([*others[: 4 - len(set(chosen))], *chosen]))


def _tile(metric: str, score: dict[str, Any], say: Language) -> Tile:
    notes = [interval_text(metric, score, say), say("baseline-is", value=score_text(metric, score["baseline"], say))]
    return Tile(say.term("metric", metric), score_text(metric, score["value"], say), list(filter(None, notes)))
