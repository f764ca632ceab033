"""A drawn tree: which nodes to show, what their boxes say, and where they go."""

import heapq
import math
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from fivefold.base.parameters import whole
from fivefold.metrics._inputs import Floats
from fivefold.report.canvas import COLOURS, CROWD, GUIDE, guide, note
from fivefold.report.diagram import WIDEST_UPRIGHT, Box, Diagram, corners
from fivefold.report.keys import ClassKey, counted, percent, tint
from fivefold.report.subjects import subject_of
from fivefold.report.tree_outline import Outline, outline_of, rounded
from fivefold.report.wording import short_names

_MOST_DEPTH, _MOST_LEAVES = 30, 200
_MOST_TARGETS = 3
_APART, _STEM = 8.0, 8.0  # points between neighbours, and along each stretch of a branch


def tree(
    estimator: Any,
    *,
    index: int = 0,
    feature_names: Any = None,
    max_depth: int = 5,
    max_leaves: int = 20,
    ax: Axes | None = None,
) -> Figure:
    """A fitted CART, ID3 or C4.5 tree; or the tree at `index` in a forest or in boosting.

    The nodes with most rows are opened first, as far as `max_depth` and `max_leaves` allow. Those left shut are dashed.
    """
    whole(1, _MOST_DEPTH).check("max_depth", max_depth)
    whole(2, _MOST_LEAVES).check("max_leaves", max_leaves)
    subject = subject_of(estimator)
    outline, title = outline_of(subject, index)
    names = subject.column_names(feature_names, subject.learner.n_features_in_)
    n_leaves, depth = outline.leaves_and_depth([0])
    spots = _spots(outline, max_depth, max_leaves, max_leaves if n_leaves <= max_leaves else max(2, max_leaves // 2))
    writer = _Writer(outline, spots, names, getattr(subject.learner, "criterion", None) == "absolute_error")
    diagram = Diagram([*map(writer.box, spots), *(Box("", spot.condition, border="none") for spot in spots)], ax)
    centres, branches = _lay_out(spots, diagram.sizes)
    if np.ptp(corners(centres, diagram.sizes)[:, 0]) > WIDEST_UPRIGHT:
        turned, turned_branches = _lay_out(spots, diagram.sizes[:, ::-1])
        if np.ptp(turned[:, 1]) < np.ptp(centres[:, 0]):
            centres, branches = turned[:, ::-1], turned_branches[..., ::-1]
    diagram.place(centres)
    diagram.add(LineCollection(list(branches), colors=GUIDE, linewidths=0.8))

    if outline.holds == "shares":
        writer.key.add_to_legend(diagram.ax, "s")
    if n_cut := n_leaves - sum(_is_leaf(outline, spot) for spot in spots):
        cut = f"cut short: {n_cut:,} of {n_leaves:,} leaves are not drawn; raise max_depth or max_leaves"
        guide(diagram.ax, [], [], cut, linestyle="--")
    remarks = outline.remarks + ["columns are as the pipeline's earlier steps leave them"] * (
        subject.before is not None
    )
    for remark in dict.fromkeys(remarks):
        note(diagram.ax, remark)
    return diagram.finish(
        f"{title}\n{counted(n_leaves, 'leaf', 'leaves')}, depth {depth}", corners(centres, diagram.sizes)
    )


@dataclass
class _Spot:
    """A box of the drawing, for one node or for the lesser branches of a split."""

    nodes: list[int]
    depth: int
    condition: list[str]
    below: list[int] = field(default_factory=list)


def _is_leaf(outline: Outline, spot: _Spot) -> bool:
    return len(spot.nodes) == 1 and not outline.n_children[spot.nodes[0]]


def _spots(outline: Outline, max_depth: int, max_leaves: int, most_branches: int) -> list[_Spot]:
    spots, waiting, n_ends = [_Spot([0], 0, [])], [(0.0, 0)], 1
    while waiting:
        spot = spots[heapq.heappop(waiting)[1]]
        children, lesser = list(outline.children(spot.nodes[0])), []
        n_more = min(len(children), most_branches) - 1
        if not children or spot.depth == max_depth or n_ends + n_more > max_leaves:
            continue
        if len(children) > most_branches:
            children.sort(key=lambda child: -outline.rows[child])
            children, lesser = sorted(children[:n_more]), children[n_more:]
        n_ends += n_more
        for child, condition in zip(children, outline.conditions(spot.nodes[0], children), strict=True):
            heapq.heappush(waiting, (-float(outline.rows[child]), len(spots)))
            spot.below.append(len(spots))
            spots.append(_Spot([child], spot.depth + 1, condition))
        if lesser:
            spot.below.append(len(spots))
            spots.append(_Spot(lesser, spot.depth + 1, []))
    return spots


class _Writer:
    """The boxes of one drawing share their colours, digits and short names."""

    def __init__(self, outline: Outline, spots: list[_Spot], names: list[Any], has_medians: bool) -> None:
        self._outline, self._average = outline, "median" if has_medians else "mean"
        self.key = ClassKey(outline.classes, outline.value(0) if outline.holds == "shares" else [])
        asked = sorted({int(outline.column[spot.nodes[0]]) for spot in spots if spot.below})
        self._names = dict(zip(asked, short_names(names[column] for column in asked), strict=True))
        values = np.array([outline.value(spot.nodes[0]) for spot in spots])
        self._low, self._high = float(values[:, 0].min()), float(values[:, 0].max())
        self._largest, spread = float(np.abs(values).max()), self._high - self._low
        self._digits = 3 + int(min(12, math.log10(max(1, abs(self._high) / spread)))) if spread else 6

    def box(self, spot: _Spot) -> Box:
        outline, node = self._outline, spot.nodes[0]
        rows, is_leaf = counted(outline.rows[spot.nodes].sum(), "row"), _is_leaf(outline, spot)
        if len(spot.nodes) > 1:
            return Box(f"{len(spot.nodes):,} more branches", [rows], border="dashed")
        value, label = outline.value(node), outline.label(node)
        bar = self._bar(value) if outline.holds == "shares" else ()
        if spot.below:
            summary = f"{self._average} {self._numbers(value)}" if outline.holds == "values" else outline.impurity(node)
            return Box(self._names[int(outline.column[node])], [rows, summary] if summary else [rows], bar=bar)
        if outline.holds == "shares":
            head, rows = self.key.names[label], f"{percent(value[label])} of {rows}"
            fill = tint(self.key.colours[label], 0.25)
        elif outline.holds == "values":
            share = (value[0] - self._low) / (self._high - self._low or 1.0)
            head, fill = self._numbers(value), tint(COLOURS[0], 0.08 + 0.42 * share)
        else:
            step = float(value[label])
            head = (f"{self.key.names[label]} " if len(value) > 1 else "") + "+" * (step > 0) + rounded(step, 3)
            fill = tint(COLOURS[step > 0], 0.05 + 0.4 * abs(step) / (self._largest or 1.0))
        if is_leaf:
            return Box(head, [rows], fill, bar=bar)
        return Box(
            head, [rows, f"{counted(outline.leaves_and_depth([node])[0], 'leaf', 'leaves')} cut"], fill, "dashed", bar
        )

    def _bar(self, shares: Floats) -> list[tuple[float, str]]:
        parts = [(float(shares[code]), self.key.colours[code]) for code in self.key.named]
        parts.append((float(np.delete(shares, self.key.named).sum()), CROWD))
        return [part for part in parts if part[0] > 0]

    def _numbers(self, values: Floats) -> str:
        shown = ", ".join(rounded(value, self._digits) for value in values[:_MOST_TARGETS])
        return shown + ", …" * (len(values) > _MOST_TARGETS)


def _lay_out(spots: list[_Spot], sizes: Floats) -> tuple[Floats, Floats]:
    """The centres of the boxes and then of their conditions, with the root at the top; and the branches' corners."""
    boxes, labels = sizes[: len(spots)], sizes[len(spots) :]
    across, _ = _pack(spots, 0, np.maximum(boxes[:, 0], labels[:, 0]))
    x, depths = np.array([across[place] for place in range(len(spots))]), np.array([spot.depth for spot in spots])
    box_room, label_room = (
        np.array([part[depths == at, 1].max() for at in np.unique(depths)]) for part in (boxes, labels)
    )
    bottoms = np.cumsum(3 * _STEM + label_room + box_room)
    tops, forks = bottoms - box_room, bottoms + _STEM
    y = tops[depths] + boxes[:, 1] / 2
    branches = [
        [(x[at], y[at]), (x[at], forks[spot.depth]), (x[child], forks[spot.depth]), (x[child], y[child])]
        for at, spot in enumerate(spots)
        for child in spot.below
    ]
    label_y = (tops - _STEM - label_room / 2)[depths]
    label_y[0] = y[0]  # the root has no condition
    return np.column_stack([np.tile(x, 2), np.append(y, label_y)]), np.array(branches).reshape(-1, 4, 2)


def _pack(spots: list[_Spot], at: int, widths: Floats) -> tuple[dict[int, float], list[tuple[float, float]]]:
    """Subtrees go as close as their outlines allow, with the parent midway (Reingold and Tilford, 1981).

    Returns each spot's place beside that of `at`, and the left and right edge at each depth.
    """
    places: dict[int, float] = {}
    edges: list[tuple[float, float]] = []
    for child in spots[at].below:
        own_places, own_edges = _pack(spots, child, widths)
        shift = max((old[1] + _APART - new[0] for old, new in zip(edges, own_edges, strict=False)), default=0.0)
        places |= {spot: place + shift for spot, place in own_places.items()}
        moved = [(left + shift, right + shift) for left, right in own_edges]
        edges = [((old or new)[0], (new or old)[1]) for old, new in zip_longest(edges, moved)]
    middle = (places[spots[at].below[0]] + places[spots[at].below[-1]]) / 2 if places else 0.0
    places = {spot: place - middle for spot, place in places.items()} | {at: 0.0}
    return places, [(-widths[at] / 2, widths[at] / 2), *((left - middle, right - middle) for left, right in edges)]
