"""The page of a model with a structured target."""

from collections.abc import Mapping
from typing import Any

from fivefold.data.files import FilePath
from fivefold.model.special.sentences import ParsingModel
from fivefold.model.special.structured import StructuredModel
from fivefold.report.page.blocks import Code, Figure, Section, Table, Tile, Verdict
from fivefold.report.page.cautions import cautions_of
from fivefold.report.page.language import Language, name_of, names_of
from fivefold.report.page.rendering import render_page
from fivefold.report.wording import number
from fivefold.report.writing import check_report, write_page

_MOST_TILES, _MOST_NAMED = 4, 3


def report(model: StructuredModel, path: FilePath, scores: Mapping[str, Any], is_test: bool, lang: str) -> None:
    check_report(path, lang, [])
    say, targets = Language(lang), names_of(model.target if isinstance(model.target, list) else [model.target])
    tiles = [
        Tile(_metric(name, say), _text(one["value"]), [say("baseline-is", value=_text(one["baseline"]))])
        for name, one in list(scores.items())[:_MOST_TILES]
    ]
    headline, lead = say("structured-untested"), say(f"structured-{model.task}", n=model.rows)
    if scores:
        headline = f"{_metric(model.metric, say)} {_text(scores.get(model.metric, {}).get('value'))}"
        lead = say.sentences(lead, say("tested-on-some" if is_test else "structured-given"))
    verdict = Verdict("good" if scores else "doubtful", headline, [lead], tiles, cautions_of(model.warnings, say))
    figures = [Figure(say("structured-scores"), say(f"guide-{model.task}"), _scores(scores, say), wide=True)] * bool(
        scores
    )
    if isinstance(model, ParsingModel):
        figures.append(Figure(say("parse-title"), say("parse-guide"), Code(model.predict([model._sample])[0].draw())))
    trials = Figure(say("structured-trials"), say("structured-trials-guide"), _trials(model, say), wide=True)
    sections = [
        Section("scores", "", figures) if figures else None,
        Section("contest", "", [trials]) if model.leaderboard[0].get("folds", 1) else None,
    ]
    title = say(
        "title-structured",
        name=say.listed(
            [
                *targets[:_MOST_NAMED],
                *[say("structured-more", n=len(targets) - _MOST_NAMED)] * (len(targets) > _MOST_NAMED),
            ]
        ),
    )
    write_page(path, render_page([say(f"kind-{model.task}")], title, verdict, sections, say))


def _text(value: float | None) -> str:
    return "–" if value is None else number(value)


def _metric(name: str, say: Language) -> str:
    target, _, metric = name.rpartition(".")
    return (f"{name_of(target)}: " if target else "") + say.term("metric", metric).replace("ndcg", "NDCG")


def _scores(scores: Mapping[str, Any], say: Language) -> Table:
    rows = [
        [_metric(name, say), _text(one["value"]), f"{_text(one['low'])} – {_text(one['high'])}", _text(one["baseline"])]
        for name, one in scores.items()
    ]
    return Table([say("structured-metric"), say("structured-value"), say("interval"), say("baseline")], rows, [1, 2, 3])


def _trials(model: StructuredModel, say: Language) -> Table:
    def cells(trial: dict[str, Any]) -> list[str]:
        settings = ", ".join(f"{name}={value}" for name, value in trial.get("parameters", {}).items())
        metric = _metric(trial.get("metric", model.metric), say)
        return [
            name_of(trial["target"]) if "target" in trial else settings or say("structured-defaults"),
            say.term("learner", trial["name"]),
            metric,
            _text(trial["score"]),
        ]

    first = say("structured-target" if "target" in model.leaderboard[0] else "settings")
    return Table(
        [first, say("learner"), say("structured-metric"), say("structured-value")],
        list(map(cells, model.leaderboard)),
        [3],
        stacked=True,
    )
