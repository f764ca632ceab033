"""A sample's columns in the user's own terms, cut into bands, and the mean of anything within each band."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.cells import as_text
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.engines.ngrams import Texts
from fivefold.metrics._figure import Figure, UndefinedError, mean_of, share_of
from fivefold.metrics._inputs import Floats
from fivefold.metrics._intervals import interval
from fivefold.metrics._labels import Codes, Flags
from fivefold.model.evaluation import Truth
from fivefold.report.page.language import Language, in_words, name_of, names_of
from fivefold.report.page.plots import Scale
from fivefold.report.wording import kind_of_dates, short_names, value_text

_LARGEST = 1e150  # so that squares are finite
_LONGEST_TEXT = 100  # characters of a cell that are shown
_FEWEST_IN_A_BAND = 50


def bounded(values: Floats) -> Floats:
    return values.clip(-_LARGEST, _LARGEST)


@dataclass(eq=False)
class Feature:
    column: str
    name: str  # to show
    kind: str  # number, category, date, seconds or text
    source: Floats  # numbers, codes, seconds or lengths of text; NaN where missing
    levels: list[Any]
    texts: Texts | None = None  # as the model reads them, without case
    written: NDArray[np.object_] | None = None
    is_target: bool = False

    @cached_property
    def values(self) -> Floats:
        return bounded(self.source)

    @cached_property
    def present(self) -> Floats:
        return self.values[~np.isnan(self.values)]

    @property
    def scale(self) -> Scale:
        return "date" if self.kind == "date" else "number"

    def title(self, say: Language) -> str:
        return say(f"title-of-{self.kind}", name=self.name) if self.kind in ("text", "seconds") else self.name

    def level(self, value: Any, say: Language) -> str:
        return name_of(value if self.is_target else in_words(value, say))

    def show(self, value: float, say: Language) -> str:
        if math.isnan(value := float(value)):
            return say("missing")
        if self.kind == "category":
            return self.level(self.levels[int(value)], say)
        if self.kind == "date":
            return value_text("date", value).removesuffix(":00")
        if not value or not 1e-4 <= abs(value) < 1e15:
            return f"{value:.4g}"
        # Four digits, and more where the values lie close together far from 0, as latitudes do.
        decimals = max(0, 3 - math.floor(math.log10(min(abs(value), self._spread))))
        text = f"{value:{',' if abs(value) >= 1e4 else ''}.{min(decimals, 12)}f}"
        return text.rstrip("0").rstrip(".") if "." in text else text

    def cell(self, row: int, say: Language) -> str:
        if self.written is None or math.isnan(self.values[row]):
            return self.show(self.source[row], say)
        text = " ".join(as_text(self.written[row]).split())
        return short_names([text[:_LONGEST_TEXT] + "…" * (len(text) > _LONGEST_TEXT)], 2 * _LONGEST_TEXT + 1)[0]

    def text(self, row: int, most: int) -> str:
        """Its first characters."""
        assert self.texts is not None
        points = self.texts.characters[self.texts.starts[row] : self.texts.stops[row]][:most]
        return points.tobytes().decode("utf-32-le", "surrogatepass")

    def bands(self, most: int) -> Codes:
        """Rising ranges of about as many rows each, or the commonest categories and then the rest. Missing is last."""
        missing, present = np.isnan(self.values), self.present
        if not len(present):
            return np.zeros(len(missing), np.intp)
        if self.kind == "category":
            ranks = np.argsort(np.argsort(-np.bincount(present.astype(np.intp)), kind="stable"))
            codes = np.minimum(ranks, most - 1)[np.where(missing, 0, self.values).astype(np.intp)]
        else:
            ordered = np.sort(present)
            cuts = ordered[np.append(ordered[1:] != ordered[:-1], True)]
            if len(cuts) > most:
                cuts = _cuts(ordered, most)
            codes = np.searchsorted(cuts, self.values)
        codes[missing] = codes.max() + 1
        return (np.cumsum(np.bincount(codes) > 0) - 1)[codes]

    def is_one_value(self, rows: Flags) -> bool:
        """False for rows where it is missing."""
        return bool(np.ptp(self.values[rows]) == 0)

    def band_label(self, rows: Flags, say: Language) -> str:
        values = self.values[rows]
        low, high = values.min(), values.max()
        if math.isnan(low) or low == high:
            return self.show(low, say)
        if self.kind == "category":
            return say("other-values", n=len(np.unique(values)))
        return say.span(self.show(low, say), self.show(high, say))

    @cached_property
    def _spread(self) -> float:
        return (float(np.ptp(self.present)) if len(self.present) else 0.0) or math.inf


def _cuts(ordered: Floats, most: int) -> Floats:
    """The upper ends of all bands but the last. A very common value stands alone; the rest share the other bands."""

    def quantiles(values: Floats, n_bands: int) -> Floats:
        return values[np.arange(1, n_bands) * len(values) // max(n_bands, 1)]

    cuts, repeats = np.unique(quantiles(ordered, most), return_counts=True)
    common = cuts[repeats > 1]
    if not len(common):
        return cuts
    rest = ordered[~np.isin(ordered, common)]
    n_bands = min(most - 2 * len(common), max(len(cuts) - len(common) + 1, len(rest) // _FEWEST_IN_A_BAND))
    return np.unique([*common, *np.nextafter(common, -np.inf), *quantiles(rest, n_bands)])


def features_of(columns: InputColumns, X: Inputs) -> list[Feature]:
    """In the order of `columns.names`."""
    schema, names = columns.schema, dict(zip(columns.names, names_of(columns.names), strict=True))
    found = {}
    for at, column in enumerate(schema.names):
        kind: str = schema.kinds[at]
        if kind == "date" and kind_of_dates(X.X[:, at]) != "date":
            kind = "seconds"
        found[column] = Feature(column, names[column], kind, X.X[:, at], schema.levels(at))
    for column, texts, written in zip(columns.text_names, X.texts, X.written, strict=True):
        lengths = np.where(texts.lengths > 0, texts.lengths, np.nan)
        found[column] = Feature(column, names[column], "text", lengths, [], texts, written)
    return [found[column] for column in columns.names]


def target_feature(name: str, y: NDArray[Any], classes: list[Any] | None) -> Feature:
    if classes is None:
        return Feature(name, name_of(name), "number", y, [], is_target=True)
    return Feature(name, name_of(name), "category", np.where(y < 0, np.nan, y), classes, is_target=True)


class Mean(NamedTuple):
    rows: Flags
    value: float
    ends: tuple[float, float] | None  # 95%


def mean_within(rows: Flags, values: NDArray[Any], truth: Truth) -> Mean:
    """`values` are flags, or numbers of any sign."""
    part, own = truth.of_rows(rows), values[rows]
    figure = share_of(own, part.weights) if own.dtype == bool else mean_of(own, part.weights)
    if own.dtype != bool and own.min() < 0:
        figure = Figure(figure.base, figure.influence)
    try:
        return Mean(rows, figure.value, interval(figure, groups=part.groups))
    except UndefinedError:
        return Mean(rows, figure.value, None)


def means_by(codes: Codes, values: NDArray[Any], truth: Truth) -> list[Mean]:
    return [mean_within(codes == code, values, truth) for code in np.flatnonzero(np.bincount(codes))]


def ends_of(means: list[Mean]) -> Floats:
    """The low ends and the high ends; the mean itself where there is no interval."""
    return np.transpose([mean.ends or (mean.value, mean.value) for mean in means])


def strength(feature: Feature, target: Feature, weights: Floats) -> float:
    """The share of the target's variation that lies between the feature's bands, less what chance gives.

    For numbers it is Kelley's epsilon squared (1935); for classes the same of their indicators, which makes it Goodman
    and Kruskal's tau (1954).
    """
    codes = feature.bands(int(np.clip(len(weights) // 10, 2, 30 if feature.kind == "category" else 10)))
    shares, n_bands = weights / weights.sum(), codes.max() + 1
    masses = np.bincount(codes, shares)
    if target.kind == "category":
        y, width = target.values.astype(np.intp), len(target.levels)
        joint = np.bincount(codes * width + y, shares, n_bands * width).reshape(n_bands, width)
        chance = (joint.sum(axis=0) ** 2).sum()
        between, total = (joint**2 / masses[:, None]).sum() - chance, 1 - chance
    else:
        centred = target.values - shares @ target.values
        centred = centred / (np.abs(centred).max() or 1)
        between, total = (np.bincount(codes, shares * centred) ** 2 / masses).sum(), shares @ centred**2
    if total < 1e-12 or len(codes) <= n_bands:
        return 0.0
    return float(np.clip(1 - (1 - between / total) * (len(codes) - 1) / (len(codes) - n_bands), 0, 1))
