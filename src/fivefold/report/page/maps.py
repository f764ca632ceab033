"""Rows as dots, coloured by the target: for pairs of columns, and on the first two principal components."""

from itertools import combinations

import numpy as np

from fivefold.data.sampling import Rows, fixed_random, some_rows
from fivefold.metrics._inputs import Floats
from fivefold.report.page.blocks import Figure, Gallery, Panel
from fivefold.report.page.features import Feature
from fivefold.report.page.language import Language, percent
from fivefold.report.page.plots import Plot, axis_for, core_of
from fivefold.report.page.sheet import Sheet

_MOST_PAIRED = 4
_FEWEST_VALUES = 5  # with fewer, the dots pile up on each other
_MOST_SPREAD_VALUES, _SPREAD = 20, 0.3  # of the least gap between them, either way
_PAIR_DOTS, _PROJECTED_DOTS = 700, 1500
_MOST_DIMENSIONS = 300
_MOST_INDICATORS = 8  # for a column of categories


def scatter_matrix(sheet: Sheet, say: Language) -> Figure | None:
    rows, paired = some_rows(sheet.n_rows, _PAIR_DOTS), []
    for feature in sheet.ranked:
        values = feature.values[rows]
        if feature.kind != "category" and len(np.unique(values[~np.isnan(values)])) >= _FEWEST_VALUES:
            paired.append(feature)
        if len(paired) == _MOST_PAIRED:
            break
    (styles, legend), panels = sheet.colours(say), []
    shifts = fixed_random().uniform(-_SPREAD, _SPREAD, (len(paired), len(rows)))
    gaps = [_gap_to_spread_in(feature.values[rows]) for feature in paired]
    places = {one: one.values[rows] + gap * shift for one, gap, shift in zip(paired, gaps, shifts, strict=True)}
    for across, up in combinations(paired, 2):
        both = ~np.isnan(places[across] + places[up])
        if both.any():
            x, y = places[across][both], places[up][both]
            plot = Plot(
                axis_for(core_of(x), across.title(say), say, across.scale),
                axis_for(core_of(y), up.title(say), say, up.scale, upright=True),
            )
            panels.append(Panel("", plot.cloud(x, y, styles[rows][both])))
    guide = say("pairs-guide" if legend else "pairs-plain-guide")
    note = say.sentences(say("dots-sampled", n=len(rows)) * (len(rows) < sheet.n_all), say("pairs-spread") * any(gaps))
    return Figure(say("pairs-title"), guide, Gallery(panels), legend, note, wide=True) if panels else None


def _gap_to_spread_in(values: Floats) -> float:
    """0 unless the column has few values and they repeat."""
    distinct = np.unique(values[~np.isnan(values)])
    return float(np.diff(distinct).min()) if len(distinct) <= min(_MOST_SPREAD_VALUES, len(values) // 5) else 0.0


def projection(sheet: Sheet, say: Language) -> Figure | None:
    rows, vectors = some_rows(sheet.n_rows, _PROJECTED_DOTS), list[Floats]()
    n_used = 0
    for feature in sheet.ranked:
        if len(vectors) >= _MOST_DIMENSIONS:
            break
        own = _vectors(feature, rows)
        vectors, n_used = vectors + own, n_used + bool(own)
    if n_used < 3 or len(rows) < 3:
        return None
    matrix = np.column_stack(vectors)
    variances, directions = np.linalg.eigh(matrix.T @ matrix)
    top = directions[:, [-1, -2]]
    x, y = (matrix @ (top * np.sign(top[np.abs(top).argmax(axis=0), [0, 1]]))).T  # a sign that no library decides
    first, second = (percent(max(0.0, variances[at] / variances.sum())) for at in (-1, -2))
    plot = Plot(
        axis_for(x, say("component-first", share=first), say),
        axis_for(y, say("component-second", share=second), say, upright=True),
    )
    styles, legend = sheet.colours(say)
    note = say.sentences(say("projection-note", n=n_used), say("dots-sampled", n=len(rows)) * (len(rows) < sheet.n_all))
    guide = say("projection-guide" if legend else "projection-plain-guide")
    return Figure(say("projection-title"), guide, plot.cloud(x, y, styles[rows]), legend, note, wide=True)


def _vectors(feature: Feature, rows: Rows) -> list[Floats]:
    """Centred, and scaled so that no unit or outlier decides the picture. A missing number stands at the mean."""
    values = feature.values[rows]
    present = values[~np.isnan(values)]
    if not len(present) or present.min() == present.max():
        return []
    if feature.kind == "category":
        levels, sizes = np.unique(present, return_counts=True)
        indicators = values == levels[np.argsort(-sizes, kind="stable")[:_MOST_INDICATORS], None]
        return list(indicators - indicators.mean(axis=1, keepdims=True))
    low, high = core_of(present)
    scaled = (values.clip(low, high) - low) / (high - low)
    return [np.nan_to_num((scaled - np.nanmean(scaled)) / np.nanstd(scaled)).clip(-5, 5)]
