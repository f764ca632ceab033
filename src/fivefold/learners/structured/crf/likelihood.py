"""The penalised negative log likelihood of tagged sentences, and its gradient."""

import numpy as np
from numpy.typing import NDArray

from fivefold.core.threads import parallel_map
from fivefold.learners.structured.crf import inference
from fivefold.learners.structured.crf.chain import Floats, lattice_for
from fivefold.learners.structured.crf.features import Sentences
from fivefold.learners.structured.sequences import even_parts

_TOKENS_OF_A_PART, _MOST_PARTS = 2000, 8


class Likelihood:
    """A point holds the weights of the pairs of a feature and a tag that occur, and then the transitions.

    Each is in units of its `scales`, in which the curvatures are more alike, so that L-BFGS needs fewer steps.
    """

    def __init__(self, data: Sentences, codes: NDArray[np.int64], n_tags: int, c2: float, n_threads: int) -> None:
        self._data, self._side, self._c2, self._n_threads = data, n_tags + 1, c2, n_threads
        keys = data.features.astype(np.int64) * n_tags + codes.repeat(np.diff(data.firsts))
        pairs, places = np.unique(keys, return_inverse=True)
        self._starts = np.searchsorted(pairs, np.arange(data.features.max(initial=-1) + 2) * n_tags).astype(np.int64)
        self._tags = (pairs % n_tags).astype(np.int32)
        path = np.insert(codes, np.unique(data.starts), n_tags)  # with the start and the end between sentences
        moves = np.bincount(path[:-1] * self._side + path[1:], minlength=self._side**2)
        self._observed = np.append(np.bincount(places, data.values, len(pairs)), moves)
        # Common features have far more curvature than rare ones, and large values than small ones. This only
        # guesses at it, and correcting by half of the guess, in logarithms, takes fewer steps than by all.
        sizes = np.append(np.bincount(places, np.square(data.values), len(pairs)), moves)
        self.scales = (2 * c2 + 0.02 * sizes + 0.01) ** -0.25

    def weights(self, point: Floats) -> inference.Weights:
        values, transitions = np.split(point, [len(self._tags)])
        return inference.Weights(self._starts, self._tags, values, transitions.reshape(self._side, self._side))

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        weights = self.weights(point := point * self.scales)

        def of_part(part: tuple[int, int]) -> tuple[float, Floats]:
            room, expected = lattice_for(self._data, weights.transitions), np.zeros(len(point))
            _, _, counts, edges = self.weights(expected)
            log_z = inference.expect(self._data, weights, room, *part, counts, edges)
            with np.errstate(invalid="ignore", over="ignore"):
                edges *= room.odds
            return log_z, expected

        parts = parallel_map(of_part, even_parts(self._data.starts, _TOKENS_OF_A_PART, _MOST_PARTS), self._n_threads)
        loss = float((point * (self._c2 * point - self._observed)).sum())
        gradient = 2 * self._c2 * point - self._observed
        for log_z, expected in parts:
            loss += log_z
            gradient += expected
        return loss if np.isfinite(loss) else np.inf, gradient * self.scales
