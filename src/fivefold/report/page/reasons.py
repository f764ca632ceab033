"""The section on why a model predicts what it does: importance, partial dependence, and the reasons for some rows.

How much is sampled follows from the model's size and not from a clock, so the page repeats unless time is short.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import usable_cores
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.data.sampling import some_rows
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation.attribution import explainer_of_model, gathered
from fivefold.model.explanation.dependence import Dependence, partial_dependence
from fivefold.model.explanation.importance import FEWEST_ROWS, Importance, permutation_importance
from fivefold.report.page.blocks import Bar, Bars, Figure, Gallery, Key, Panel, Section, Stacks
from fivefold.report.page.case import Case
from fivefold.report.page.features import Feature, bounded, features_of
from fivefold.report.page.language import Language, percent, signed
from fivefold.report.page.plots import Plot, axis_for

# Each part's work is reckoned as a share of these seconds. One that takes far longer is stopped by the clock.
_SECONDS, _LEAST_SECONDS = 4.0, 0.3
_IMPORTANCE_SHARE, _DEPENDENCE_SHARE = 0.45, 0.25
_CANDIDATES = 256  # rows, among which the examples are chosen
_MOST_BARS, _MOST_CURVES, _MOST_LEVELS, _MOST_REASONS = 12, 6, 8, 5


class Reasons(NamedTuple):
    section: Section | None
    main_columns: tuple[str, ...] = ()  # those whose importance is surely above 0, the greatest first


def reasons_of(case: Case, say: Language) -> Reasons:
    if case.evidence is None:
        return Reasons(None)
    if case.computed or case.is_constant:
        return Reasons(Section("reasons", say("reasons-computed" if case.computed else "reasons-constant"), []))
    if (seconds := min(_SECONDS, deadline.remaining())) < _LEAST_SECONDS:
        return Reasons(Section("reasons", say("reasons-late"), []))
    with deadline.within(1.5 * seconds):
        explainer = _Explainer(case, say, seconds)
        try:
            figures, main_columns = list(explainer.figures()), explainer.main_columns()
        except InputError as reason:  # as of numbers too large to explain; the rest of the page still stands
            return Reasons(Section("reasons", say("reasons-refused", reason=reason), []))
    lead = say.sentences(say("reasons-lead"), say("reasons-untested") * (case.test is None))
    return Reasons(Section("reasons", lead, figures), main_columns)


class _Explainer:
    def __init__(self, case: Case, say: Language, seconds: float) -> None:
        assert case.evidence is not None
        self._case, self._say, self._seconds, self._columns = case, say, seconds, case.model._columns
        self._predictor = case.model._predictor if case.test is None else case.evidence.tested
        self._sample, self._background = case.test or case.evidence.data, case.evidence.data.X
        self._features = features_of(self._columns, self._sample.X)

    def figures(self) -> Iterator[Figure]:
        yield self._importance_figure()
        if curves := self._curves():
            yield self._dependence_figure(curves)
        yield self._examples_figure()

    def main_columns(self) -> tuple[str, ...]:
        if (found := self._importance) is None:
            return ()
        return tuple(self._features[at].name for at in np.argsort(-found.value, kind="stable") if found.low[at] > 0)

    @cached_property
    def _importance(self) -> Importance | None:
        truth, seconds = self._sample.truth, _IMPORTANCE_SHARE * self._seconds
        if (np.count_nonzero(truth.y >= 0) if self._case.labels else len(truth.y)) < FEWEST_ROWS:
            return None
        with deadline.within(deadline.remaining() * _IMPORTANCE_SHARE):
            return permutation_importance(self._predictor, self._columns, self._sample.X, truth, seconds)

    def _importance_figure(self) -> Figure:
        say = self._say
        if (found := self._importance) is None:
            return Figure(say("importance-title"), say("importance-none", n=FEWEST_ROWS), None)
        order = np.argsort(-found.value, kind="stable")[:_MOST_BARS]
        bars = [
            Bar(self._features[at].name, found.value[at], text, (found.low[at], found.high[at]))
            for at, text in zip(order, signed(found.value[order]), strict=True)
        ]
        note = say.sentences(
            say("importance-note", n=found.rows),
            say("importance-part", n=len(bars), all=len(self._features)) * (len(bars) < len(self._features)),
        )
        guide = say("importance-guide", metric=say.term("metric", found.metric))
        return Figure(say("importance-title"), guide, Bars(bars), note=note, wide=True)

    def _curves(self) -> dict[Feature, Dependence]:
        values = np.ones(len(self._features)) if self._importance is None else self._importance.value
        ranked = [self._features[at] for at in np.argsort(-values, kind="stable") if values[at] > 0]
        features = [feature for feature in ranked if feature.kind != "text" and len(feature.present)][:_MOST_CURVES]
        curves, seconds = {}, _DEPENDENCE_SHARE * self._seconds / _MOST_CURVES
        for feature in features:
            with deadline.within(deadline.remaining() / _MOST_CURVES):
                rows = self._sample.X
                curves[feature] = partial_dependence(self._predictor, self._columns, rows, feature.column, seconds)
            if deadline.expired():
                break
        return curves

    def _dependence_figure(self, curves: dict[Feature, Dependence]) -> Figure:
        case, say, positive = self._case, self._say, self._case.rule.positive
        if positive is not None:
            styles, guide = {positive: "c1"}, say("dependence-binary-guide", label=case.labels[positive])
        elif case.labels:
            swings = sum(np.ptp(curve.outputs, axis=0) for curve in curves.values())
            styles = case.styles_of(np.argsort(np.negative(swings), kind="stable").tolist())
            guide = say("dependence-classes-guide")
        else:
            styles, guide = {0: "c0"}, say("dependence-numbers-guide")
        legend = [Key(style, case.labels[code]) for code, style in styles.items() if len(styles) > 1]
        note = say("dependence-part", n=len(styles), all=len(case.labels)) * (1 < len(styles) < len(case.labels))
        on_scale = [one for feature, one in curves.items() if feature.kind != "category" or len(styles) == 1]
        reach = [value for curve in on_scale for value in curve.outputs[:, list(styles)].ravel().tolist()]
        panels = [Panel(one.title(say), self._curve(one, curve, styles, reach)) for one, curve in curves.items()]
        return Figure(say("dependence-title"), guide, Gallery(panels), legend, note, wide=True)

    def _curve(
        self, feature: Feature, curve: Dependence, styles: dict[int, str], reach: list[float]
    ) -> Plot | Bars | Stacks:
        """All share one scale, or a column that hardly matters would look like the others."""
        say, outputs, are_shares = self._say, curve.outputs[:, list(styles)], bool(self._case.labels)
        if feature.kind != "category":
            x = bounded(curve.values)
            heights = axis_for(reach, "", say, "share" if are_shares else "number", upright=True)
            plot = Plot(axis_for(x, "", say, feature.scale), heights)
            for y, style in zip(outputs.T, styles.values(), strict=True):
                plot.line(x, y, style)
                if len(x) <= _MOST_LEVELS:
                    plot.dots(x, y, style)
            return plot
        rows = [(feature.level(value, say), row) for value, row in zip(curve.values, outputs.tolist(), strict=True)]
        if len(styles) > 1:
            return Stacks(
                [
                    (name, [*zip(styles.values(), shares, strict=True), ("rest", max(0, 1 - sum(shares)))])
                    for name, shares in rows[:_MOST_LEVELS]
                ]
            )
        (style,) = styles.values()
        bars = [Bar(name, value, self._shown(value), style=style) for name, (value,) in rows[:_MOST_LEVELS]]
        return Bars(bars, reach=reach, dots=not are_shares)

    def _shown(self, output: float) -> str:
        assert self._case.sheet and self._case.sheet.target
        return percent(output) if self._case.labels else self._case.sheet.target.show(output, self._say)

    def _examples_figure(self) -> Figure:
        """The rows with the highest, the middle and the lowest prediction; of many classes, by their confidence."""
        case, say, positive = self._case, self._say, self._case.rule.positive
        explainer = explainer_of_model(self._predictor, self._columns, self._background)
        if explainer.seconds * TYPICAL_ROWS > min(self._seconds, deadline.remaining()):  # it explains so many at least
            return Figure(say("examples-title"), say("examples-none"), None)
        rows = some_rows(len(self._sample.X), _CANDIDATES)
        outputs = case.outputs[rows] if case.test else self._predictor.predict(self._sample.X[rows], usable_cores())
        codes = outputs.argmax(axis=1) if positive is None else np.full(len(outputs), positive)
        order = np.argsort(-outputs[np.arange(len(outputs)), codes], kind="stable")
        chosen = list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist()))
        baseline, contributions = gathered(explainer, self._sample.X[rows[chosen]])
        panels = []
        for at, own in zip(chosen, contributions, strict=True):
            row, code = rows[at], codes[at]
            name, value = case.row_name(self._sample.places[row], say), self._shown(outputs[at, code])
            if case.labels:
                title = say("example-class", row=name, label=case.labels[code], probability=value)
            else:
                title = say("example-number", row=name, value=value)
            note = say("example-note", start=self._shown(baseline[code]), end=value)
            panels.append(Panel(title, self._pushes(row, own[:, code] * (100 if case.labels else 1)), note))
        note = say("examples-classes-note" if case.labels else "examples-numbers-note")
        return Figure(say("examples-title"), say("examples-guide"), Gallery(panels), note=note, wide=True)

    def _pushes(self, row: int, pushes: Floats) -> Bars:
        say, order = self._say, np.argsort(-np.abs(pushes), kind="stable")
        main, rest = order[:_MOST_REASONS], order[_MOST_REASONS:]
        labels = [f"{self._features[at].name} = {self._features[at].cell(row, say)}" for at in main]
        values = pushes[main].tolist()
        if len(rest):
            labels.append(say("other-columns", n=len(rest)))
            values.append(float(pushes[rest].sum()))
        parts = zip(labels, values, signed(values), strict=True)
        return Bars([Bar(label, push, text, style="c1" if push > 0 else "c0") for label, push, text in parts])
