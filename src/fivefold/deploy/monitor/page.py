"""The monitor's findings as parts of a page, for its report and for the dashboard."""

from collections.abc import Iterator

import numpy as np

from fivefold.deploy.monitor import reasons
from fivefold.deploy.monitor.drift import LEAST_DISTANCE, ColumnDrift, category_counts
from fivefold.deploy.monitor.findings import Findings
from fivefold.model.summary import N_MARKS
from fivefold.report.page.blocks import COLOURS, Caution, Figure, Key, Section, Stacks, Table, Tile, Verdict
from fivefold.report.page.language import Language, count, name_of, names_of, percent
from fivefold.report.page.rendering import render_page
from fivefold.report.page.scores import interval_text, score_text
from fivefold.report.wording import value_text

_MOST_LISTED, _MOST_TOLD, _MOST_DRAWN = 40, 8, 6
_QUARTILES = np.array([1, 2, 3]) * (N_MARKS + 1) // 4 - 1


def monitor_page(findings: Findings, name: str, source: str, lang: str) -> str:
    say = Language(lang)
    about, title = [say("kind-monitor"), source or say("served-traffic")], say("title-monitor", name=name_of(name))
    return render_page(about, title, verdict_of(findings, say), sections_of(findings, say), say)


def verdict_of(findings: Findings, say: Language) -> Verdict:
    model, live, moved, drifted = findings.model, findings.performance, findings.outputs, findings.drifted
    cautions, tiles = [], [Tile(say("rows-checked"), count(findings.rows))]
    if live:
        score, tested = live.scores[model.metric], model.test.get(model.metric, {}).get("value")
        now, then = score_text(model.metric, score["value"], say), score_text(model.metric, tested, say)
        notes = [say("labelled-rows", n=live.rows), *([] if tested is None else [say("in-the-test", value=then)])]
        tiles.append(Tile(say.term("metric", model.metric), now, notes))
        line = say("drift-score", metric=say.term("metric", model.metric), now=now, then=then)
        cautions += [Caution(say("scores-fell"), True, [line])] if live.worse else []
    if model._summary is None or not findings.rows:
        state = "idle" if model._summary else "blind"
        return Verdict("doubtful", say(f"headline-{state}"), [say(f"monitor-{state}")], tiles, cautions)
    tiles.insert(1, Tile(say("columns-drifted"), f"{len(drifted):,} / {len(findings.columns):,}"))
    if moved and moved.drifted:
        cautions.append(Caution(say("predictions-moved"), False, [reasons.mean_prediction(model, moved, say)]))
    for found in _worst_first(drifted)[:_MOST_TOLD]:
        lines = [reasons.of_column(model, found, say) or ""]
        cautions.append(Caution(name_of(found.column.name), found.changes[0].what == "absent", lines))
    paragraph = say("monitor-lead", n=findings.rows, target=name_of(model.target))
    if live and live.worse:
        return Verdict("bad", say("headline-worse"), [paragraph], tiles, cautions)
    state = "drift" if findings.drift else "steady"
    return Verdict("doubtful" if findings.drift else "good", say(f"headline-{state}"), [paragraph], tiles, cautions)


def sections_of(findings: Findings, say: Language) -> list[Section | None]:
    return [_drift(findings, say) if findings.rows and findings.columns else None, _scores(findings, say)]


def _worst_first(columns: list[ColumnDrift]) -> list[ColumnDrift]:
    def size(found: ColumnDrift) -> tuple[bool, float]:
        changes = [abs(change.now - change.then) or 1.0 for change in found.changes]
        return bool(changes), max([*changes, found.distance or 0])

    return sorted(columns, key=size, reverse=True)


def _drift(findings: Findings, say: Language) -> Section:
    shown = _worst_first(findings.columns)[:_MOST_LISTED]
    rows = [
        [
            name,
            "" if found.distance is None else f"{found.distance:.3f}",
            percent(found.missing) if found.missing else "",
            percent(found.unseen) if found.unseen else "",
            reasons.of_column(findings.model, found, say) or say("no-drift"),
        ]
        for name, found in zip(names_of(found.column.name for found in shown), shown, strict=True)
    ]
    header = [say("column"), say("distance"), say("missing-share"), say("new-values"), say("finding")]
    note = say("drift-part", n=len(shown), all=len(findings.columns)) if len(shown) < len(findings.columns) else ""
    guide = say("drift-guide", least=LEAST_DISTANCE)
    table = Figure(say("drift-title"), guide, Table(header, rows, [1, 2, 3], True), note=note, wide=True)
    drawn = [found for found in shown if found.distance is not None][:_MOST_DRAWN]
    moved = findings.outputs and say("as-sentence", text=reasons.mean_prediction(findings.model, findings.outputs, say))
    lead = moved[0].upper() + moved[1:] if moved else ""
    return Section("drift", lead, [*(_then_and_now(findings, found, say) for found in drawn), table])


def _then_and_now(findings: Findings, found: ColumnDrift, say: Language) -> Figure:
    summary = findings.model._summary
    assert summary is not None and found.missing is not None and found.unseen is not None
    n_rows = len(found.present) / (1 - found.missing - found.unseen)
    bands = [
        *_bands(findings, found, say),
        (Key("bad", say("new-values")), 0, found.unseen * n_rows),
        (Key("blank", say("missing-share")), summary.missing[found.place], found.missing * n_rows),
    ]
    keys, then, now = zip(*(band for band in bands if band[1] or band[2]), strict=True)
    rows = [
        (say(when), [(key.style, part / sum(counts)) for key, part in zip(keys, counts, strict=True)])
        for when, counts in (("in-training", then), ("now", now))
    ]
    guide = say("lengths-guide" if found.column.kind == "text" else "shares-guide")
    return Figure(name_of(found.column.name), guide, Stacks(rows), keys)


def _bands(findings: Findings, found: ColumnDrift, say: Language) -> Iterator[tuple[Key, float, float]]:
    """The commonest categories or training's quarters, each with its rows then and now."""
    model, summary, place = findings.model, findings.model._summary, found.place
    assert summary is not None
    if found.column.kind == "category":
        codes, then, now = category_counts(summary, place, found.present)
        named = np.sort(np.argsort(-(then / then.sum() + now / now.sum())[:-1], kind="stable")[: len(COLOURS)])
        for style, at in zip(COLOURS, named, strict=False):
            yield Key(style, reasons.level_text(model, place, codes[at], say)), then[at], now[at]
        yield Key("rest", say("the-others")), then.sum() - then[named].sum(), now.sum() - now[named].sum()
        return
    marks, at = np.unique(summary.marks[place, _QUARTILES], return_index=True)
    up_to = (summary.below + summary.equal)[place, _QUARTILES[at]]
    then = np.diff([0, *up_to, summary.rows - summary.missing[place]])
    now = np.diff([0, *np.searchsorted(found.present, marks, "right"), len(found.present)])
    kind = reasons.shown_kind(model, place, found.column.kind)
    texts, group = [value_text(kind, mark) for mark in marks], "date" if kind == "date" else "number"
    labels = [
        say(f"{group}-at-most", value=texts[0]),
        *map(say.span, texts, texts[1:]),
        say(f"{group}-over", value=texts[-1]),
    ]
    for number, label in enumerate(labels):
        yield Key(f"q{round(3 * number / (len(labels) - 1))}", label), then[number], now[number]


def _scores(findings: Findings, say: Language) -> Section | None:
    if (live := findings.performance) is None:
        return None
    test = findings.model.test
    rows = [
        [
            say.term("metric", metric),
            score_text(metric, score["value"], say),
            interval_text(metric, score, say),
            score_text(metric, test[metric]["value"], say) if metric in test else "",
            interval_text(metric, test.get(metric, {}), say),
        ]
        for metric, score in live.scores.items()
    ]
    table = Table(
        [say(key) for key in ("measure", "now", "interval", "the-test", "interval")], rows, (1, 2, 3, 4), True
    )
    return Section("live-scores", "", [Figure(say("measures-title"), say("live-guide", n=live.rows), table, wide=True)])
