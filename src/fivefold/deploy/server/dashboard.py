"""The page at `/`: one model's drift, traffic and versions, and a form to try a row. It needs no script."""

import json
import math
from urllib.parse import urlencode

from fivefold.base.cells import as_text
from fivefold.core.errors import InputError
from fivefold.deploy.database import StorageError
from fivefold.deploy.monitor.page import sections_of, verdict_of
from fivefold.deploy.server import bodies
from fivefold.deploy.server.answers import Answers
from fivefold.deploy.server.counters import traffic_by_version
from fivefold.deploy.server.served import AnyServed, Served
from fivefold.deploy.server.special import SpecialServed
from fivefold.deploy.server.worker import Worker
from fivefold.report.page.blocks import Bar, Bars, Caution, Field, Figure, Form, Link, Section, Table, Verdict
from fivefold.report.page.language import Language, count, in_words, name_of, percent
from fivefold.report.page.rendering import render_page
from fivefold.report.page.scores import with_interval
from fivefold.report.wording import number

_MOST_VERSIONS, _MOST_FIELDS, _MOST_CHOICES, _MOST_CLASSES = 20, 200, 100, 10


def dashboard_page(worker: Worker, served: Served | SpecialServed, lang: str, tried: dict[str, str] | None) -> str:
    say = Language(lang)
    verdict, of_drift = _monitored(worker, served, say)
    if failure := worker.roster.failures.get(served.name):
        verdict.cautions.insert(0, Caution(say("version-failed"), True, [failure]))
    links = [Link(name_of(name), _address(name, lang), name == served.name) for name in worker.roster.served]
    links.append(Link(say("other-language"), _address(served.name, "en" if lang == "zh" else "zh")))
    sections = [_traffic(served, say), _versions(worker, served, say), *of_drift]
    title = name_of(served.name) + (f":{served.number}" if served.number else "")
    return render_page([say("kind-dashboard")], title, verdict, [*sections, _trial(served, tried, say)], say, links)


def _monitored(worker: Worker, served: Served | SpecialServed, say: Language) -> tuple[Verdict, list[Section | None]]:
    if isinstance(served, SpecialServed):
        return Verdict("good", say("headline-unwatched"), [say("monitor-unwatched")], [], []), []
    try:
        findings = worker.findings(served)
    except StorageError as error:
        caution = Caution(say("log-unreadable"), True, [str(error)])
        return Verdict("bad", say("headline-no-log"), [say("monitor-no-log")], [], [caution]), []
    return verdict_of(findings, say), sections_of(findings, say)


def _address(name: str, lang: str) -> str:
    return f"?{urlencode({'model': name, 'lang': lang})}"


def _traffic(served: AnyServed, say: Language) -> Section:
    by_version = sorted(traffic_by_version(served.name).items(), key=lambda pair: -int(pair[0] or 0))
    rows = [
        [version or "-", *map(count, traffic[:3]), *map(_milliseconds, traffic[3:])]
        for version, traffic in by_version[:_MOST_VERSIONS]
    ]
    header = [say(key) for key in ("version", "requests", "refused", "rows", "latency-median", "latency-tail")]
    table = Table(header, rows, range(1, 6), True) if rows else None
    return Section("traffic", "", [Figure(say("traffic-title"), say(f"traffic-{'guide' if rows else 'none'}"), table)])


def _milliseconds(bound: float) -> str:
    return f"≤ {1000 * bound:,g} ms" if math.isfinite(bound) else "> 50 s"


def _versions(worker: Worker, served: AnyServed, say: Language) -> Section:
    if served.number is None:
        return Section("versions", say("versions-file"), [])
    try:
        versions = [one for one in worker.roster.store.versions() if one.name == served.name][::-1]
    except StorageError as error:
        return Section("versions", "", [Figure(say("versions-unreadable"), str(error), None)])
    rows = []
    for place, version in enumerate(versions):
        states = [say("state-live")] * version.live + [say("state-served")] * (version.version == served.number)
        score = version.test.get(metric := version.metric or "")
        tested = f"{say.term('metric', metric)} {with_interval(metric, score, say)}" if score else ""
        if states or place < _MOST_VERSIONS:
            created = version.created.replace("T", " ").rstrip("Z")
            rows.append([str(version.version), say("between-items").join(states), created, count(version.rows), tested])
    table = Table([say(key) for key in ("version", "state", "created", "rows", "test-score")], rows, [3], True)
    return Section("versions", "", [Figure(say("versions-title"), say("versions-guide"), table, wide=True)])


def _trial(served: Served | SpecialServed, tried: dict[str, str] | None, say: Language) -> Section:
    """The form's fields go by number, since a browser may alter the line ends in a name."""
    columns, names, example = getattr(served.model, "_columns", None), list(served.kinds), served.example
    if len(names) > _MOST_FIELDS:
        return Section("try", say("try-wide"), [])

    def written(value: object) -> str:
        return ", ".join(map(as_text, value)) if isinstance(value, list) else as_text(in_words(value, say))

    levels = dict(zip(columns.schema.names, columns.schema.categories, strict=True)) if columns else {}
    row = {
        name: ("" if example[name] is None else written(example[name])) if tried is None else tried.get(f"c{place}", "")
        for place, name in enumerate(names)
    }
    fields = [
        Field(f"c{place}", name_of(name), row[name], [written(level) for level in levels.get(name, [])[:_MOST_CHOICES]])
        for place, name in enumerate(names)
    ]
    form = Form(f"{_address(served.name, say.code)}#try", fields, say("try-button"))
    figures = [Figure(say("try-title"), say("try-guide"), form, wide=True)]
    if tried is not None:
        figures.insert(
            0, _answer(served, row, say) if isinstance(served, Served) else _special_answer(served, row, say)
        )
    return Section("try", "", figures)


def _special_answer(served: SpecialServed, row: dict[str, str], say: Language) -> Figure:
    warnings: list[str] = []
    try:
        answer = served.answer(served.table_of_rows([dict(row)], warnings), warnings).row(0, named=True)
    except InputError as error:
        return Figure(say("refused"), str(error), None)
    rows = [
        [name, number(value) if isinstance(value, float) else as_text(in_words(value, say))]
        for name, value in answer.items()
        if value is not None
    ]
    table = Table([say("column"), say("values")], rows[:_MOST_FIELDS]) if rows else None
    return Figure(
        say("try-result"), say("try-none") * (not rows), table, note=say("between-clauses").join(warnings), wide=True
    )


def _answer(served: Served, row: dict[str, str], say: Language) -> Figure:
    try:
        batch = bodies.batch_of_rows(served, [dict(row)])
        served.require_finite(outputs := served.predict(batch.inputs), batch.cells)
    except InputError as error:
        return Figure(say("refused"), str(error), None)
    answer = json.loads(served.writer.rows(Answers(outputs, 0, (), batch.row_warnings))[0])
    note = say("between-clauses").join(answer["warnings"] or batch.warnings)
    if served.labels is None:
        ends = say("try-interval", ends=say.span(*map(number, outputs[0, 1:]))) if "lower" in answer else ""
        return Figure(say("try-answer", value=number(answer["prediction"])), ends, None, note=note)
    likeliest = sorted(zip(served.labels, outputs[0], strict=True), key=lambda pair: -pair[1])[:_MOST_CLASSES]
    bars = Bars([Bar(name_of(label), share, percent(share)) for label, share in likeliest], reach=[1])
    return Figure(
        say("try-answer", value=name_of(answer["prediction"])), say("try-chances"), bars, note=note, wide=True
    )
