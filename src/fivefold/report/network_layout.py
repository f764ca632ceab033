"""Where the boxes and arrows of a graph with no cycle go (Sugiyama, Tagawa and Toda, 1981).

Boxes stand in layers, parents above children. An arrow that skips a layer gets a lane of its own there, so that it
passes no box. Each layer is ordered to cross few arrows, and then spread so that arrows run as straight as they can.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression, linprog

from fivefold.metrics._inputs import Floats

Edge = tuple[int, int]

_APART, _LANE = 10.0, 6.0  # points between boxes, and beside a passing arrow
_LEAST_GAP, _MOST_GAP = 26.0, 90.0  # between layers; slanting arrows need more
_SWEEPS = 8
_MOST_STARTS, _STOPS_TO_ORDER = 12, 1500  # a larger graph gets fewer fresh starts


class Layout(NamedTuple):
    centres: Floats
    routes: list[Floats]  # for each edge, the points where it leaves and enters each layer


def lay_out(sizes: Floats, edges: Sequence[Edge]) -> Layout:
    """Boxes without an arrow go in rows below the rest."""
    depth = _depths(edges)
    n_stops, chains = len(sizes), []  # a stop is a box or a lane
    for parent, child in edges:
        lanes = range(n_stops, n_stops := n_stops + depth[child] - depth[parent] - 1)
        depth |= {lane: depth[parent] + step for step, lane in enumerate(lanes, 1)}
        chains.append([parent, *lanes, child])
    above: list[list[int]] = [[] for _ in range(n_stops)]
    below: list[list[int]] = [[] for _ in range(n_stops)]
    for upper, lower in (link for chain in chains for link in pairwise(chain)):
        below[upper].append(lower)
        above[lower].append(upper)
    layers = [[stop for stop in sorted(depth) if depth[stop] == at] for at in sorted(set(depth.values()))]
    layers = _ordered(layers, above, below)
    width, height = np.concatenate([sizes, np.zeros((n_stops - len(sizes), 2))]).T
    x = _spread(layers, width, [upper + lower for upper, lower in zip(above, below, strict=True)])
    _straighten([chain[1:-1] for chain in chains], layers, width, x)

    y, room, bottom = np.zeros(n_stops), np.zeros(n_stops), 0.0
    for layer in layers:
        slant = max((abs(x[stop] - x[upper]) for stop in layer for upper in above[stop]), default=0.0)
        room[layer] = height[layer].max()
        y[layer] = bottom + np.clip(slant / 4, _LEAST_GAP, _MOST_GAP) + room[layer] / 2
        bottom = y[layer[0]] + room[layer[0]] / 2

    def port(stop: int, other: int, others: list[int]) -> float:
        """Arrows meet a box side by side, in the order of their far ends."""
        rank = sorted(others, key=lambda one: x[one]).index(other)
        return float(x[stop] + (rank - (len(others) - 1) / 2) * min(9.0, 0.8 * width[stop] / len(others)))

    routes = []
    for chain in chains:
        first, between, last = chain[0], chain[1:-1], chain[-1]
        start, end = port(first, chain[1], below[first]), port(last, chain[-2], above[last])
        passing = [(x[lane], y[lane] + side * room[lane] / 2) for lane in between for side in (-1, 1)]
        leaving = [(start, y[first] + part[first] / 2) for part in (height, room)]
        routes.append(np.array([*leaving, *passing, *((end, y[last] - part[last] / 2) for part in (room, height))]))
    centres, alone = np.column_stack([x, y])[: len(sizes)], [box for box in range(len(sizes)) if box not in depth]
    if alone:
        low, high = (x - width / 2)[list(depth) or [0]].min(), (x + width / 2)[list(depth) or [0]].max()
        centres[alone] = _in_rows(sizes[alone], high - low) + np.array([(low + high) / 2, bottom + _LEAST_GAP])
    return Layout(centres, routes)


def _in_rows(sizes: Floats, width: float) -> Floats:
    """A grid under the origin: as wide as `width`, or wider if it would be tall."""
    cell = sizes.max(axis=0) + _APART
    across = min(len(sizes), max(int(width / cell[0]), math.ceil(math.sqrt(2 * len(sizes) * cell[1] / cell[0]))))
    row, column = np.divmod(np.arange(len(sizes)), across)
    return np.column_stack([column - (across - 1) / 2, row + 0.5]) * cell


def _depths(edges: Sequence[Edge]) -> dict[int, int]:
    """The layers that make the arrows shortest in total: a linear programme whose corners are whole numbers."""
    if not edges:
        return {}
    boxes, ends = np.unique(edges, return_inverse=True)
    lengths = np.diff(np.eye(len(boxes))[ends.reshape(-1, 2)], axis=1)[:, 0]
    costs = lengths.sum(axis=0) + 0.5 / len(boxes)  # of equally short layouts, the highest
    depths = linprog(costs, -lengths, -np.ones(len(edges)), method="highs-ds").x
    return dict(zip(boxes.tolist(), depths.round().astype(int).tolist(), strict=True))


def _ordered(layers: list[list[int]], above: list[list[int]], below: list[list[int]]) -> list[list[int]]:
    """The fewest crossings found by sorting on the neighbours' mean place, down and up, from a few seeded starts."""
    random, best, fewest = np.random.default_rng(0), layers, math.inf
    place = {stop: at for layer in layers for at, stop in enumerate(layer)}
    for start in range(min(_MOST_STARTS, 1 + _STOPS_TO_ORDER // len(above))):
        layers = [random.permutation(layer).tolist() if start else list(layer) for layer in layers]
        place.update({stop: at for layer in layers for at, stop in enumerate(layer)})
        for sweep in range(_SWEEPS):
            neighbours = below if sweep % 2 else above
            for layer in layers[:: -1 if sweep % 2 else 1]:
                means = {stop: _mean([place[one] for one in neighbours[stop]] or [place[stop]]) for stop in layer}
                layer.sort(key=means.__getitem__)
                place.update({stop: at for at, stop in enumerate(layer)})
            for layer in layers:
                _swap_neighbours(layer, place, (above, below))
            if (crossings := sum(_crossings(layer, place, below) for layer in layers)) < fewest:
                best, fewest = [list(layer) for layer in layers], crossings
            if not fewest:
                return best
    return best


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _swap_neighbours(layer: list[int], place: dict[int, int], sides: Sequence[list[list[int]]]) -> None:
    for at in range(len(layer) - 1):
        left, right = layer[at : at + 2]
        ends = [(place[one], place[other]) for side in sides for one in side[left] for other in side[right]]
        if sum((one > other) - (one < other) for one, other in ends) > 0:
            layer[at : at + 2], place[right], place[left] = [right, left], at, at + 1


def _crossings(layer: list[int], place: dict[int, int], below: list[list[int]]) -> int:
    ends = np.array([end for stop in layer for end in sorted(place[one] for one in below[stop])])
    return int(np.count_nonzero(np.triu(ends[:, None] > ends)))


def _spread(layers: list[list[int]], width: Floats, neighbours: list[list[int]]) -> Floats:
    """Each layer in turn moves as near to its neighbours as its order and widths allow: an isotonic regression."""
    x = np.zeros(len(width))
    room = _room(width)
    pull = np.where(width > 0, [len(others) for others in neighbours], 6.0)  # lanes pull hardest, to stay straight
    for sweep in range(3 * _SWEEPS):
        for layer in layers[:: -1 if sweep % 2 else 1]:
            packed = np.cumsum(room[layer]) - room[layer] / 2
            wanted = np.array([_mean([x[one] for one in neighbours[stop]]) for stop in layer])
            x[layer] = packed + isotonic_regression(wanted - packed, weights=pull[layer]).x
    return x


def _room(width: Floats) -> Floats:
    return width + np.where(width > 0, _APART, _LANE)


def _straighten(arrows: list[list[int]], layers: list[list[int]], width: Floats, x: Floats) -> None:
    """Move each arrow's lanes into line, in runs as long as their neighbours allow. Overwrites `x`."""
    pairs, half = [pair for layer in layers for pair in pairwise(layer)], _room(width) / 2
    on_right, on_left = dict(pairs), {right: left for left, right in pairs}
    for lanes in arrows:
        run: list[int] = []
        low, high = -math.inf, math.inf
        for lane in lanes:
            least = x[on_left[lane]] + half[on_left[lane]] + half[lane] if lane in on_left else -math.inf
            most = x[on_right[lane]] - half[on_right[lane]] - half[lane] if lane in on_right else math.inf
            if least > high or most < low:
                run, low, high = [], least, most
            run, low, high = [*run, lane], max(low, least), min(high, most)
            x[run] = min(max(x[run].mean(), low), high)
