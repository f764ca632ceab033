"""The section with the slider. Its counts at every step are worked out here; the page's script only looks them up.

For two classes the slider is the threshold; for more, the confidence below which a person decides; for numbers, the
error that is tolerated.
"""

import numpy as np

from fivefold.metrics._inputs import Floats
from fivefold.metrics._labels import Flags
from fivefold.report.page.blocks import Figure, Outcome, Ratio, Section, Slider
from fivefold.report.page.case import Case
from fivefold.report.page.language import Language
from fivefold.report.page.plots import round_step

_HUNDREDTHS = np.arange(101) / 100
_REVIEW_PRICE = 0.2  # of a mistake's, until the reader says otherwise


def slider_section(case: Case, say: Language) -> Section | None:
    if case.test is None:
        return None
    positive = case.rule.positive
    name = "threshold" if positive is not None else "confidence" if case.labels else "tolerance"
    slider = {"threshold": _threshold, "confidence": _confidence, "tolerance": _tolerance}[name](case, say)
    weights = case.test.truth.weights
    note = say.sentences(
        say("slider-sampled", n=len(weights)) * (len(weights) != case.n_scored),
        say("weighted-note") * bool((weights != 1).any()),
        say("threshold-note") * (positive is not None),
    )
    guide = say(f"{name}-guide", label="" if positive is None else case.labels[positive])
    return Section("slider", "", [Figure(say(f"{name}-title"), guide, slider, note=note, wide=True)])


def _from_each(steps: Floats, values: Floats, rows: Flags, weights: Floats) -> Floats:
    """For each of the rising steps, the weight of those rows whose value is no less."""
    passed = np.bincount(np.searchsorted(steps, values[rows], "right"), weights[rows], len(steps) + 1)
    return np.cumsum(passed[::-1], dtype=np.float64)[::-1][1:]


def _outcome(key: str, style: str, counts: Floats, price: float | None, say: Language, label: str = "") -> Outcome:
    return Outcome(say(key, label=label), style, np.abs(counts).round(3).tolist(), price)


def _threshold(case: Case, say: Language) -> Slider:
    assert case.test is not None and case.rule.positive is not None
    rule, positive, weights = case.rule, case.rule.positive, case.test.truth.weights
    p, true = case.outputs[:, positive], case.test.truth.y == positive
    own = 0.5 if rule.threshold is None else rule.threshold if rule.flagged in (None, positive) else 1 - rule.threshold
    fine = np.arange(1, 10) / 1000  # a rare class is decided near 0, and a very common one near 1
    extra = fine if true.mean() < 0.1 else 1 - fine if true.mean() > 0.9 else fine[:0]
    steps = np.unique([*_HUNDREDTHS, *extra, own])
    hits, alarms = _from_each(steps, p, true, weights), _from_each(steps, p, ~true, weights)
    # At the model's own threshold, ties fall as they do in its predictions.
    start, flagged = int(np.searchsorted(steps, own)), rule.decide(case.outputs) == positive
    hits[start], alarms[start] = weights[flagged & true].sum(), weights[flagged & ~true].sum()
    (miss_price, alarm_price), label = rule.costs or (1.0, 1.0), case.labels[positive]
    outcomes = [
        _outcome("found", "c0", hits, None, say, label),
        _outcome("missed", "c1", weights[true].sum() - hits, miss_price, say, label),
        _outcome("false-alarms", "c4", alarms, alarm_price, say),
        _outcome("left-alone", "c5", weights[~true].sum() - alarms, None, say),
    ]
    ratios = [
        Ratio(say("metric-recall"), [0], [0, 1]),
        Ratio(say("metric-precision"), [0], [0, 2]),
        Ratio(say("metric-accuracy"), [0, 3], [0, 1, 2, 3]),
    ]
    return Slider(say("threshold"), [f"{100 * step:.4g}%" for step in steps], start, outcomes, ratios)


def _confidence(case: Case, say: Language) -> Slider:
    assert case.test is not None
    weights, p = case.test.truth.weights, case.outputs.max(axis=1)
    correct = case.outputs.argmax(axis=1) == case.test.truth.y
    right, wrong = _from_each(_HUNDREDTHS, p, correct, weights), _from_each(_HUNDREDTHS, p, ~correct, weights)
    outcomes = [
        _outcome("answered-right", "c0", right, None, say),
        _outcome("answered-wrong", "c1", wrong, 1.0, say),
        _outcome("passed-on", "c4", weights.sum() - right - wrong, _REVIEW_PRICE, say),
    ]
    ratios = [Ratio(say("share-answered"), [0, 1], [0, 1, 2]), Ratio(say("accuracy-of-answers"), [0], [0, 1])]
    start = min(50, int(100 * np.median(p)))  # of hundreds of classes, none may ever be likelier than not
    return Slider(say("least-confidence"), [f"{step:.0%}" for step in _HUNDREDTHS], start, outcomes, ratios)


def _tolerance(case: Case, say: Language) -> Slider:
    assert case.test is not None
    weights, excess = case.test.truth.weights, case.outputs[:, 0] - case.test.truth.y
    sizes = np.abs(excess)
    reach = max(float(np.quantile(sizes, 0.98)) or float(sizes.max()) or 1.0, 1e-200)
    step = round_step(reach / 100)
    steps = step * np.arange(np.ceil(reach / step) + 1)
    beyond = np.nextafter(steps, np.inf)
    over, under = _from_each(beyond, sizes, excess > 0, weights), _from_each(beyond, sizes, excess < 0, weights)
    outcomes = [
        _outcome("within", "c0", weights.sum() - over - under, None, say),
        _outcome("too-high", "c1", over, 1.0, say),
        _outcome("too-low", "c4", under, 1.0, say),
    ]
    start = int(min(np.searchsorted(steps, np.average(sizes, weights=weights)), len(steps) - 1))
    ratios = [Ratio(say("share-within"), [0], [0, 1, 2])]
    return Slider(say("tolerance"), [f"±{at:,.10g}" for at in steps], start, outcomes, ratios, has_optimum=False)
