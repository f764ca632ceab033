"""Showing a watch the outputs of boosted trees, with each tree applied once."""

from dataclasses import replace

import numpy as np

from fivefold.base.watch import Stages, Watch
from fivefold.engines.trees.ensemble import TreeEnsemble
from fivefold.engines.trees.nodes import LEAF


class RunningScores:
    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.n_rounds = 0
        self._sums = np.zeros(1)

    def show(self, n_rounds: int, newest: TreeEnsemble) -> bool:
        """`newest` holds the trees since the last call. The answer is whether to go on."""
        scores = newest.scores(self.watch.X)
        self._sums, self.n_rounds = self._sums + (scores - newest.baseline), n_rounds
        return self.watch.see(n_rounds, newest.apply_link(self._sums + newest.baseline))


def stages_of(model: TreeEnsemble, trees_a_round: int) -> Stages:
    def first_rounds(n_rounds: int) -> TreeEnsemble:
        part = model.part(0, n_rounds * trees_a_round)
        arrays = {name: getattr(part, name).copy() for name in ("feature", "threshold", "rule", "cover")}
        return replace(part, values=model.values[: np.count_nonzero(part.feature == LEAF)].copy(), **arrays)

    return first_rounds
