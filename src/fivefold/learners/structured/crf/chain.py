"""A fitted conditional random field."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.learners.structured.crf import inference
from fivefold.learners.structured.crf.features import Sentences, are_words, encoded
from fivefold.learners.structured.crf.inference import Lattice, Weights
from fivefold.learners.structured.sequences import cut

Floats = NDArray[np.float64]


def lattice_for(data: Sentences, transitions: Floats) -> Lattice:
    shape = int(np.diff(data.starts).max(initial=1)), len(transitions) - 1
    with np.errstate(over="ignore"):
        odds = np.exp(transitions)
    return Lattice(odds, odds.T.copy(), np.empty(shape), np.empty(shape), np.empty(shape), np.zeros(shape, np.int32))


@dataclass(eq=False)
class Chain(Step):
    _kind: ClassVar[str] = "chain"
    _version: ClassVar[int] = 1

    tags: list[Any]
    features: list[str]
    reads_words: bool  # with the built-in features
    starts: NDArray[np.int64]  # these are as in `Weights`
    paired_tags: NDArray[np.int32]
    values: Floats
    transitions: Floats

    def best_tags(self, X: list[list[Any]]) -> list[list[Any]]:
        data = self._encoded(X)
        codes = np.empty(data.starts[-1], np.int32)
        inference.viterbi(data, self._weights, lattice_for(data, self.transitions), codes)
        return cut([self.tags[code] for code in codes.tolist()], data.starts)

    def marginals(self, X: list[list[Any]]) -> tuple[list[Floats], Floats]:
        """For each sentence: (tokens, tags) of probabilities; and log Z."""
        data = self._encoded(X)
        chances, log_z = np.zeros((data.starts[-1], len(self.tags))), np.zeros(len(X))
        room = lattice_for(data, self.transitions)
        inference.marginals(data, self._weights, room, np.zeros(self.transitions.shape), chances, log_z)
        return np.split(chances, data.starts[1:])[:-1], log_z

    @property
    def _weights(self) -> Weights:
        return Weights(self.starts, self.paired_tags, self.values, self.transitions)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.features)}

    def _encoded(self, X: list[list[Any]]) -> Sentences:
        if any(X) and are_words(X) != self.reads_words:
            raise InputError(
                f"this CRF learnt from {'plain words' if self.reads_words else 'given features'}; give it the same"
            )
        return encoded(X, lambda names: map(self._numbers.get, names, repeat(-1)))

    def _check(self) -> None:
        self._require(isinstance(self.tags, list) and self.tags and isinstance(self.features, list), "no tags")
        self._require_array("starts", np.int64, (len(self.features) + 1,))
        self._require(self.starts[0] == 0 and (np.diff(self.starts) >= 0).all(), "features out of order")
        self._require_array("paired_tags", np.int32, (int(self.starts[-1]),))
        self._require_array("values", np.float64, self.paired_tags.shape)
        self._require_array("transitions", np.float64, (len(self.tags) + 1,) * 2)
        self._require(((self.paired_tags >= 0) & (self.paired_tags < len(self.tags))).all(), "a tag out of range")
