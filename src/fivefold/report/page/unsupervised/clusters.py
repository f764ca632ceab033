"""The page of `cluster`."""

from typing import Any

from fivefold.data.features.space import Space
from fivefold.report.page.blocks import Bar, Bars, Figure, Lines, Section, Table, Tile, Verdict
from fivefold.report.page.language import Language, count, name_of, percent
from fivefold.report.page.plots import Plot, axis_for, whole_axis
from fivefold.report.page.unsupervised.common import Run, amount, column_name, keys_for, map_of, part_note, size_tiles
from fivefold.unsupervised.clustering import Clusters
from fivefold.unsupervised.study import Study
from fivefold.unsupervised.traits import Trait

_CLEAR, _WEAK = 0.5, 0.25  # silhouettes (Kaufman and Rousseeuw, 1990)
_MOST_LISTED = 30


def strength_of(silhouette: float | None) -> str:
    if silhouette is None:
        return "unjudged"
    return "apart" if silhouette > _CLEAR else "overlapping" if silhouette > _WEAK else "weak"


def trait_text(study: Study, trait: Trait, say: Language) -> str:
    name, is_higher = column_name(study, trait.place, say), trait.inside > trait.outside
    if trait.what == "mean":
        way = ("earlier", "later") if study.kinds[trait.place] == "date" else ("lower", "higher")
        inside, outside = (amount(study, trait.place, mean) for mean in (trait.inside, trait.outside))
        return say(f"trait-{way[is_higher]}", name=name, inside=inside, outside=outside)
    level, shares = (
        study.level(trait.place, trait.code),
        {"inside": percent(round(trait.inside, 9)), "outside": percent(round(trait.outside, 9))},
    )
    if level is None:
        return say("trait-missing", name=name_of(study.names[trait.place]), **shares)
    return say("trait-level", name=name, value=name_of(level), **shares)


def clusters_page(found: Clusters, run: Run, scaled: bool) -> str:
    say, study, sizes = run.say, found.study, found.sizes
    tiles = [Tile(say("clusters"), count(len(sizes))), *size_tiles(study, say)]
    if found.silhouette is not None:
        tiles.insert(1, Tile(say("silhouette"), f"{found.silhouette:.2f}"))
    if found.agreement and study.label is not None:
        note = say("against-target", target=name_of(study.label.name))
        tiles.append(Tile(say("adjusted-rand"), f"{found.agreement['adjusted_rand']:.2f}", [note]))
    strength, lead = strength_of(found.silhouette), say("cluster-lead", method=found.method)
    verdict = Verdict(
        "good" if strength == "apart" else "doubtful", say(f"headline-{strength}", n=len(sizes)), [lead], tiles, []
    )

    names = [say("cluster-number", n=number) for number in range(len(sizes))]
    (styles, legend), shown = keys_for(names, say), range(min(len(sizes), _MOST_LISTED))
    rows = [
        [names[at], count(sizes[at]), Lines([trait_text(study, one, say) for one in found.traits[at]])] for at in shown
    ]
    table = Table([say("cluster"), say("rows"), say("traits")], rows, [1], stacked=True)
    bars = Bars([Bar(names[at], sizes[at], percent(sizes[at] / study.n_rows), style=styles[at]) for at in shown])
    note, space = (
        part_note(len(shown), len(sizes), say),
        Space.learn(study.cells, study.categorical, "indicators", scaled),
    )
    figures = [
        Figure(say("traits-title"), say("traits-guide"), table, note=note, wide=True),
        Figure(say("sizes-title"), say("sizes-guide"), bars, note=note, wide=True),
        map_of(study, space, styles[found.labels], legend, say),
    ]
    return run.page(verdict, [Section("clusters", "", figures), _choosing(found, say)])


def _choosing(found: Clusters, say: Language) -> Section | None:
    if not (scored := {trial.k: trial.silhouette for trial in found.trials if trial.silhouette is not None}):
        return None

    def curve(points: dict[int, Any], title: str, scale: Any, marked: int | None) -> Plot:
        x, y = list(points), list(points.values())
        plot = Plot(whole_axis(x, say("clusters"), say), axis_for([0, *y], title, say, scale, upright=True))
        plot.line(x, y).dots(x, y)
        return plot if marked is None else plot.dots([marked], [points[marked]], "c1 large")

    chosen, errors = (
        max(found.trials, key=lambda trial: trial.merit).k,
        {trial.k: trial.error for trial in found.trials},
    )
    figures = [
        Figure(say("elbow-title"), say("elbow-guide"), curve(errors, say("error-left"), "share", found.elbow)),
        Figure(say("silhouette"), say("silhouettes-guide"), curve(scored, say("silhouette"), "number", chosen)),
    ]
    return Section("choosing", say("choosing-lead", n=chosen), figures)
