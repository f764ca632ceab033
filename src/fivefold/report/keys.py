"""The legend of a picture: a colour and a marker for each class, and one warning for all its text."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation
from numpy.typing import NDArray

from fivefold.core.errors import FivefoldWarning
from fivefold.report.canvas import COLOURS, CROWD, finish
from fivefold.report.fonts import keep_as_text
from fivefold.report.wording import short_names

# Areas cannot be dashed, and a tint of black would pass for the crowd. So after six come four colours of Paul Tol's.
_CLASS_COLOURS = (*COLOURS[:6], "#882255", "#999933", "#332288", "#44AA99")
_MARKERS = "os^DvP<X>p"


class ClassKey:
    """The ten largest classes get a colour each, in the order of the classes; the rest share grey."""

    def __init__(self, classes: Sequence[Any], sizes: Any) -> None:
        self.names = short_names((label if isinstance(label, str) else f"class {label}" for label in classes), 24)
        self.named: list[int] = sorted(np.argsort(np.negative(sizes), kind="stable")[: len(_MARKERS)].tolist())
        self.colours, self.markers = [CROWD] * len(classes), ["o"] * len(classes)
        for code, colour, marker in zip(self.named, _CLASS_COLOURS, _MARKERS, strict=False):
            self.colours[code], self.markers[code] = colour, marker

    def add_to_legend(self, ax: Axes, marker: str | None = None) -> None:
        for code in self.named:
            style = {"marker": marker or self.markers[code], "color": self.colours[code], "linestyle": "none"}
            ax.plot([], [], label=self.names[code], **style)  # type: ignore[arg-type]
        if n_left := len(self.names) - len(self.named):
            label = counted(n_left, "other class", "other classes")
            ax.plot([], [], marker=marker or "o", color=CROWD, linestyle="none", label=label)


def tint(colour: str, depth: float) -> NDArray[np.float64]:
    """From white at a depth of 0 to the colour at 1."""
    return 1 - depth * (1 - np.array(to_rgb(colour)))


def counted(count: float, one: str, several: str = "") -> str:
    amount = f"{count:,.1f}".removesuffix(".0") if count >= 0.1 else f"{count:.1g}"
    return f"{amount} {one if amount == '1' else several or one + 's'}"


def percent(share: float, decimals: int = 0) -> str:
    """Neither 0% nor 100% unless it is so."""
    least = 0.01 / 10**decimals
    if 0 < share < least or 1 - least < share < 1 - 1e-12:
        return f"<{least:.{decimals}%}" if share < least else f">{1 - least:.{decimals}%}"
    return f"{share:.{decimals}%}"


def finish_with(texts: Sequence[Text], ax: Axes, title: str, x_label: str = "", y_label: str = "") -> Figure:
    """`finish`, for a picture that has more of the user's text. In a user's panel too, the legend goes below."""
    with warnings.catch_warnings(action="ignore", category=FivefoldWarning):
        figure = finish(ax, title, x_label, y_label, "upper center")
    legend = ax.get_legend() or figure.legends[0]
    keep_as_text([*texts, ax.title, ax.xaxis.label, ax.yaxis.label, *legend.texts])
    if legend is ax.get_legend():
        with warnings.catch_warnings(action="ignore"):  # of missing glyphs, again
            axis = ax.xaxis.get_tightbbox() if ax.axison else None
        drop = (axis.y0 - ax.bbox.y0) / figure.dpi if axis else 0
        legend.set_bbox_to_anchor((0.5, 0), ax.transAxes + ScaledTranslation(0, drop, figure.dpi_scale_trans))
        legend.set_frame_on(False)
    return figure
