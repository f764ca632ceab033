"""An n-gram model with modified Kneser-Ney smoothing (Chen and Goodman, 1999), as a trie in flat arrays.

A node is an n-gram that was seen. Node 0 is the empty one; the others are in order of length, then of parent, then of
symbol, so that a node's children lie together. The nodes of one symbol are all there: symbol s is node s + 1.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import Float32s, Int32s
from fivefold.core.step import Step

START, END, FIRST_SYMBOL = 0, 1, 2


class Nodes(NamedTuple):
    children: Int32s  # where each node's start
    symbols: Int32s  # its last
    shorter: Int32s  # the node without its first symbol
    costs: Float32s  # -log P(the last symbol | those before)
    backoffs: Float32s  # to add for a symbol that is not its child, before asking the shorter node


@dataclass(eq=False)
class NgramTrie(Step):
    _kind: ClassVar[str] = "ngram_trie"
    _version: ClassVar[int] = 1

    children: NDArray[np.int32]
    symbols: NDArray[np.int32]
    shorter: NDArray[np.int32]
    costs: NDArray[np.float32]
    backoffs: NDArray[np.float32]

    @property
    def nodes(self) -> Nodes:
        return Nodes(self.children, self.symbols, self.shorter, self.costs, self.backoffs)

    @property
    def n_symbols(self) -> int:
        return int(self.children[1]) - 1

    @classmethod
    def learn(cls, symbols: NDArray[np.int64], starts: NDArray[np.int64], order: int) -> "NgramTrie":
        """From sequences end to end, which use every symbol from `FIRST_SYMBOL` to their largest."""
        n_sequences, n_symbols = len(starts) - 1, int(symbols.max()) + 1
        places = np.column_stack([starts[:-1], starts[1:]]).ravel()
        text = np.insert(symbols, places, np.tile([START, END], n_sequences))
        parents, lasts, shorter, counts, opens, sizes = _ngrams(text, n_symbols, order)
        # Below the longest, an n-gram counts the different symbols before it, unless nothing can be before it.
        is_longest = np.arange(len(counts)) >= sizes[-2]
        counts = np.where(opens | is_longest, counts, np.bincount(shorter, minlength=len(counts)))
        counts[START + 1] = 0
        chances, spared = np.full(len(counts), 1 / (n_symbols - 1)), np.ones(len(counts))
        for level in map(slice, sizes[1:-1], sizes[2:]):
            own, above = counts[level], parents[level]
            taken = _discounts(own)[np.minimum(own, 3)]
            totals = np.bincount(above, own)[above]
            spared[above] = np.bincount(above, taken)[above] / totals
            chances[level] = (own - taken) / totals + spared[above] * chances[shorter[level]]
        children = 1 + np.searchsorted(parents[1:], np.arange(len(counts) + 1))
        costs, backoffs = (-np.log(values).astype(np.float32) for values in (chances, spared))
        return cls(children.astype(np.int32), lasts.astype(np.int32), shorter.astype(np.int32), costs, backoffs)

    def _check(self) -> None:
        self._require_array("symbols", np.int32, (None,))
        for name, dtype in (("shorter", np.int32), ("costs", np.float32), ("backoffs", np.float32)):
            self._require_array(name, dtype, self.symbols.shape)
        self._require_array("children", np.int32, (len(self.symbols) + 1,))
        is_sorted = len(self.symbols) and self.children[0] == 1 and (np.diff(self.children) >= 0).all()
        self._require(
            is_sorted and self.children[-1] == len(self.symbols) and self.n_symbols >= FIRST_SYMBOL, "bad children"
        )
        shortens = (self.shorter >= 0) & (self.shorter < np.maximum(np.arange(len(self.shorter)), 1))
        self._require(shortens.all() and np.isfinite([self.costs, self.backoffs]).all(), "a bad link or cost")
        self._require((self.symbols[1 : self.n_symbols + 1] == np.arange(self.n_symbols)).all(), "a symbol missing")


def _ngrams(text: NDArray[np.int64], n_symbols: int, order: int) -> list[NDArray[np.int64]]:
    """Each node's parent, last symbol, shorter node, count and whether it opens a sequence; and each length's first."""
    levels, sizes = [np.zeros((5, 1), np.int64)], [0, 1]
    ends, nodes = np.arange(len(text)), np.zeros(len(text), np.int64)  # each n-gram's last place, and its parent
    shorter = np.zeros(len(text), np.int64)  # by place, the node of the last length that ends there
    for length in range(1, order + 1):
        keys, firsts, numbers, counts = np.unique(
            nodes * n_symbols + text[ends], return_index=True, return_inverse=True, return_counts=True
        )
        opens = text[ends[firsts] - length + 1] == START
        levels.append(np.array([*np.divmod(keys, n_symbols), shorter[ends[firsts]], counts, opens]))
        shorter[ends], goes_on = sizes[-1] + numbers, text[ends] != END
        nodes, ends = shorter[ends[goes_on]], ends[goes_on] + 1
        sizes.append(sizes[-1] + len(keys))
        if not len(ends):
            break
    return [*np.hstack(levels), np.array(sizes)]


def _discounts(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """For counts of 0, 1, 2, and 3 or more; from how many n-grams have each."""
    often = np.bincount(np.minimum(counts, 5), minlength=6)[1:5] + 1.0
    ranks = np.arange(1, 4)
    estimates = ranks - (ranks + 1) * often[0] / (often[0] + 2 * often[1]) * often[1:] / often[:-1]
    return np.append(0, np.clip(estimates, 0.3 * ranks, 0.98 * ranks))
