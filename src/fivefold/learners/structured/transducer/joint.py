"""A fitted transducer: its units, and an n-gram model of them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import list_some
from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.core.threads import parallel_map
from fivefold.learners.structured.sequences import as_list, cut, even_parts, starts_of
from fivefold.learners.structured.transducer import beam
from fivefold.learners.structured.transducer.ngrams import FIRST_SYMBOL, NgramTrie

MOST_SYMBOLS, WIDEST_BEAM = 500, 10_000

_SYMBOLS_OF_A_PART, _MOST_PARTS = 1000, 32


def separator_of(sequences: list[Any]) -> str | None:
    """What texts are joined by: a space if most of the longer ones hold one, and otherwise nothing. None for lists."""
    if not all(isinstance(one, str) for one in sequences):
        return None
    spaced = [len(one.split()) > 1 for one in sequences if len(one) > 3]
    return " " if 2 * sum(spaced) > len(spaced) else ""


def as_symbols(name: str, sequences: list[Any], separator: str | None) -> list[list[Any]]:
    def symbols(at: int, one: Any) -> list[Any]:
        if isinstance(one, str):
            own = one.split() if separator else list(one)
        else:
            own = as_list(f"{name}[{at}]", one, "symbols, or a text")
        if len(own) > MOST_SYMBOLS:
            raise InputError(f"sequence {at + 1:,} has {len(own):,} symbols, and the limit is {MOST_SYMBOLS}; split it")
        return own

    return [symbols(at, one) for at, one in enumerate(sequences)]


@dataclass(eq=False)
class JointSequences(Step):
    _kind: ClassVar[str] = "joint_sequences"
    _version: ClassVar[int] = 1

    alphabet: list[Any]  # of the sources
    firsts: NDArray[np.int32]  # of each of those symbols' units
    outputs: list[list[Any]]  # of each unit
    separators: list[str | None]  # of the sources and of the targets
    beam_width: int
    trie: NgramTrie

    def rewritten(self, sequences: list[Any], n_threads: int, warn: Callable[[str], None]) -> list[list[Any]]:
        sources = as_symbols("X", sequences, self.separators[0])
        if unknown := sorted(set().union(*sources) - self._codes.keys(), key=str):
            warn(f"{list_some(unknown)} did not occur in training, and so give nothing")
        coded = [[self._codes[symbol] for symbol in source if symbol in self._codes] for source in sources]
        starts, symbols = starts_of(coded), np.fromiter(chain.from_iterable(coded), np.int64)
        shape, units = (max(map(len, coded), default=0) + 2, self.beam_width), np.zeros(len(symbols), np.int32)

        def work(part: tuple[int, int]) -> None:
            beams = beam.Beams._make(
                [np.empty(shape), *np.zeros((3, *shape), np.int32), np.zeros(len(self.outputs), np.int64)]
            )
            beam.search(self.trie.nodes, self.firsts, starts, symbols, *part, beams, units)

        parallel_map(work, even_parts(starts, _SYMBOLS_OF_A_PART, _MOST_PARTS), n_threads)
        return [[symbol for unit in own for symbol in self.outputs[unit]] for own in cut(units.tolist(), starts)]

    @cached_property
    def _codes(self) -> dict[Any, int]:
        """A letter that was seen only in the other case stands for that."""
        codes = {symbol: code for code, symbol in enumerate(self.alphabet)}
        return {symbol.swapcase(): code for symbol, code in codes.items() if isinstance(symbol, str)} | codes

    def _check(self) -> None:
        self._require(
            isinstance(self.trie, NgramTrie) and self.beam_width in range(1, WIDEST_BEAM + 1), "no trie or beam"
        )
        self._require_array("firsts", np.int32, (len(self.alphabet) + 1,))
        is_whole = self.firsts[0] == FIRST_SYMBOL and self.firsts[-1] == len(self.outputs) == self.trie.n_symbols
        self._require(is_whole and (np.diff(self.firsts) > 0).all() and len(self.separators) == 2, "units out of order")
        for symbols, separator in zip((self.alphabet, chain.from_iterable(self.outputs)), self.separators, strict=True):
            kind = Hashable if separator is None else str
            self._require(all(isinstance(symbol, kind) for symbol in symbols), "a malformed symbol")
