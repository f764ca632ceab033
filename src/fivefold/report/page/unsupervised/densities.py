"""The page of `density`."""

import numpy as np

from fivefold.data.features.space import Floats, Space
from fivefold.report.page.blocks import Figure, Gallery, Key, Panel, Section, Tile, Verdict
from fivefold.report.page.language import Language
from fivefold.report.page.plots import Plot, axis_for
from fivefold.report.page.unsupervised.common import Run, amount, column_name, map_of, part_note, scale_of, size_tiles
from fivefold.report.wording import number
from fivefold.unsupervised.densities import Curve, Densities
from fivefold.unsupervised.study import Study

_QUARTERS = np.array(["q0", "q1", "q2", "q3"])


def peaks_text(study: Study, curve: Curve, say: Language) -> str:
    return say.listed([amount(study, curve.place, peak) for peak in curve.peaks])


def density_page(found: Densities, log_densities: Floats, run: Run) -> str:
    say, study, (method, kernel, *_), curves = run.say, found.study, found.settings, found.curves
    headline, tiles = say("headline-density", n=len(study.names)), size_tiles(study, say)
    if len(found.sizes) == 1:
        headline = say("headline-peaks", name=column_name(study, curves[0].place, say), n=len(curves[0].peaks))
        tiles.append(Tile(say(f"size-{method}"), number(curves[0].size)))
    verdict = Verdict(
        "good", headline, [say.sentences(say(f"density-{method}", kernel=kernel), say("density-lead"))], tiles, []
    )
    panels = [
        Panel("", _plot(study, curve, say), say("peaks-at", values=peaks_text(study, curve, say))) for curve in curves
    ]
    body, note = (Gallery(panels), part_note(len(curves), len(found.sizes), say)) if len(panels) > 1 else panels[0][1:]
    figures = [Figure(say("curves-title"), say("curves-guide"), body, note=note, wide=True)]
    if len(found.sizes) > 1:
        ranks = np.argsort(np.argsort(np.nan_to_num(log_densities, nan=-np.inf), kind="stable"))
        legend = [Key(style, say(f"quarter-{at}")) for at, style in enumerate(_QUARTERS.tolist())]
        space = Space.learn(study.cells, study.categorical, "indicators", scaled=True).of_numbers()
        figures.append(map_of(study, space, _QUARTERS[4 * ranks // len(ranks)], legend, say))
    return run.page(verdict, [Section("density", "", figures)])


def _plot(study: Study, curve: Curve, say: Language) -> Plot:
    x = axis_for(curve.x, column_name(study, curve.place, say), say, scale_of(study, curve.place))
    return Plot(x, axis_for([0, curve.y.max()], say("density"), say, upright=True)).line(curve.x, curve.y)
