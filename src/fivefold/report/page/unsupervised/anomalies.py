"""The page of `anomalies`."""

import numpy as np

from fivefold.data.features.space import Space
from fivefold.data.sampling import some_rows
from fivefold.report.page.blocks import Bar, Bars, Figure, Key, Lines, Section, Table, Tile, Verdict
from fivefold.report.page.language import Language, count, name_of, percent
from fivefold.report.page.plots import Plot, axis_for
from fivefold.report.page.unsupervised.common import MOST_DOTS, Run, amount, column_name, map_of, part_note, size_tiles
from fivefold.report.wording import number
from fivefold.unsupervised.anomalies import Anomalies, Reason
from fivefold.unsupervised.study import Study

_MOST_BLAMED, _MOST_MARKED, _BARS = 10, 300, 40


def reason_text(study: Study, reason: Reason, row: int, say: Language) -> str:
    place, name = reason.place, column_name(study, reason.place, say)
    if reason.value is None:
        return say("odd-missing", name=name_of(study.names[place]), share=percent(reason.share))
    if study.categorical[place]:
        return say("odd-level", name=name, value=name_of(reason.value), share=percent(reason.share))
    value = count(study.cells[row, place]) if study.kinds[place] == "text" else name_of(reason.value)
    return say("odd-number", name=name, value=value, usual=amount(study, place, reason.usual))


def row_name(study: Study, row: int) -> str:
    """By the table's first id, if it has one."""
    return name_of(study.as_written(study.ids[0], row) or "-") if study.ids else ""


def anomalies_page(found: Anomalies, top: int, run: Run) -> str:
    say, study, n_flagged = run.say, found.study, found.n_flagged
    tiles = [Tile(say("flagged"), count(n_flagged)), Tile(say("odd-threshold"), number(found.model.threshold))]
    tiles += size_tiles(study, say)
    if found.roc_auc is not None and study.label is not None:
        note = say("against-target", target=name_of(study.label.name))
        tiles.append(Tile(say.term("metric", "roc_auc"), f"{found.roc_auc:.3f}", [note]))
    headline = say("headline-anomalies", n=n_flagged, all=study.n_rows) if n_flagged else say("headline-no-anomalies")
    verdict = Verdict("good", headline, [say("anomalies-lead", method=say(f"method-{found.method}"))], tiles, [])

    styles = np.where(found.answers["prediction"].to_numpy(), "c1 solid", "rest")
    rows = np.union1d(some_rows(study.n_rows, MOST_DOTS), found.order[: min(n_flagged, _MOST_MARKED)])
    space = Space.learn(study.cells, study.categorical, "indicators", scaled=True)
    cloud = map_of(study, space, styles, [Key("c1", say("flagged")), Key("rest", say("not-flagged"))], say, rows)
    figures = [_oddest(found, top, say), _scores(found, say), *_blamed(found, say), cloud]
    return run.page(verdict, [Section("anomalies", "", figures)])


def _oddest(found: Anomalies, top: int, say: Language) -> Figure:
    study, rows = found.study, []
    for rank, row in enumerate(found.order[:top].tolist(), 1):
        why = Lines([reason_text(study, reason, row, say) for reason in found.reasons(row)])
        rows.append(
            [count(rank), count(row + 1), *[row_name(study, row)] * bool(study.ids), number(found.scores[row]), why]
        )
    header = [say("odd-rank"), say("odd-row"), *map(name_of, study.ids[:1]), say("odd-score"), say("odd-why")]
    table, note = Table(header, rows, [1, len(header) - 2], stacked=True), part_note(len(rows), found.n_flagged, say)
    return Figure(say("oddest-title"), say("oddest-guide"), table, note=note, wide=True)


def _scores(found: Anomalies, say: Language) -> Figure:
    """The last bar takes in any scores so high that they would squeeze the rest."""
    scores, threshold = found.scores, found.model.threshold
    low, high = scores.min(), min(scores.max(), threshold + 2 * (threshold - scores.min()))
    edges = np.linspace(low, high if high > low else low + 1, _BARS + 1)
    shares = np.bincount(np.searchsorted(edges[1:-1], scores, "right"), minlength=_BARS) / len(scores)
    plot = Plot(axis_for(edges, say("odd-score"), say), axis_for([0, shares.max()], "", say, "share", upright=True))
    plot.bars(edges, shares).line([threshold] * 2, [0, shares.max()], "c1")
    return Figure(say("odd-scores-title"), say("odd-scores-guide"), plot)


def _blamed(found: Anomalies, say: Language) -> list[Figure]:
    firsts = found.answers.filter("prediction")["reason_1"].drop_nulls()
    counts = sorted(firsts.value_counts(name="n").rows(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_BLAMED]
    bars = [Bar(name_of(name), n, count(n)) for name, n in counts]
    return [Figure(say("blamed-title"), say("blamed-guide"), Bars(bars))] if bars else []
