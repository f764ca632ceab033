"""How well a model tells classes apart: the confusion matrix, and the ROC, precision-recall and calibration curves."""

from collections.abc import Iterator

import numpy as np

from fivefold import metrics
from fivefold.base.cells import display_width
from fivefold.metrics._inputs import Floats
from fivefold.metrics._probabilities import calibration_bins
from fivefold.report.page.blocks import Bar, Bars, Figure, Key, Matrix, Table
from fivefold.report.page.case import Case
from fivefold.report.page.features import ends_of, means_by
from fivefold.report.page.language import Language, count, percent
from fivefold.report.page.plots import unit_square
from fivefold.report.thinning import most_confused, thinned

_MOST_CLASSES = 10  # that a phone has room for
_MOST_CURVES = 30
_STRIPS = 150


def class_figures(case: Case, say: Language) -> Iterator[Figure]:
    if case.scores.confusion is not None:
        counts = case.scores.confusion.counts
        yield _confusion(case, counts, say)
        if len(case.labels) > 2:
            yield _recalls(case, counts, say)
        if len(case.labels) > _MOST_CLASSES and counts.sum() > counts.trace():
            yield _mistakes(case, counts, say)
    if case.test is not None:
        yield from _curves(case, say)
        yield _calibration(case, say)


def _confusion(case: Case, counts: Floats, say: Language) -> Figure:
    n_classes = len(case.labels)
    across = most_confused(counts[:n_classes], _MOST_CLASSES)
    down = across + [n_classes] * (len(counts) > n_classes)
    longest = 44 // len(across)

    def cell(rows: float, total: float) -> tuple[str, float]:
        text = count(rows)
        if len(text) > longest:
            step = 10 ** (len(f"{rows:.0f}") - 2) if rows >= 1e4 else 1  # two digits and a unit
            text = say.short(round(rows / step) * step, step)
        return text, round(rows / total, 3) if total else 0.0

    cells = [[cell(float(rows), float(counts[true].sum())) for rows in counts[true, across]] for true in down]
    names = [case.label(code, say) for code in down]
    roomy = max(map(display_width, names[: len(across)])) <= {2: 60, 3: 16, 4: 7}.get(len(across), 3)
    note = say.sentences(
        say("confusion-part", n=len(across), all=n_classes) * (len(across) < n_classes),
        say("weighted-note") * (counts.dtype.kind != "i"),
    )
    matrix = Matrix(names, cells, "names" if roomy else "numbers")
    return Figure(say("confusion-title"), say("confusion-guide"), matrix, note=note)


def _recalls(case: Case, counts: Floats, say: Language) -> Figure:
    sizes = counts[: len(case.labels)].sum(axis=1)
    present = np.flatnonzero(sizes)
    recalls = counts.diagonal()[present] / sizes[present]
    bars = [
        Bar(case.labels[code], recall, f"{count(counts[code, code])}/{count(sizes[code])} · {percent(recall)}")
        for recall, code in sorted(zip(recalls.tolist(), present.tolist(), strict=True))[:_MOST_CLASSES]
    ]
    note = say("recalls-part", n=len(bars), all=len(present)) * (len(bars) < len(present))
    return Figure(say("recalls-title"), say("recalls-guide"), Bars(bars, reach=[1]), note=note)


def _mistakes(case: Case, counts: Floats, say: Language) -> Figure:
    true, said = np.nonzero(counts)
    wrong = np.flatnonzero(true != said)
    commonest = wrong[np.argsort(-counts[true[wrong], said[wrong]], kind="stable")[:_MOST_CLASSES]]
    rows = [
        [case.label(a, say), case.labels[b], count(counts[a, b])]
        for a, b in zip(true[commonest], said[commonest], strict=True)
    ]
    return Figure(
        say("mistakes-title"), say("mistakes-guide"), Table([say("true"), say("predicted"), say("rows")], rows, [2])
    )


def _curves(case: Case, say: Language) -> Iterator[Figure]:
    """Of the positive class; or of each class against the rest, with the hardest ones named."""
    assert case.test is not None
    y, weights, positive = case.test.truth.y, case.test.truth.weights, case.rule.positive
    codes = [code for code in np.unique(y[y >= 0]).tolist() if positive in (None, code)]
    if y.min() == y.max() or not codes:
        yield Figure(say("roc-title"), say("curves-undefined"), None)
        return
    areas = {code: metrics.roc_auc_score(y == code, case.outputs[:, code], sample_weight=weights) for code in codes}
    drawn = sorted(codes, key=areas.__getitem__)[:_MOST_CURVES]
    styles = case.styles_of(drawn)
    roc = unit_square(say("false-positive-rate"), say("true-positive-rate"), say).line([0, 1], [0, 1], "guide")
    trade = unit_square(say("metric-recall"), say("metric-precision"), say)
    for code in reversed(drawn):
        arguments, style = (y == code, case.outputs[:, code]), styles.get(code, "thin rest")
        false_alarms, hits, _ = metrics.roc_curve(*arguments, sample_weight=weights)
        roc.line(*thinned(false_alarms, hits, _STRIPS), style)
        precision, recall, _ = metrics.precision_recall_curve(*arguments, sample_weight=weights)
        x, heights = thinned(recall[-2::-1], precision[-2::-1], _STRIPS)
        trade.line(np.append(0, np.repeat(x, 2)[:-1]), np.repeat(heights, 2), style)  # in steps, as its area is summed
    rest = [Key("rest", say("other-classes", n=len(drawn) - len(styles)))] * (len(drawn) > len(styles))
    note = say("curves-classes-note") if positive is None else ""
    note = say.sentences(note, say("curves-part", n=len(drawn), all=len(codes)) * (len(drawn) < len(codes)))
    keys = [Key(style, f"{case.labels[code]} · AUC {areas[code]:.3f}") for code, style in styles.items()]
    yield Figure(say("roc-title"), say("roc-guide"), roc, [*keys, *rest, Key("guide", say("chance"))], note)
    keys = [Key(style, case.labels[code]) for code, style in styles.items()] + rest
    if positive is not None:
        trade.line([0, 1], [np.average(y == positive, weights=weights)] * 2, "guide")
        keys.append(Key("guide", say("chance")))
    yield Figure(say("trade-title"), say("trade-guide"), trade, keys, note)


def _calibration(case: Case, say: Language) -> Figure:
    assert case.test is not None
    truth, outputs, positive = case.test.truth, case.outputs, case.rule.positive
    claimed = outputs.argmax(axis=1) if positive is None else np.full(len(outputs), positive)
    p = outputs[np.arange(len(outputs)), claimed]
    bins = calibration_bins(p, truth.weights, int(np.clip(len(p) // 60, 3, 10)), "uniform")
    means = means_by(bins, truth.y == claimed, truth)
    x, y = [np.average(p[one.rows], weights=truth.weights[one.rows]) for one in means], [one.value for one in means]
    plot = unit_square(say("predicted-probability"), say("observed-share"), say).line([0, 1], [0, 1], "guide")
    low, high = ends_of(means)
    key = Key("c0", say("likeliest-class")) if positive is None else Key("c1", case.labels[positive])
    plot.whiskers(x, low, high, key.style).line(x, y, key.style).dots(x, y, key.style)
    keys = [key, Key("guide", say("perfect"))]
    return Figure(say("calibration-title"), say("calibration-guide"), plot, keys)
