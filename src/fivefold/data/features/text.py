"""Free text as a sparse matrix: which n-grams a row holds, weighted by their rarity (Spärck Jones, 1972)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Step
from fivefold.core.threads import parallel_map, usable_cores
from fivefold.engines import ngrams
from fivefold.engines.ngrams import N_BUCKETS, Texts

MOST_NGRAMS = 2**17
# Subwords make a row several times longer. They pay most on little text, where whole words are seldom seen twice.
_MOST_CHARACTERS_FOR_SUBWORDS = 4_000_000
_CHARACTERS_A_BLOCK = 2**17


@dataclass(eq=False)
class Vocabulary(Step):
    """The n-grams that two or more training rows held. A row's weights have a length of 1, or are all 0."""

    _kind: ClassVar[str] = "vocabulary"
    _version: ClassVar[int] = 1

    subwords: bool
    buckets: NDArray[np.int32]
    weights: NDArray[np.float32]

    @classmethod
    def learn(cls, texts: Texts, most: int = MOST_NGRAMS) -> "Vocabulary":
        subwords = bool(texts.lengths.sum() <= _MOST_CHARACTERS_FOR_SUBWORDS)
        tallies = np.zeros(2 * N_BUCKETS, np.int32)
        for rows in _blocks(texts):
            ngrams.count_rows(*_hashed(texts.of_rows(rows), subwords), rows.start, tallies)
        counts = tallies[::2]
        buckets = np.flatnonzero(counts >= min(2, counts.max() or 1))
        buckets = np.sort(buckets[np.argsort(-counts[buckets], kind="stable")[:most]]) if len(buckets) else np.arange(1)
        weights = 1 + np.log((1 + len(texts.starts)) / (1 + counts[buckets]))
        return cls(subwords, buckets.astype(np.int32), weights.astype(np.float32))

    def apply(self, texts: Texts) -> Any:
        """A CSR matrix of float32."""
        from scipy import sparse

        def encode(rows: slice) -> Any:
            found, ends = _hashed(texts.of_rows(rows), self.subwords)
            ngrams.keep_known(found, ends, columns, np.zeros(len(self.buckets) + 1, np.int32))
            found, starts = found[: ends[-1]].copy(), np.append(0, ends).astype(np.int32)
            block = sparse.csr_array((self.weights[found], found, starts), shape=(len(ends), len(self.buckets)))
            block.sort_indices()
            owners = np.repeat(np.arange(len(ends)), np.diff(starts))
            block.data /= np.sqrt(np.bincount(owners, block.data**2, len(ends)))[owners]
            return block

        columns = _columns_by_bucket(self)
        return sparse.vstack(parallel_map(encode, list(_blocks(texts)), usable_cores()), format="csr")

    def _check(self) -> None:
        self._require_array("buckets", np.int32, (None,))
        self._require_array("weights", np.float32, self.buckets.shape)
        self._require(
            len(self.buckets) and self.buckets.min() >= 0 and self.buckets.max() < N_BUCKETS, "a stray bucket"
        )
        self._require((self.weights > 0).all() and np.isfinite(self.weights).all(), "a weight that is not positive")


@lru_cache(maxsize=8)  # each takes 16 MB, and a search makes many vocabularies
def _columns_by_bucket(vocabulary: Vocabulary) -> NDArray[np.int32]:
    columns = np.zeros(N_BUCKETS, np.int32)
    columns[vocabulary.buckets] = np.arange(1, len(vocabulary.buckets) + 1)
    return columns


def _blocks(texts: Texts) -> Iterator[slice]:
    block = np.cumsum(texts.lengths + 1) // _CHARACTERS_A_BLOCK
    return (slice(*ends) for ends in pairwise([0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(block)]))


def _hashed(texts: Texts, subwords: bool) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    buckets = np.empty(ngrams.MOST_A_CHARACTER * int(texts.lengths.sum()), np.int32)
    ends = np.empty(len(texts.starts), np.int64)
    ngrams.hash_ngrams(texts, subwords, buckets, ends)
    return buckets, ends
