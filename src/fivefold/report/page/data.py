"""The section on the data: the target, the columns, what is missing, and how each column goes with the target."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fivefold.metrics._labels import Flags
from fivefold.report.page.blocks import Bar, Bars, Figure, Gallery, Key, Panel, Section, Stacks
from fivefold.report.page.features import Feature, Mean, ends_of, means_by
from fivefold.report.page.language import Language, count, names_of, percent
from fivefold.report.page.maps import projection, scatter_matrix
from fivefold.report.page.phrases import words_figure
from fivefold.report.page.plots import Plot, axis_for, histogram
from fivefold.report.page.sheet import Sheet

_MOST_BARS = 12
_MOST_DISTRIBUTIONS, _MOST_RELATIONS = 15, 6
_MOST_LEVELS = 6


def data_section(
    sheet: Sheet, say: Language, missing: Mapping[str, float] | None = None, classes: Mapping[Any, int] | None = None
) -> Section:
    """`missing` and `classes` are of the whole table, where it was counted."""
    figures = [_target(sheet, say, classes)]
    if sheet.features and not sheet.computed:
        shares = {feature.column: 1 - len(feature.present) / sheet.n_rows for feature in sheet.features}
        figures += [_missing(missing or shares, say), _distributions(sheet, say), *_relations(sheet, say)]
        figures += [words_figure(sheet, say), scatter_matrix(sheet, say)]
    figures.append(projection(sheet, say))
    lead = say("data-sampled", n=sheet.n_rows, all=sheet.n_all) if sheet.n_rows < sheet.n_all else ""
    return Section("data", say.sentences(lead, say("data-computed") * sheet.computed), list(filter(None, figures)))


def _target(sheet: Sheet, say: Language, classes: Mapping[Any, int] | None) -> Figure | None:
    if (target := sheet.target) is None:
        return None
    title = say("target-title", name=target.name)
    if target.kind != "category":
        return Figure(title, say("target-numbers-guide"), histogram(target.present, "", say), note=_range(target, say))
    counted = np.bincount(target.values.astype(np.intp), minlength=len(target.levels)).tolist()
    sizes = sorted((classes or dict(zip(target.levels, counted, strict=True))).items(), key=lambda item: -item[1])
    total, shown, rest = sum(size for _, size in sizes), sizes[:_MOST_BARS], [size for _, size in sizes[_MOST_BARS:]]
    bars = [
        Bar(name, size, f"{count(size)} · {percent(size / total)}")
        for name, (_, size) in zip(names_of(label for label, _ in shown), shown, strict=True)
    ]
    note = say("more-classes", n=len(rest), sizes=say.span(count(rest[-1]), count(rest[0]))) if rest else ""
    return Figure(title, say("target-classes-guide"), Bars(bars), note=note)


def _missing(shares: Mapping[str, float], say: Language) -> Figure:
    gaps = sorted(((name, share) for name, share in shares.items() if share), key=lambda item: -item[1])
    if not gaps:
        return Figure(say("missing-title"), say("missing-none"), None)
    names = names_of(name for name, _ in gaps[:_MOST_BARS])
    bars = [Bar(name, share, percent(share), style="c4") for name, (_, share) in zip(names, gaps, strict=False)]
    note = say("missing-note", n=len(gaps), all=len(shares))
    return Figure(say("missing-title"), say("missing-guide"), Bars(bars, reach=[1]), note=note)


def _distributions(sheet: Sheet, say: Language) -> Figure | None:
    shown = [feature for feature in sheet.ranked[:_MOST_DISTRIBUTIONS] if len(feature.present)]
    panels = []
    for feature in sorted(shown, key=lambda feature: feature.kind == "category"):
        if feature.kind == "category":
            codes = feature.bands(_MOST_LEVELS)
            bars = [_level(feature, codes == code, say) for code in range(codes.max() + 1)]
            panels.append(Panel(feature.name, Bars(bars)))
        else:
            plot = histogram(feature.present, "", say, feature.scale)
            panels.append(Panel(feature.title(say), plot, _range(feature, say)))
    which = "shown-strongest" if sheet.strengths else "shown-first"
    note = say(which, n=len(shown), all=len(sheet.features)) * (len(shown) < len(sheet.features))
    figure = Figure(say("distributions-title"), say("distributions-guide"), Gallery(panels), note=note, wide=True)
    return figure if panels else None


def _level(feature: Feature, rows: Flags, say: Language) -> Bar:
    share, style = float(rows.mean()), "c0" if feature.is_one_value(rows) else "rest"
    return Bar(feature.band_label(rows, say), share, percent(share), style=style)


def _range(feature: Feature, say: Language) -> str:
    low, median, high = (feature.show(it, say) for it in np.quantile(feature.present, [0, 0.5, 1]))
    return say("range-note", range=say.span(low, high), median=median)


def _relations(sheet: Sheet, say: Language) -> Iterator[Figure]:
    if sheet.target is None or not sheet.strengths:
        return
    strongest = list(sheet.strengths.items())[:_MOST_BARS]
    bars = [Bar(feature.title(say), value, percent(value)) for feature, value in strongest]
    note = say("shown-strongest", n=len(bars), all=len(sheet.strengths)) * (len(bars) < len(sheet.strengths))
    yield Figure(say("strength-title"), say("strength-guide"), Bars(bars), note=note, wide=True)
    shown, legend = [feature for feature, _ in strongest[:_MOST_RELATIONS] if len(feature.present)], list[Key]()
    if sheet.target.kind != "category":
        guide, panels = say("relations-numbers-guide"), _mean_panels(shown, sheet, say)
    elif sheet.positive is not None:
        guide = say("relations-binary-guide", label=sheet.target.show(sheet.positive, say))
        panels = _mean_panels(shown, sheet, say)
    else:
        styles, legend = sheet.colours(say)
        guide, panels = say("relations-classes-guide"), [_mixes(one, sheet, styles, legend, say) for one in shown]
    if panels:
        yield Figure(say("relations-title", name=sheet.target.name), guide, Gallery(panels), legend, wide=True)


def _mean_panels(features: list[Feature], sheet: Sheet, say: Language) -> list[Panel]:
    """All share one scale, or noise would look like a strong relation."""
    assert sheet.target and sheet.truth
    target, binary = sheet.target, sheet.positive is not None
    values, style = (target.values == sheet.positive, "c1") if binary else (target.values, "c0")
    n_ranges, overall = int(np.clip(sheet.n_rows // 25, 3, 10)), float(np.average(values, weights=sheet.truth.weights))
    found = [
        means_by(feature.bands(_MOST_LEVELS if feature.kind == "category" else n_ranges), values, sheet.truth)
        for feature in features
    ]
    reach = [overall, *(end for means in found for end in ends_of(means).ravel().tolist())]

    def shown(mean: Mean) -> str:
        return percent(mean.value) if binary else target.show(mean.value, say)

    def panel(feature: Feature, means: list[Mean]) -> Panel:
        if feature.kind == "category" or len(means) <= 3:
            bars = [Bar(feature.band_label(one.rows, say), one.value, shown(one), one.ends, style) for one in means]
            return Panel(feature.title(say), Bars(bars, overall, reach, dots=not binary))
        note = say("where-missing", value=shown(means.pop())) if len(feature.present) < sheet.n_rows else ""
        x, y = [np.median(feature.values[one.rows]) for one in means], [one.value for one in means]
        heights = axis_for(reach, "", say, "share" if binary else "number", upright=True)
        plot, (low, high) = Plot(axis_for(x, "", say, feature.scale), heights), ends_of(means)
        plot.line([plot.x.low, plot.x.high], [overall] * 2, "guide").whiskers(x, low, high, style)
        return Panel(feature.title(say), plot.line(x, y, style).dots(x, y, style), note)

    return list(map(panel, features, found))


def _mixes(feature: Feature, sheet: Sheet, styles: Any, legend: list[Key], say: Language) -> Panel:
    assert sheet.truth
    codes, weights = feature.bands(_MOST_LEVELS - 1), sheet.truth.weights
    masses = np.array([np.bincount(codes, weights * (styles == key.style)) for key in legend])
    rows = [
        (
            feature.band_label(codes == code, say),
            [(key.style, it) for key, it in zip(legend, shares, strict=True) if it],
        )
        for code, shares in enumerate((masses / masses.sum(axis=0)).T.tolist())
    ]
    return Panel(feature.title(say), Stacks(rows))
