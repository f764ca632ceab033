"""Boxes of text joined by lines. Text is measured first, so that a layout can leave room for it.

Lengths are in points, and y runs down. If the axes ends up larger or smaller than the drawing, the text follows.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, Rectangle
from matplotlib.text import Text

from fivefold.metrics._inputs import Floats
from fivefold.report.canvas import GUIDE, axes_for, figure_of
from fivefold.report.fonts import keep_as_text
from fivefold.report.keys import finish_with

WIDEST_UPRIGHT = 800  # beyond this, a diagram may run from left to right instead

_HEAD, _DETAIL, _LEADING = 9.5, 8.0, 1.35  # sizes of type, and a line's height over its size
_PAD, _BAR, _MARGIN = 4.0, 5.0, 4.0
_SLACK = 1.06  # hinting, or a browser's own font, may widen a line
_MEASURING_DPI = 288
_LEAST_WIDTH, _ROOM_FOR_TITLE = 5.0, 0.8  # inches


class Box(NamedTuple):
    head: str  # may be empty
    details: Sequence[str] = ()
    fill: Any = "white"
    border: str = "solid"  # or "dashed", or "none" for the label of a line
    bar: Sequence[tuple[float, str]] = ()  # shares, with their colours


class Diagram:
    """`sizes` has each box's width and height. `place` then draws them around their centres."""

    def __init__(self, boxes: Sequence[Box], ax: Axes | None) -> None:
        self.ax, self._is_own, self._boxes = axes_for(ax), ax is None, boxes
        self._lines = [self._write(box) for box in boxes]
        self._texts = [text for lines in self._lines for text in lines]
        with warnings.catch_warnings(action="ignore"):  # `finish` tells of a missing font
            keep_as_text(self._texts)
            renderer = RendererAgg(1, 1, _MEASURING_DPI)
            self.sizes = np.array([_size(*pair, renderer) for pair in zip(boxes, self._lines, strict=True)])

    def _write(self, box: Box) -> list[Text]:
        lines = [(box.head, _HEAD, "black")] * bool(box.head) + [(line, _DETAIL, "#333333") for line in box.details]
        style: dict[str, Any] = {"ha": "center", "va": "baseline", "in_layout": False, "clip_on": True, "zorder": 4}
        return [self.ax.text(0, 0, line, fontsize=size, color=colour, **style) for line, size, colour in lines]

    def place(self, centres: Floats) -> None:
        for box, lines, (x, y), (width, height) in zip(self._boxes, self._lines, centres, self.sizes, strict=True):
            if not lines:
                continue
            left, top = x - width / 2, y - height / 2
            self.outline((left, top), width, height, box.fill, box.border)
            top += _padding(box)
            for text in lines:
                text.set_position((x, top + float(text.get_fontsize())))
                top += _LEADING * float(text.get_fontsize())
            left, width = left + _PAD, width - 2 * _PAD
            for share, colour in box.bar:
                self.add(Rectangle((left, top + 1), share * width, _BAR - 1, facecolor=colour, lw=0, zorder=3.5))
                left += share * width

    def outline(self, corner: Any, width: float, height: float, fill: Any, border: str, zorder: float = 3) -> None:
        style: dict[str, Any] = {"linewidth": 0} if border == "none" else {"linewidth": 0.8, "linestyle": border}
        shape = "round,pad=0,rounding_size=3"
        self.add(FancyBboxPatch(corner, width, height, shape, facecolor=fill, edgecolor=GUIDE, zorder=zorder, **style))

    def add(self, artist: Artist) -> None:
        artist.set_in_layout(False)
        self.ax.add_artist(artist)

    def finish(self, title: str, points: Floats) -> Figure:
        """`points` are the corners of all that was drawn."""
        ax, low, high = self.ax, points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
        ax.update_datalim([low, high])
        ax.margins(0)
        ax.yaxis.set_inverted(True)
        ax.autoscale()
        ax.set_aspect("equal", "datalim")  # changing the box instead would fool the layout into cutting off the title
        ax.set_axis_off()
        self.add(_Zoom(self._texts))
        if self._is_own:
            width, height = (high - low) / 72
            figure_of(ax).set_size_inches(max(width + 0.1, _LEAST_WIDTH), height + _ROOM_FOR_TITLE)
        return finish_with(self._texts, ax, title)


def corners(centres: Floats, sizes: Floats) -> Floats:
    return np.concatenate([centres - sizes / 2, centres + sizes / 2])


def _padding(box: Box) -> float:
    return 0.0 if box.border == "none" else _PAD - 1


def _size(box: Box, lines: list[Text], renderer: RendererAgg) -> tuple[float, float]:
    widths = [renderer.get_text_width_height_descent(t.get_text(), t.get_fontproperties(), False)[0] for t in lines]
    height = _LEADING * sum(float(text.get_fontsize()) for text in lines) + (_BAR + 1) * bool(box.bar)
    return _SLACK * max(widths, default=0) * 72 / _MEASURING_DPI + 2 * _padding(box) + 4, height + 2 * _padding(box)


class _Zoom(Artist):
    """Drawn first, when the size of the axes is at last known, to scale the text as the boxes are."""

    zorder = -1

    def __init__(self, texts: Sequence[Text]) -> None:
        super().__init__()
        self._sizes = [(text, float(text.get_fontsize())) for text in texts]

    def draw(self, renderer: Any) -> None:
        assert isinstance(self.axes, Axes)
        self.axes.autoscale_view()  # each pass of the layout has widened the limits; unless a user has set them
        self.axes.apply_aspect()
        zoom = self.axes.bbox.width / abs(self.axes.viewLim.width) / renderer.points_to_pixels(1.0)
        for text, size in self._sizes:
            text.set_fontsize(max(size * zoom, 1))
