"""Shape, brightness and colour of small square pictures.

Shape is histograms of oriented gradients (Dalal and Triggs, 2005) on grids of several sizes. Each cell is divided by
the strength of the edges around it, once and not in four overlapping blocks, which keeps the features few. One grid
tells a dark-to-light edge from its opposite; the others do not.
"""

from functools import cache

import numpy as np

from fivefold.data.media.pooling import Array, shares

_DIRECTIONS = 16  # round the full circle
_EDGE_GRIDS = ((8, False), (4, True), (2, False), (1, False))  # cells a side, and whether signed
_FAINT = 0.02  # gradients well under this are noise, which normalising should not magnify


def describe(pictures: Array, colour: bool) -> Array:
    """A row of features for each of (pictures, side, side, 3)."""
    return np.hstack([group.reshape(len(pictures), -1) for group in _groups(pictures, colour).values()], dtype="f4")


def names(colour: bool) -> list[str]:
    """Such as `edges8_2_5_0`: the group, then the cell's row and column, then the bin."""
    groups = _groups(np.zeros((1, 32, 32, 3), np.float32), colour)
    return [
        "_".join([name, *map(str, index)]) for name, group in groups.items() for index in np.ndindex(group.shape[1:])
    ]


def _groups(pictures: Array, colour: bool) -> dict[str, Array]:
    red, green, blue = np.moveaxis(pictures, -1, 0)
    grey = 0.299 * red + 0.587 * green + 0.114 * blue
    votes = oriented_gradients(grey)
    groups = {f"edges{cells}": _edge_histograms(votes, cells, signed) for cells, signed in _EDGE_GRIDS}
    groups["contrast"] = np.sqrt(_cell_means(votes.sum(axis=1), 4))
    groups["texture"] = _texture(grey)
    groups["pixel"] = _cell_means(grey, 12)
    groups["brightness"] = _histogram([grey], 16)
    if colour:
        groups["red_green"] = _cell_means(red - green, 5)
        groups["yellow_blue"] = _cell_means((red + green) / 2 - blue, 5)
        groups["colour"] = _histogram([red, green, blue], 5)
    return groups


def oriented_gradients(grey: Array) -> Array:
    """Each pixel's gradient, shared between the two nearest directions: (pictures, directions, side, side)."""
    down, across = np.gradient(grey, axis=(1, 2))
    strength = np.sqrt(down * down + across * across)[:, None]
    place = np.arctan2(down, across)[:, None] * np.float32(_DIRECTIONS / (2 * np.pi))
    below = np.floor(place)
    upper, direction = strength * (place - below), below.astype(np.intp)
    votes = np.zeros((len(grey), _DIRECTIONS, *grey.shape[1:]), np.float32)
    np.put_along_axis(votes, direction % _DIRECTIONS, strength - upper, axis=1)
    np.put_along_axis(votes, (direction + 1) % _DIRECTIONS, upper, axis=1)
    return votes


def _edge_histograms(votes: Array, cells: int, signed: bool) -> Array:
    histograms = _cell_means(votes, cells)
    if not signed:
        histograms = histograms[:, : _DIRECTIONS // 2] + histograms[:, _DIRECTIONS // 2 :]
    nearby = _cell_means(histograms.sum(axis=1, keepdims=True), cells, reach=2)
    return np.moveaxis(_root(histograms / (nearby + _FAINT)), 1, -1)


def _texture(grey: Array) -> Array:
    """The detail lost at each of four halvings, across, down and diagonally (Haar's wavelets), wherever it lies."""
    levels = []
    for _ in range(4):
        a, b, c, d = grey[:, ::2, ::2], grey[:, ::2, 1::2], grey[:, 1::2, ::2], grey[:, 1::2, 1::2]
        details = np.stack([a - b + c - d, a + b - c - d, a - b - c + d], axis=1).reshape(len(grey), 3, -1) / 4
        levels.append(np.stack([np.abs(details).mean(axis=2), details.std(axis=2)], axis=2))
        grey = (a + b + c + d) / 4
    return _root(np.stack(levels, axis=1))


def _histogram(channels: list[Array], n_bins: int) -> Array:
    """The joint histogram of one channel or of three, from every other pixel each way."""
    count = len(channels[0])
    first, *others = (
        np.ascontiguousarray(shares(channel[:, ::2, ::2].ravel(), n_bins).reshape(n_bins, count, -1).swapaxes(0, 1))
        for channel in channels
    )
    if not others:
        return _root(first.mean(axis=2))
    pairs = (first[:, :, None] * others[0][:, None]).reshape(count, n_bins**2, -1)
    return _root(pairs @ others[1].swapaxes(1, 2) / first.shape[2]).reshape(count, n_bins, n_bins, n_bins)


def _root(values: Array) -> Array:
    """Evens out large and small bins. It is shifted so that its slope at 0 is finite, and noise stays small."""
    return np.sqrt(values + 0.0025) - 0.05


def _cell_means(planes: Array, cells: int, reach: int = 1) -> Array:
    weights = _cell_weights(planes.shape[-1], cells, reach)
    return weights @ (planes @ weights.T)


@cache
def _cell_weights(side: int, cells: int, reach: int) -> Array:
    """A triangle on each cell, falling to 0 at `reach` cells from its centre: (cells, side)."""
    distances = np.abs((np.arange(side) + 0.5) * cells / side - (np.arange(cells)[:, None] + 0.5))
    weights = np.maximum(0, reach - distances)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
