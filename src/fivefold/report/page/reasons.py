"""The section on why a model predicts what it does: importance, partial dependence, and the reasons for some rows."""

from dataclasses import dataclass

import numpy as np

from fivefold.core import deadline
from fivefold.core.step import Predictor
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import InputColumns
from fivefold.data.sampling import some_rows
from fivefold.model.evidence import Sample
from fivefold.model.explanation.attribution import attribute
from fivefold.model.explanation.dependence import Dependence, partial_dependence
from fivefold.model.explanation.importance import permutation_importance
from fivefold.report.page.blocks import COLOURS, Bar, Bars, Figure, Gallery, Key, Panel, Section, Stacks
from fivefold.report.page.case import Case
from fivefold.report.page.features import Feature, features_of
from fivefold.report.page.language import Language, names_of, percent, signed
from fivefold.report.page.plots import Plot, axis_for
from fivefold.report.wording import number

_SECONDS, _LEAST_SECONDS = 3.5, 0.15
_IMPORTANCE_ROWS, _DEPENDENCE_ROWS, _BACKGROUND_ROWS = 2048, 256, 32
_FEWEST_ROWS = 32
_MOST_BARS, _MOST_CURVES, _MOST_LEVELS, _MOST_REASONS = 12, 6, 8, 5
_SHUFFLES, _GRID = 3, 20  # about how many predictions a row costs, for each column


def reasons_section(case: Case, say: Language) -> Section | None:
    if case.evidence is None:
        return None
    if case.computed:
        return Section("reasons", say("reasons-computed"), [])
    if deadline.remaining() < 2 * _LEAST_SECONDS:
        return Section("reasons", say("reasons-late"), [])
    sample, predictor = (case.test, case.evidence.tested) if case.test else (case.evidence.data, case.model._predictor)
    with deadline.within(min(_SECONDS, deadline.remaining() - _LEAST_SECONDS)):
        explainer = _Explainer(case, predictor, case.model._columns, sample, say)
        importance, ranked = explainer.importance()
        figures = [importance, explainer.dependence(ranked), explainer.examples()]
    lead = say.sentences(say("reasons-lead"), say("reasons-untested") * (case.test is None))
    return Section("reasons", lead, list(filter(None, figures)))


@dataclass
class _Explainer:
    case: Case
    predictor: Predictor
    columns: InputColumns
    sample: Sample
    say: Language

    def __post_init__(self) -> None:
        probe = self._some(_DEPENDENCE_ROWS).X
        self.predictor.predict(probe[:1])  # its kernels are loaded before the clock starts
        started = deadline.now()
        self._probe_outputs = self.predictor.predict(probe, usable_cores())
        self._pace = (deadline.now() - started) / len(probe)
        self._features = features_of(self.columns, self.sample.X)

    def _some(self, most: int) -> Sample:
        return self.sample.of_rows(some_rows(len(self.sample.X), most))

    def _affordable(self, most: int, predictions_a_row: int) -> Sample:
        """Halving, so that a little more or less speed seldom changes the page."""
        while most > _FEWEST_ROWS and most * predictions_a_row * self._pace > deadline.remaining():
            most //= 2
        return self._some(most)

    def importance(self) -> tuple[Figure, list[Feature]]:
        say = self.say
        with deadline.within(deadline.remaining() / 2):
            rows = self._affordable(_IMPORTANCE_ROWS, _SHUFFLES * len(self._features))
            found = permutation_importance(self.predictor, self.columns, rows.X, rows.truth)
        order = [at for at in np.argsort(-found.value, kind="stable") if np.isfinite(found.value[at])]
        bars = []
        for at in order[:_MOST_BARS]:
            value, ends = float(found.value[at]), (float(found.low[at]), float(found.high[at]))
            bars.append(Bar(self._features[at].name, value, signed(value), ends if np.isfinite(ends).all() else None))
        note = say.sentences(
            say("importance-note", n=len(rows.X)),
            say("importance-part", n=len(bars), all=len(self._features)) * (len(bars) < len(self._features)),
        )
        guide = say("importance-guide", metric=say.term("metric", found.metric))
        figure = Figure(say("importance-title"), guide, Bars(bars) if bars else None, note=note, wide=True)
        return figure, [self._features[at] for at in order if found.value[at] > 0]

    def dependence(self, ranked: list[Feature]) -> Figure | None:
        case, say, found = self.case, self.say, list[tuple[Feature, Dependence]]()
        features = [feature for feature in ranked if feature.kind != "text" and len(feature.present)][:_MOST_CURVES]
        with deadline.within(deadline.remaining() / 2):
            rows = self._affordable(_DEPENDENCE_ROWS, _GRID * len(features))
            for feature in features:
                if not (found and deadline.expired()):
                    found.append((feature, partial_dependence(self.predictor, self.columns, rows.X, feature.column)))
        if not found:
            return None
        if case.rule.positive is not None:
            styles, guide = (
                {case.rule.positive: "c1"},
                say("dependence-binary-guide", label=case.labels[case.rule.positive]),
            )
        elif case.labels:
            swings = sum(np.ptp(one.outputs, axis=0) for _, one in found)
            styles = dict(zip(np.argsort(np.negative(swings), kind="stable").tolist(), COLOURS, strict=False))
            guide = say("dependence-classes-guide")
        else:
            styles, guide = {0: "c0"}, say("dependence-numbers-guide")
        legend = [Key(style, case.labels[code]) for code, style in styles.items() if len(styles) > 1]
        note = say("dependence-part", n=len(styles), all=len(case.labels)) * (1 < len(styles) < len(case.labels))
        panels = [Panel(feature.title(say), self._curve(feature, one, styles)) for feature, one in found]
        return Figure(say("dependence-title"), guide, Gallery(panels), legend, note, wide=True)

    def _curve(self, feature: Feature, found: Dependence, styles: dict[int, str]) -> Plot | Bars | Stacks:
        say, outputs = self.say, found.outputs[:, list(styles)]
        if feature.kind != "category":
            x, scale = np.asarray(found.values, np.float64).clip(-1e150, 1e150), bool(self.case.labels)
            heights = axis_for(outputs, "", say, "share" if scale else "number", upright=True)
            plot = Plot(axis_for(x, "", say, feature.scale), heights)
            for y, style in zip(outputs.T, styles.values(), strict=True):
                plot.line(x, y, style)
                if len(x) <= _MOST_LEVELS:
                    plot.dots(x, y, style)
            return plot
        rows = list(zip(names_of(found.values), outputs.tolist(), strict=True))[:_MOST_LEVELS]
        if len(styles) > 1:
            return Stacks(
                [
                    (name, [*zip(styles.values(), shares, strict=True), ("rest", 1 - sum(shares))])
                    for name, shares in rows
                ]
            )
        shown, (style,) = percent if self.case.labels else number, styles.values()
        return Bars([Bar(name, value, shown(value), style=style) for name, (value,) in rows])

    def examples(self) -> Figure | None:
        """The rows with the highest, the middle and the lowest prediction; of many classes, by their confidence."""
        case, say, positive = self.case, self.say, self.case.rule.positive
        outputs, probed = self._probe_outputs, some_rows(len(self.sample.X), _DEPENDENCE_ROWS)
        codes = outputs.argmax(axis=1) if positive is None else np.full(len(outputs), positive)
        order = np.argsort(-outputs[np.arange(len(outputs)), codes], kind="stable")
        chosen = np.array(list(dict.fromkeys(order[[0, len(order) // 2, -1]].tolist())))
        found = attribute(self.predictor, self.columns, self.sample.X[probed[chosen]], self._some(_BACKGROUND_ROWS).X)
        panels = []
        for at, contributions in zip(chosen, found.contributions, strict=True):
            row, code = int(probed[at]), int(codes[at])
            name, value = case.row_name(int(self.sample.places[row]), say), float(outputs[at, code])
            if case.labels:
                title = say("example-class", row=name, label=case.labels[code], probability=percent(value))
            else:
                title = say("example-number", row=name, value=number(value))
            pushes, start = contributions[:, code], float(found.baseline[code])
            note = say("example-note", start=number(start), end=number(start + float(pushes.sum())))
            panels.append(Panel(title, self._pushes(row, pushes), note))
        note = say("examples-note", scale=say.term("scale", found.scale))
        return Figure(say("examples-title"), say("examples-guide"), Gallery(panels), note=note, wide=True)

    def _pushes(self, row: int, pushes: np.ndarray) -> Bars:
        order, say = np.argsort(-np.abs(pushes), kind="stable"), self.say
        parts = [
            (f"{self._features[at].name} = {self._features[at].cell(row, say)}", float(pushes[at]))
            for at in order[:_MOST_REASONS]
        ]
        if len(rest := order[_MOST_REASONS:]):
            parts.append((say("other-columns", n=len(rest)), float(pushes[rest].sum())))
        return Bars([Bar(label, push, signed(push), style="c1" if push > 0 else "c0") for label, push in parts])
