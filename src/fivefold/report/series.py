"""What a chart's arguments ask for: a curve for each model, or for each class."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from fivefold.core.errors import InputError
from fivefold.metrics._inputs import Floats, as_shares
from fivefold.metrics._labels import Codes, Flags, Labels, as_labels, columns_of, listed, positive_label
from fivefold.report.canvas import CROWD, MOST_NAMED
from fivefold.report.wording import captioned, short_names


class Entrant(NamedTuple):
    name: str  # to show; empty for a lone model without one
    argument: str  # to blame
    values: Any


def models_of(argument: str, values: Any, name: Any) -> list[Entrant]:
    if not isinstance(values, Mapping):
        return [Entrant("" if name is None else short_names([name])[0], argument, values)]
    if not values:
        raise InputError(f"{argument} is an empty dict; give each model under its name")
    if name is not None:
        raise InputError(f"name is for one model; the keys of {argument} name several")
    return [
        Entrant(short, f"{argument}[{key!r:.60}]", values[key])
        for short, key in zip(short_names(values), values, strict=True)
    ]


class Series(NamedTuple):
    """One curve: of one class against the rest, or of all classes together."""

    name: str
    codes: Codes  # each row's true class
    scores: Floats  # a vector for the class `code`, or a column for each class
    code: int = 0

    def by_class(self, weights: Floats) -> Iterator[tuple[Flags, Floats]]:
        """Of several classes, those without rows are left out, as the metrics do."""
        if self.scores.ndim == 1:
            yield self.codes == self.code, np.ascontiguousarray(self.scores)
            return
        for code in np.flatnonzero(np.bincount(self.codes, weights)):
            yield self.codes == code, np.ascontiguousarray(self.scores[:, code])


class Contest(NamedTuple):
    series: list[Series]
    weights: Floats
    subject: str  # for the title
    of_classes: bool

    def has_one_class(self) -> bool:
        return not np.ptp(self.series[0].codes[self.weights > 0])


def contest_of(
    y_true: Any, models: list[Entrant], read: Callable[..., Floats], pos_label: Any, labels: Any, sample_weight: Any
) -> Contest:
    """`read(argument, values, n_rows)` checks one model's scores."""
    truth = as_labels("y_true", y_true)
    weights = as_shares(sample_weight, len(truth.codes))
    scored = [(model, read(model.argument, model.values, len(weights))) for model in models]
    if pos_label is not None or all(scores.ndim == 1 or scores.shape[1] == 2 for _, scores in scored):
        series = []
        for model, scores in scored:
            positive, own = _positive_scores(truth, model.argument, scores, pos_label, labels)
            series.append(Series(model.name, truth.among([positive]), own))
        return Contest(series, weights, f"positive class: {short_names([positive])[0]}", False)
    for model, scores in scored:
        classes, codes = columns_of(truth, labels, model.argument, scores.shape[1] if scores.ndim == 2 else 2)
    if len(models) > 1:
        series = [Series(model.name, codes, scores) for model, scores in scored]
        return Contest(series, weights, f"mean of {np.count_nonzero(np.bincount(codes, weights)):,} classes", False)
    names = short_names(label if isinstance(label, str) else f"class {label}" for label in classes)
    names = [captioned(model.name, name) for name in names]
    series = [Series(name, codes, scores[:, code], code) for code, name in enumerate(names)]
    return Contest(series, weights, "each class against the rest", True)


def _positive_scores(truth: Labels, argument: str, scores: Floats, pos_label: Any, labels: Any) -> tuple[Any, Floats]:
    if scores.ndim == 1 and labels is None:
        if pos_label is None and len(truth.classes) == 1 and truth.classes[0] not in (-1, 0):
            return truth.classes[0], scores
        if len(truth.classes) > 2:
            columns_of(truth, labels, argument, 2)  # raises, with the advice that fits
        return positive_label(truth.classes, pos_label), scores
    classes = columns_of(truth, labels, argument, 2 if scores.ndim == 1 else scores.shape[1])[0]
    positive = classes[1] if pos_label is None else pos_label
    if positive not in classes:
        raise InputError(f"pos_label {pos_label!r} is not one of the labels, {listed(classes)}")
    return positive, scores if scores.ndim == 1 else scores[:, classes.index(positive)]


def to_name(values: Sequence[float], highest: bool) -> set[int]:
    """Which curves get a colour and a row of the legend."""
    return set(np.argsort(np.multiply(values, -1 if highest else 1), kind="stable")[:MOST_NAMED].tolist())


def draw_crowd(ax: Axes, curves: Sequence[tuple[Floats, Floats]], label: str, **style: Any) -> None:
    """All in one grey line, broken by NaN."""
    if curves:
        x, y = (np.concatenate([np.append(curve[axis], np.nan) for curve in curves]) for axis in (0, 1))
        ax.plot(x, y, color=CROWD, linewidth=0.6, zorder=1.8, label=label, rasterized=len(x) > 20_000, **style)
