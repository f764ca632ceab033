"""The page of `reduce`."""

import numpy as np
from numpy.typing import NDArray

from fivefold.data.sampling import some_rows
from fivefold.report.page.blocks import Bar, Bars, Figure, Gallery, Key, Panel, Section, Tile, Verdict
from fivefold.report.page.language import Language, count, name_of, names_of, percent, signed
from fivefold.report.page.plots import Plot, axis_for, whole_axis
from fivefold.report.page.unsupervised.common import (
    MANY_COLOURS,
    MOST_DOTS,
    Run,
    cloud_of,
    keys_for,
    part_note,
    size_tiles,
)
from fivefold.unsupervised.reducing import Components
from fivefold.unsupervised.study import Study

_MOST_DESCRIBED, _MOST_BARS = 6, 60


def components_page(found: Components, run: Run) -> str:
    say, study, shares = run.say, found.study, found.shares
    kept = percent(min(1.0, round(float(shares.sum()), 9)))
    tiles = [Tile(say("components"), count(len(shares))), Tile(say("variation-kept"), kept), *size_tiles(study, say)]
    verdict = Verdict("good", say("headline-components", n=len(shares), share=kept), [say("reduce-lead")], tiles, [])
    names = [
        say("component-named", n=at + 1, share=percent(share))
        for at, share in enumerate(shares[:_MOST_DESCRIBED].tolist())
    ]
    panels = [Panel(name, bars) for at, name in enumerate(names) if (bars := _loadings(found, at))]
    rows, (styles, legend) = some_rows(study.n_rows, MOST_DOTS), _by_label(study, say)
    coordinates = found.model._outputs(found.model._space.apply(study.cells[rows]))[:, : min(2, len(shares))]
    cloud = cloud_of(list(coordinates.T), [(name, "number") for name in names[:2]], styles[rows], say)
    sampled = say("dots-sampled", n=len(rows)) * (len(rows) < study.n_rows)
    figures = [
        _scree(shares, say),
        Figure(
            say("loadings-title"),
            say("loadings-guide"),
            Gallery(panels),
            note=part_note(len(panels), len(shares), say),
            wide=True,
        ),
        Figure(
            say("map-title"), say("map-guide" if len(shares) > 1 else "line-guide"), cloud, legend, sampled, wide=True
        ),
    ]
    return run.page(verdict, [Section("components", "", figures)])


def _scree(all_shares: NDArray[np.float64], say: Language) -> Figure:
    shares = all_shares[:_MOST_BARS]
    numbers, edges = np.arange(1, len(shares) + 1), np.linspace(0.5, len(shares) + 0.5, len(shares) + 1)
    plot = Plot(whole_axis(edges, say("components"), say), axis_for([0, 1], "", say, "share", upright=True))
    plot.bars(edges, shares).line(numbers, np.cumsum(shares), "c1").dots(numbers, np.cumsum(shares), "c1")
    return Figure(
        say("scree-title"), say("scree-guide"), plot, note=part_note(len(shares), len(all_shares), say), wide=True
    )


def _loadings(found: Components, component: int) -> Bars | None:
    if not (own := found.main_loadings(component)):
        return None
    texts = signed(value for _, value in own)
    bars = [
        Bar(name_of(name), value, text, style="c0" if value > 0 else "c1")
        for (name, value), text in zip(own, texts, strict=True)
    ]
    return Bars(bars, mark=0)


def _by_label(study: Study, say: Language) -> tuple[NDArray[np.str_], list[Key]]:
    """Colours by the target, if it has few values."""
    if study.label is None or len((distinct := study.label.distinct).values) > 3 * len(MANY_COLOURS):
        return np.full(study.n_rows, "c0"), []
    order = np.argsort(-np.bincount(distinct.codes + 1, minlength=len(distinct.values) + 1)[1:], kind="stable")
    styles, legend = keys_for(names_of(distinct.values[code] for code in order), say)
    return np.append(styles[np.argsort(order)], "rest")[distinct.codes], legend
