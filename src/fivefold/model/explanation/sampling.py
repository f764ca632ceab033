"""Shapley values of any predictor, estimated from seeded walks (Štrumbelj and Kononenko, 2014).

A walk starts at a background row and takes on the row's own values, one player at a time in a random order. Each
player gets the change that it makes, so every walk adds up exactly. Walks come in pairs of opposite order, which
share out an interaction of two players exactly (Mitchell et al., 2022). All rows take the same walks.

A dear predictor gets few walks, and so few starting rows. Over the whole background the true values average 0, so the
estimates' average there is their error, and is taken off. That makes an additive model exact with any number of walks.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.core.step import Predictor
from fivefold.core.threads import blocks, parallel_map
from fivefold.data.features.typical import TYPICAL_ROWS
from fivefold.metrics._inputs import Floats
from fivefold.model.explanation import effort
from fivefold.model.explanation.parts import Explainer, Parts, Setting, differ

Indices = NDArray[np.intp]

_SECONDS_A_ROW = 2e-3
_CELLS_A_BLOCK = 2**18
_CELLS_OF_A_SPARSE_ROW = 100  # a guess, since the number of walks must not depend on the rows


class _Walk(NamedTuple):
    start: Any  # a matrix of one row
    output: Floats  # there
    order: Indices  # of the players
    turns: NDArray[np.int32]  # for each feature, its player's place in that order


def by_sampling(predictor: Predictor, setting: Setting) -> Explainer:
    background, n_players = setting.background, setting.n_players
    width = background.shape[1]
    if sparse.issparse(background):
        width = min(width, _CELLS_OF_A_SPARSE_ROW + background.nnz // background.shape[0])
    seconds_a_walk = min(n_players, width) * (effort.seconds_to_predict(predictor) + effort.A_CELL * width)
    n_pairs = int(np.clip(_SECONDS_A_ROW * setting.weight / (2 * seconds_a_walk), 1, TYPICAL_ROWS))
    walks = _walks(predictor, setting, n_pairs)
    baseline, threads_a_walk = np.mean([walk.output for walk in walks], axis=0), max(1, setting.n_threads // len(walks))

    def parts(X: Any) -> Parts:
        def take(walk: _Walk) -> tuple[Indices, Indices, Floats]:
            return _changes(predictor, X, outputs, walk, 1 + _CELLS_A_BLOCK // width, threads_a_walk)

        outputs = predictor.predict(X, setting.n_threads)
        totals = np.zeros((len(outputs), n_players, len(baseline)))
        for rows, players, changes in parallel_map(take, walks, setting.n_threads):
            totals[rows, players] += changes
        return Parts(baseline, totals / len(walks), outputs)

    cells = width + (n_players + len(walks) * min(n_players, width)) * len(baseline)
    explainer = Explainer(parts, len(walks) * (seconds_a_walk + effort.A_CELL * n_players), cells)
    return explainer.centred(setting) if background.shape[0] > 1 else explainer


def _walks(predictor: Predictor, setting: Setting, n_pairs: int) -> list[_Walk]:
    """The members of an ensemble start from different rows and take different orders, so that their errors cancel."""
    random, background = np.random.default_rng(setting.seed), setting.background
    starts = background[(setting.seed * n_pairs + np.arange(n_pairs)) % background.shape[0]]
    walks = []
    for pair, output in enumerate(predictor.predict(starts)):
        shuffled = random.permutation(setting.n_players)
        for order in (shuffled, shuffled[::-1]):
            walks.append(_Walk(starts[[pair]], output, order, np.argsort(order).astype(np.int32)[setting.players]))
    return walks


def _changes(
    predictor: Predictor, X: Any, outputs: Floats, walk: _Walk, block_size: int, n_threads: int
) -> tuple[Indices, Indices, Floats]:
    """Each step's row, player and change of output. There is no step where a row is like the start."""
    n_rows = len(outputs)
    rows, features = (walk.start[[0] * n_rows] != X if sparse.issparse(X) else differ(X, walk.start)).nonzero()
    is_step = np.zeros((n_rows, len(walk.order)), bool)
    is_step[rows, walk.turns[features]] = True
    rows, turns = is_step.nonzero()
    after, on_the_way = outputs[rows], np.flatnonzero(rows[:-1] == rows[1:])  # a row's last step ends at the row itself
    for block in blocks(len(on_the_way), block_size):
        steps = on_the_way[block]
        after[steps] = predictor.predict(_mixed(X[rows[steps]], walk, turns[steps].astype(np.int32)), n_threads)
    before = np.tile(walk.output, (len(rows), 1))
    before[on_the_way + 1] = after[on_the_way]
    return rows, walk.order[turns], after - before


def _mixed(own: Any, walk: _Walk, turns: NDArray[np.int32]) -> Any:
    """Each row as it is after its turn: its own up to that player, and the start's beyond. Overwrites `own`."""
    if not sparse.issparse(own):
        return np.where(walk.turns <= turns[:, None], own, walk.start)
    other = walk.start[np.zeros(len(turns), np.intp)]
    own.data[walk.turns[own.indices] > np.repeat(turns, np.diff(own.indptr))] = 0
    other.data[walk.turns[other.indices] <= np.repeat(turns, np.diff(other.indptr))] = 0
    return own + other
