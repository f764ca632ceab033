"""The figure, colours and legend that all charts share. Nothing here touches pyplot or rcParams."""

import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fivefold.core.errors import InputError
from fivefold.report.fonts import keep_as_text

# Okabe and Ito's colours, which colour-blind readers can tell apart, less the yellow that white paper swallows.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GUIDE, CROWD = "#666666", "#BBBBBB"
MOST_NAMED = 10  # curves; the rest are a grey crowd

_STYLES = [{"color": colour, "linestyle": dashes} for dashes in ("-", "--", "-.") for colour in COLOURS]
_UNNAMED = re.compile(r"_child\d+|_nolegend_|")  # matplotlib's own labels; other names may begin with _
_WIDTH, _HEIGHT, _LEGEND_ROW = 6.4, 4.6, 0.19  # inches


class Chart(Figure):
    """A figure that Jupyter shows without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()

    def draw(self, renderer: Any) -> None:
        with _no_glyph_warnings():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _no_glyph_warnings():
            super().savefig(*arguments, **options)


@contextmanager
def _no_glyph_warnings() -> Iterator[None]:
    """`keep_as_text` has warned once; matplotlib would for each character."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        yield


def axes_for(ax: Axes | None) -> Axes:
    if ax is None:
        ax = Chart((_WIDTH, _HEIGHT), layout="constrained").add_subplot()
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#EEEEEE")
        ax.set_axisbelow(True)
    elif not isinstance(ax, Axes):
        raise InputError(f"ax must be one matplotlib Axes, such as figure.axes[0], not a {type(ax).__name__}")
    return ax


def grid_of_panels(count: int, across: int, width: float, height: float) -> list[Axes]:
    """In one new chart; each is so many inches wide and high."""
    down = math.ceil(count / across)
    figure = Chart((across * width, down * height), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def next_style(ax: Axes) -> dict[str, Any]:
    """The first colour and dashes that no line has yet, so that calls can share an axes."""
    used = [{"color": line.get_color(), "linestyle": line.get_linestyle()} for line in ax.lines]
    return next((style for style in _STYLES if style not in used), _STYLES[len(used) % len(_STYLES)])


def guide(ax: Axes, x: Any, y: Any, label: str, **style: Any) -> None:
    """A line to judge the curves by, drawn once however many calls share the axes."""
    if all(line.get_label() != label for line in ax.lines):
        ax.plot(x, y, label=label, **{"color": GUIDE, "linestyle": ":", "linewidth": 1.2, "zorder": 1.9, **style})


def note(ax: Axes, label: str) -> None:
    """A row of the legend with nothing drawn for it."""
    ax.plot([], [], linestyle="none", color=GUIDE, label=label)


def finish(ax: Axes, title: str, x_label: str, y_label: str, inside: Any = "best") -> Figure:
    """The legend goes below a chart of our own, where it hides nothing, and at `inside` in a panel of the user's."""
    figure = figure_of(ax)
    ax.set_title(title, fontsize=11)
    ax.set(xlabel=x_label, ylabel=y_label)
    named = [line for line in ax.lines if not _UNNAMED.fullmatch(str(line.get_label()))]
    named.sort(key=lambda line: (line.get_color() == GUIDE, line.get_color() == CROWD))
    labels = [str(line.get_label()) for line in named]
    if isinstance(figure, Chart):
        rows_before = sum(len(legend.texts) for legend in figure.legends)
        figure.legends.clear()
        legend = figure.legend(named, labels, loc="outside lower center", fontsize=9, frameon=False)
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW * (len(named) - rows_before))
    else:
        legend = ax.legend(named, labels, loc=inside, fontsize=8)
    keep_as_text([ax.title, ax.xaxis.label, ax.yaxis.label, *legend.texts])
    if isinstance(figure, Chart):
        with _no_glyph_warnings():
            figure.set_figwidth(max(figure.get_figwidth(), 1.06 * legend.get_window_extent().width / figure.dpi))
    return figure


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure
