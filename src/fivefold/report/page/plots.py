"""Lines, dots and bars between two axes, as SVG paths in a square of 1000 that the page stretches."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fivefold.base.cells import display_width
from fivefold.metrics._inputs import Floats
from fivefold.report.page.language import Language

Scale = Literal["number", "share", "date"]

_SIDE = 1000
_ROOM = 30  # letters that fit under the narrowest plot
_DOTS_A_LAYER = 60  # dots of one path do not darken each other
_CALENDAR: tuple[tuple[Any, tuple[int, ...]], ...] = (
    ("s", (1, 5, 15, 30)),
    ("m", (1, 5, 15, 30)),
    ("h", (1, 3, 6, 12)),
    ("D", (1, 2, 7, 14)),
    ("M", (1, 2, 3, 6)),
    ("Y", tuple(digit * 10**power for power in range(12) for digit in (1, 2, 5))),
)


class Axis(NamedTuple):
    low: float
    high: float
    title: str
    ticks: list[tuple[float, str]]  # in per cent of its length

    def place(self, values: Any) -> Floats:
        return _SIDE * (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)

    @property
    def width(self) -> int:
        return max((display_width(label) for _, label in self.ticks), default=0)


def axis_for(values: Any, title: str, say: Language, scale: Scale = "number", *, upright: bool = False) -> Axis:
    """It spans the values with a margin, and has as many round ticks as there is room for."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    margin = 0.03 * (high - low) if high - low > max(1e-12 * abs(high), 1e-200) else 0.05 * abs(high) or 0.5
    low, high = low - margin, high + margin
    ticks: list[tuple[float, str]] = []
    for most in (6, 5, 4, 3, 2):
        fewer = _dates(low, high, most) if scale == "date" else _numbers(low, high, most, scale, say)
        ticks = [ticks[0], ticks[-1]] if len(fewer) < 2 <= len(ticks) else fewer  # one tick would give no scale
        if upright or len(ticks) * (1 + max((display_width(label) for _, label in ticks), default=0)) <= _ROOM:
            break
    return Axis(low, high, title, [(round(100 * (at - low) / (high - low), 2), label) for at, label in ticks])


def whole_axis(values: Any, title: str, say: Language) -> Axis:
    """For counts, which have no ticks between them."""
    axis = axis_for(values, title, say)
    step = round_step(max(1, (axis.high - axis.low) / 12))
    ticks = np.arange(math.ceil(axis.low / step), math.floor(axis.high / step) + 1) * step
    return axis._replace(ticks=[(round(float(axis.place(at)) / 10, 2), say.short(at, step)) for at in ticks.tolist()])


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10... in any decade that is no less."""
    decade = 10.0 ** math.floor(math.log10(least))
    return next(digit * decade for digit in (1, 2, 5, 10) if digit * decade >= least * (1 - 1e-9))


def _numbers(low: float, high: float, most: int, scale: Scale, say: Language) -> list[tuple[float, str]]:
    step = round_step((high - low) / most)
    ticks = [step * times for times in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if scale == "share":
        return [(at, f"{say.short(100 * at, 100 * step)}%") for at in ticks if 0 <= at <= 1 + 1e-9]
    return [(at, say.short(at, step)) for at in ticks]


def _dates(low: float, high: float, most: int) -> list[tuple[float, str]]:
    ends = np.array([low, high]).astype("datetime64[s]")
    for unit, steps in _CALENDAR:
        first, last = ends.astype(f"datetime64[{unit}]").astype(np.int64).tolist()
        if step := next((step for step in steps if last - first <= most * step), None):
            break
    assert step
    ticks = np.arange(first - first % step + step, last + 1, step).astype(f"datetime64[{unit}]")
    labels = np.datetime_as_string(ticks, "m" if unit == "h" else unit).tolist()
    labels = [label[5:].replace("T", " ") if unit in "hms" else label for label in labels]
    return list(zip(ticks.astype("datetime64[s]").astype(np.float64).tolist(), labels, strict=True))


@dataclass
class Plot:
    kind: ClassVar[str] = "plot"
    x: Axis
    y: Axis
    paths: list[tuple[str, str]] = field(default_factory=list)  # the styles and the outline of each

    def line(self, x: Any, y: Any, style: str = "c0") -> "Plot":
        points = self._points(x, y)
        kept = [point for point, before in zip(points, [None, *points], strict=False) if point != before]
        self.paths.append((f"line {style}", "M" + "L".join(kept)))
        return self

    def dots(self, x: Any, y: Any, style: str = "c0") -> "Plot":
        self.paths.append((f"dots {style}", "".join(f"M{point}h.01" for point in self._points(x, y))))
        return self

    def cloud(self, x: Floats, y: Floats, styles: Any) -> "Plot":
        """Translucent dots. The colours take turns, so that none buries another; grey lies under them all."""
        styles = np.broadcast_to(styles, x.shape)
        if 0 < (grey := styles == "rest").sum() < len(x):
            return self.cloud(x[grey], y[grey], "rest").cloud(x[~grey], y[~grey], styles[~grey])
        n_layers = math.ceil(len(x) / _DOTS_A_LAYER / len(np.unique(styles)))
        for layer in range(n_layers):
            for style in np.unique(styles[layer::n_layers]).tolist():
                rows = layer + n_layers * np.flatnonzero(styles[layer::n_layers] == style)
                self.dots(x[rows], y[rows], f"faint {style}")
        return self

    def whiskers(self, x: Any, low: Any, high: Any, style: str = "c0") -> "Plot":
        pairs = zip(self._points(x, low), self._points(x, high), strict=True)
        self.paths.append((f"whisker {style}", "".join(f"M{start}L{end}" for start, end in pairs)))
        return self

    def bars(self, edges: Floats, heights: Floats, style: str = "c0") -> "Plot":
        """One that is not empty is never too low to see."""
        across, floor = self.x.place(edges).round(), _SIDE - self.y.place(0)
        tops = np.minimum(_SIDE - self.y.place(heights), floor - 12)
        shapes = (
            f"M{across[at]:.0f} {floor:.0f}V{tops[at]:.0f}H{across[at + 1]:.0f}V{floor:.0f}z"
            for at in np.flatnonzero(heights)
        )
        self.paths.append((f"area {style}", "".join(shapes)))
        return self

    def _points(self, x: Any, y: Any) -> list[str]:
        across, down = self.x.place(x).round().astype(int), (_SIDE - self.y.place(y)).round().astype(int)
        return [f"{a} {b}" for a, b in zip(across.tolist(), down.tolist(), strict=True)]


def unit_square(x_title: str, y_title: str, say: Language) -> Plot:
    return Plot(axis_for([0, 1], x_title, say, "share"), axis_for([0, 1], y_title, say, "share", upright=True))


def core_of(values: Floats) -> tuple[float, float]:
    """The range to draw: all of it, less any tail that would squeeze the other 99% into under half the room."""
    least, low, high, most = np.nanquantile(values, [0, 0.005, 0.995, 1]).tolist()
    width = high - low or math.inf
    return low if low - least > width else least, high if most - high > width else most


def histogram(values: Floats, title: str, say: Language, scale: Scale = "number") -> Plot:
    """The end bars take in any far tail. Whole numbers get bars of whole widths, or some would hold more by chance."""
    low, high = core_of(values)
    n_bins = int(np.clip(2 * len(values) ** (1 / 3), 6, 30))
    if scale == "number" and max(-low, high) < 2**50 and (values % 1 == 0).all():
        low, high = math.floor(low), math.ceil(high)
        width = 1 if high - low < 24 else math.ceil((high - low + 1) / n_bins)
        edges = np.arange(low - 0.5, high + width, width)
    else:
        margin = 0 if high - low > 1e-12 * abs(high) else 0.05 * abs(high) or 0.5
        edges = np.linspace(low - margin, high + margin, n_bins + 1)
    shares = np.bincount(np.searchsorted(edges[1:-1], values, "right"), minlength=len(edges) - 1) / len(values)
    x = axis_for(edges, title, say, scale)
    if len(edges) <= 7 and scale == "number" and (np.diff(edges) == 1).all() and (values % 1 == 0).all():
        ticks = [(round(float(x.place(at)) / 10, 2), say.short(at, 1)) for at in (edges[1:] - 0.5).tolist()]
        if sum(1 + display_width(label) for _, label in ticks) <= _ROOM:  # so each of a few bars is named
            x = x._replace(ticks=ticks)
    return Plot(x, axis_for([0, shares.max()], "", say, "share", upright=True)).bars(edges, shares)
