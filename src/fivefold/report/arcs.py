"""A sentence's dependency tree, as arcs over its words."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fivefold.base.cells import display_width
from fivefold.core.errors import InputError
from fivefold.learners.structured.sentence import Sentence, fault_of_tree
from fivefold.report.canvas import COLOURS, GUIDE, Chart, axes_for, figure_of
from fivefold.report.fonts import keep_as_text

_MOST_WORDS = 100
_INCHES_A_LETTER, _INCHES_A_LEVEL = 0.085, 0.3


def dependency_tree(sentence: Sentence, *, ax: Axes | None = None) -> Figure:
    """An arrow goes from each head to its word, with its label. The tags stand under the words."""
    if not isinstance(sentence, Sentence) or not sentence.heads:
        raise InputError("dependency_tree takes one parsed Sentence, as a parser's predict or read_conllu gives")
    if fault := fault_of_tree(heads := sentence.heads) or (
        len(heads) > _MOST_WORDS and f"it has over {_MOST_WORDS} words"
    ):
        raise InputError(f"the sentence cannot be drawn: {fault}")
    tags, labels = (own or [""] * len(heads) for own in (sentence.tags, sentence.labels))
    widths = np.array(
        [
            max(display_width(token), display_width(tag), 5) + 2.0
            for token, tag in zip(sentence.tokens, tags, strict=True)
        ]
    )
    for word, (head, label) in enumerate(zip(heads, labels, strict=True)):
        for end in (word, head - 1) if abs(head - 1 - word) == 1 and head else ():
            widths[end] = max(widths[end], 0.8 * display_width(label) + 3)
    places, levels = np.cumsum(widths) - widths / 2, _levels(heads)
    top = max(levels)
    if ax is None:
        ax = Chart(
            (_INCHES_A_LETTER * widths.sum() + 0.3, _INCHES_A_LEVEL * (top + 2.5)), layout="constrained"
        ).add_subplot()
    ax, box = axes_for(ax), {"facecolor": "white", "edgecolor": "none", "pad": 1}
    centred: dict[str, Any] = {"ha": "center", "va": "center"}
    for word, (head, level, x) in enumerate(zip(heads, levels, places, strict=True)):
        start = places[head - 1] + np.sign(word + 1 - head) * (0.5 + 1.6 / level) if head else x
        ax.plot([start, start, x, x], [0 if head else level, level, level, 0.2], color=COLOURS[0], linewidth=1)
        ax.plot(x, 0.12, "v", color=COLOURS[0], markersize=5)
        ax.text((start + x) / 2, level, labels[word], fontsize=8, bbox=box, **centred)
        ax.text(x, -0.45, sentence.tokens[word], fontsize=11, **centred)
        ax.text(x, -1.1, tags[word], fontsize=8, color=GUIDE, **centred)
    ax.set(xlim=(0, widths.sum()), ylim=(-1.5, top + 0.4))
    ax.set_axis_off()
    keep_as_text(ax.texts)
    return figure_of(ax)


def _levels(heads: list[int]) -> list[int]:
    """Each arc is above all the shorter ones that it overlaps; the root's is above all."""
    levels, heights = [0] * len(heads), np.zeros(len(heads), int)  # over each gap between words
    for word in sorted(range(len(heads)), key=lambda word: abs(heads[word] - 1 - word) if heads[word] else len(heads)):
        gaps = slice(*sorted((word, heads[word] - 1))) if heads[word] else slice(None)
        heights[gaps] = levels[word] = int(heights[gaps].max()) + 1
    return levels
