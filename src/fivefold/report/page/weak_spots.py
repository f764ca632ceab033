"""The section on where a model does worst: segments of the test rows, and single rows."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Flags
from fivefold.model.evaluation import Truth
from fivefold.report.page.blocks import Bar, Bars, Figure, Section, Table
from fivefold.report.page.case import Case
from fivefold.report.page.features import Feature, mean_within, target_feature
from fivefold.report.page.language import Language, percent
from fivefold.report.wording import number

_MOST_SEARCHED = 60  # columns
_MOST_SEGMENTS, _MOST_ROWS, _MOST_COLUMNS = 8, 10, 4
_FEWEST_ROWS, _LEAST_SHARE = 15, 0.01  # of a segment
_FALSE_FINDINGS = 0.05


def weak_spots_section(case: Case, say: Language) -> Section | None:
    if case.test is None:
        return None
    y = case.test.truth.y
    errors = case.rule.decide(case.outputs) != y if case.labels else np.abs(case.outputs[:, 0] - y)
    segments = [_segments(case, errors, say)] if case.test_features else []
    return Section("weak-spots", "", [*segments, _rows(case, errors, say)])


def worst_segments(features: list[Feature], errors: NDArray[Any], truth: Truth) -> list[tuple[Feature, Flags]]:
    """Each column's worst band, if its errors are higher than chance would make any of so many (Bonferroni).

    They are chosen by the lower bound of their mean error, so that a few unlucky rows do not push out the rest.
    """
    weights = truth.weights
    overall = np.average(errors, weights=weights)
    spread = np.sqrt(np.average((errors - overall) ** 2, weights=weights))
    tried: list[tuple[Feature, NDArray[np.intp], Floats, Floats]] = []
    for feature in features[:_MOST_SEARCHED]:
        codes = feature.bands(20 if feature.kind == "category" else 5)
        masses = np.bincount(codes, weights)
        large = np.bincount(codes) >= max(_FEWEST_ROWS, _LEAST_SHARE * len(codes))
        excess = np.where(large, np.bincount(codes, weights * errors) / masses - overall, -np.inf)
        tried.append((feature, codes, excess, spread * np.sqrt(np.bincount(codes, weights**2)) / masses))
    n_tried = sum(np.isfinite(excess).sum() for _, _, excess, _ in tried)
    critical, found = NormalDist().inv_cdf(1 - _FALSE_FINDINGS / max(1, n_tried)), []
    for feature, codes, excess, noise in tried:
        bounds = excess - critical * noise
        if bounds.max() > 1e-9 * overall:
            found.append((bounds.max(), feature, codes == bounds.argmax()))
    return [(feature, rows) for _, feature, rows in sorted(found, key=lambda one: -one[0])[:_MOST_SEGMENTS]]


def _segments(case: Case, errors: NDArray[Any], say: Language) -> Figure:
    assert case.test is not None
    truth, shown = case.test.truth, percent if case.labels else number
    n_columns = len(case.test_features)
    note = say("segments-part", n=_MOST_SEARCHED, all=n_columns) * (n_columns > _MOST_SEARCHED)
    if not (segments := worst_segments(case.test_features, errors, truth)):
        return Figure(say("segments-title"), say("segments-none"), None, note=note)
    overall = mean_within(np.ones(len(errors), bool), errors, truth)
    bars = []
    for feature, rows in segments:
        label = say("segment", name=feature.title(say), band=feature.band_label(rows, say), n=rows.sum())
        mean = mean_within(rows, errors, truth)
        bars.append(Bar(label, mean.value, shown(mean.value), mean.ends, "c1"))
    bars.sort(key=lambda bar: -bar.value)
    bars.append(Bar(say("all-rows"), overall.value, shown(overall.value), overall.ends, "rest"))
    guide = say("segments-classes-guide" if case.labels else "segments-numbers-guide")
    return Figure(say("segments-title"), guide, Bars(bars, mark=overall.value), note=note, wide=True)


def _rows(case: Case, errors: NDArray[Any], say: Language) -> Figure:
    assert case.test is not None
    y, outputs, features = case.test.truth.y, case.outputs, case.test_features[:_MOST_COLUMNS]
    if not errors.any():
        return Figure(say("worst-rows-title"), say("worst-rows-none"), None)
    if case.labels:
        decisions = case.rule.decide(outputs)
        confidence = outputs[np.arange(len(y)), decisions]
        worst = np.flatnonzero(errors)[np.argsort(-confidence[errors], kind="stable")[:_MOST_ROWS]]
        told = [[case.label(y[at], say), case.labels[decisions[at]], percent(confidence[at])] for at in worst]
    else:
        worst, target = np.argsort(-errors, kind="stable")[:_MOST_ROWS], target_feature("", y, None)
        told = [[target.show(it, say) for it in (y[at], outputs[at, 0], y[at] - outputs[at, 0])] for at in worst]
    header = [say("which-row"), say("true"), say("predicted"), say("probability" if case.labels else "residual")]
    rows = [
        [case.row_name(int(case.test.places[at]), say), *cells, *(feature.cell(at, say) for feature in features)]
        for at, cells in zip(worst, told, strict=True)
    ]
    table = Table(header + [feature.name for feature in features], rows, [3] if case.labels else [1, 2, 3], True)
    guide = say("worst-rows-classes-guide" if case.labels else "worst-rows-numbers-guide")
    if case.model._reader.media is None:
        note = say("worst-test-rows-note" if "test" in case.options else "worst-rows-note")
    else:
        note = say("worst-files-note") * (case.given is None)
    return Figure(say("worst-rows-title"), guide, table, note=note, wide=True)
