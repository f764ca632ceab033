"""A fitted parser: its weights, and the tagger for sentences that come without tags."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.core.step import Step
from fivefold.core.threads import parallel_map
from fivefold.learners.structured.crf.chain import Chain
from fivefold.learners.structured.parser import features, perceptron
from fivefold.learners.structured.parser.eisner import new_chart
from fivefold.learners.structured.parser.perceptron import N_TRIPLES, Parser, Trees
from fivefold.learners.structured.sentence import Sentence
from fivefold.learners.structured.sequences import even_parts

MOST_WORDS = 400
MOST_BITS = 23

_WORDS_OF_A_PART, _MOST_PARTS = 500, 64


def require_short(sentences: list[Sentence]) -> None:
    for number, sentence in enumerate(sentences, 1):
        if len(sentence) > MOST_WORDS:
            raise InputError(
                f"sentence {number:,} has {len(sentence):,} words, and the limit is {MOST_WORDS}; split it"
            )


def blank_trees(sentences: list[Sentence], tags: Sequence[Hashable]) -> Trees:
    code_of, rows = {tag: code for code, tag in enumerate(tags)}, list[tuple[int, ...]]()
    for sentence in sentences:
        rows.append((0, 0, 0, features.ROOT_TAG))
        pairs = zip(sentence.tokens, sentence.tags or (), strict=True)
        rows.extend((*features.word_codes(token), code_of.get(tag, features.RARE_TAG)) for token, tag in pairs)
    words = features.Words(*np.array(rows, np.int64).reshape(-1, 4).T.copy())
    starts = np.cumsum([0, *(len(sentence) + 1 for sentence in sentences)], dtype=np.int64)
    return Trees(starts, words, np.zeros(len(rows), np.int32), np.zeros(len(rows), np.int32))


def n_weights(bits: int) -> int:
    return N_TRIPLES + 2**bits + features.MOST_LABELS


def parser_for(trees: Trees, weights: NDArray[np.float32], bits: int, uses: NDArray[np.uint8]) -> Parser:
    chart = new_chart(int(np.diff(trees.starts).max(initial=1)))
    return Parser(weights, 2**bits - 1, uses, chart, np.zeros(features.MOST_FEATURES, np.int64), np.zeros(len(uses)))


@dataclass(eq=False)
class TreeScorer(Step):
    _kind: ClassVar[str] = "tree_scorer"
    _version: ClassVar[int] = 1

    tagger: Chain
    tags: list[Hashable]  # those with a code of their own
    labels: list[Hashable]  # as the user gave them: text or numbers
    uses: NDArray[np.uint8]  # as in `Parser`
    bits: int  # of the hash
    places: NDArray[np.int32]  # of the weights that are not 0
    values: NDArray[np.float32]

    def parsed(self, sentences: list[Sentence], n_threads: int, retag: bool = False) -> list[Sentence]:
        require_short(sentences)
        sentences = self._tagged(sentences, retag)
        trees, weights = blank_trees(sentences, self.tags), self._weights

        def work(part: tuple[int, int]) -> None:
            perceptron.parse(parser_for(trees, weights, self.bits, self.uses), trees, *part)

        parallel_map(work, even_parts(trees.starts, _WORDS_OF_A_PART, _MOST_PARTS), n_threads)
        heads, labels = trees.heads.tolist(), [self.labels[code] for code in trees.labels.tolist()]
        spans = map(slice, (trees.starts[:-1] + 1).tolist(), trees.starts[1:].tolist())
        return [
            replace(one, heads=heads[span], labels=labels[span]) for one, span in zip(sentences, spans, strict=True)
        ]

    def _tagged(self, sentences: list[Sentence], retag: bool) -> list[Sentence]:
        bare = [at for at, sentence in enumerate(sentences) if retag or sentence.tags is None]
        guesses = dict(zip(bare, self.tagger.best_tags([list(sentences[at].tokens) for at in bare]), strict=True))
        return [replace(one, tags=guesses[at]) if at in guesses else one for at, one in enumerate(sentences)]

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        weights = np.zeros(n_weights(self.bits), np.float32)
        weights[self.places] = self.values
        return weights

    def _check(self) -> None:
        self._require(isinstance(self.tagger, Chain) and self.bits in range(MOST_BITS + 1), "no tagger, or a bad hash")
        self._require(
            len(self.tags) <= features.MOST_TAGS and 0 < len(self.labels) <= features.MOST_LABELS, "too many names"
        )
        self._require_array("uses", np.uint8, (len(self.labels),))
        self._require_array("places", np.int32, (None,))
        self._require_array("values", np.float32, self.places.shape)
        self._require(((self.places >= 0) & (self.places < n_weights(self.bits))).all(), "a weight out of range")
