"""A graph-based dependency parser, trained by the averaged structured perceptron (Collins, 2002; McDonald, 2006).

Each sentence is parsed with the present weights (`eisner`). Where the tree is wrong, the true tree's features gain 1
and the guess's lose 1. The model is the mean of the weights over all of training. A second perceptron labels the arcs
of the finished tree. A sentence costs words² to score and words³ to search.

The trees are projective: no two arcs cross. Those of the training data may.
"""

from collections import Counter
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import Rule, seed_from, whole
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.core.threads import blocks, thread_count
from fivefold.learners.structured.crf.estimator import CRF
from fivefold.learners.structured.parser import features, perceptron
from fivefold.learners.structured.parser.scorer import (
    MOST_BITS,
    MOST_WORDS,
    TreeScorer,
    blank_trees,
    n_weights,
    parser_for,
    require_short,
)
from fivefold.learners.structured.sentence import Sentence, fault_of_tree
from fivefold.learners.structured.sequences import as_list, coded, require_paired
from fivefold.metrics._sequences import attachment_score

_TAGGERS_SHARE_OF_THE_TIME = 0.3
_PLACES_A_WORD = 300
_SENTENCES_OF_A_CALL = 100


class DependencyParser(Estimator):
    """Gives each word of a sentence its head, and a label for that arc.

    A sentence is a `Sentence`, as `read_conllu` gives, or a list of words, or of (word, tag) pairs. One that has no
    tags gets them from a `CRF`, which is fitted too. `max_iter` is the number of passes.

    Fitted: `labels_`, `n_iter_`, and `loss_curve_`: the share of heads that lacked their margin in each pass.
    """

    _rules: ClassVar[dict[str, Rule]] = {"max_iter": whole(1)}
    _predictor: TreeScorer

    def __init__(self, *, max_iter: int = 12, random_state: Any = 0, n_jobs: int | None = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """The sentences need tags and trees. `y` may give the trees instead, as a (head, label) for each word."""
        self._forget_fit()
        self._check_parameters()
        sentences = [sentence for sentence in _with_trees(X, y) if len(sentence)]
        counts = Counter(tag for one in sentences for tag in one.tags or ())
        tags = [tag for tag, _ in counts.most_common(features.MOST_TAGS)]
        self.labels_ = labels = sorted({label for one in sentences for label in one.labels or ()})
        if not 0 < len(labels) <= features.MOST_LABELS:
            raise InputError(
                f"the arcs have {len(labels):,} labels, and the parser takes from 1 to {features.MOST_LABELS}"
            )
        trees, uses = _true_trees(sentences, tags, labels)
        bits = min((_PLACES_A_WORD * len(trees.heads)).bit_length(), MOST_BITS)

        with deadline.within(_TAGGERS_SHARE_OF_THE_TIME * deadline.remaining()):
            tagger = CRF(n_jobs=self.n_jobs).fit([one.tokens for one in sentences], [one.tags for one in sentences])
        weights = self._averaged_weights(parser_for(trees, np.zeros(n_weights(bits), np.float32), bits, uses), trees)

        places = np.flatnonzero(weights).astype(np.int32)
        values = weights[places].astype(np.float32)
        self._predictor = TreeScorer(tagger._predictor, list(tags), list(labels), uses, bits, places, values)
        return self

    def _averaged_weights(self, parser: perceptron.Parser, trees: perceptron.Trees) -> Any:
        random, n_sentences = np.random.default_rng(seed_from(self.random_state)), len(trees.starts) - 1
        lags, guesses, time = np.zeros(len(parser.weights)), np.zeros(MOST_WORDS + 1, np.int32), 0
        self.loss_curve_: list[float] = []
        while len(self.loss_curve_) < self.max_iter and not (time and deadline.expired()):
            order, n_wrong, n_words = random.permutation(n_sentences).astype(np.int64), 0, 0
            for part in blocks(n_sentences, _SENTENCES_OF_A_CALL):
                some = order[part]
                n_wrong += perceptron.learn(parser, trees, some, time, lags, guesses)
                n_words += int((trees.starts[some + 1] - trees.starts[some] - 1).sum())
                time += len(some)
                if deadline.expired():
                    break
            self.loss_curve_.append(n_wrong / n_words)
        self.n_iter_ = len(self.loss_curve_)
        return parser.weights - lags / time

    def predict(self, X: Any, *, retag: bool = False) -> list[Sentence]:
        """Each sentence with its tags, heads and labels: always one tree. `retag` puts the CRF's tags for any given."""
        self._require_fitted()
        return self._predictor.parsed(_as_sentences(X), thread_count(self.n_jobs), retag)

    def evaluate(self, X: Any, y: Any = None, *, retag: bool = False) -> dict[str, float]:
        """`uas`, the share of words with the right head; and `las`, with the right label too. Punctuation counts."""
        parsed = self.predict(truth := _with_trees(X, y, needs_tags=False), retag=retag)
        return {"uas": attachment_score(truth, parsed), "las": attachment_score(truth, parsed, labelled=True)}

    def score(self, X: Any, y: Any = None) -> float:
        """The share of words with the right head (UAS)."""
        return self.evaluate(X, y)["uas"]

    def _check_loaded(self) -> None:
        self._require_loaded(isinstance(vars(self).get("_predictor"), TreeScorer), "kind")


def _true_trees(sentences: list[Sentence], tags: list[str], labels: list[str]) -> tuple[perceptron.Trees, Any]:
    """And `Parser.uses`: whether each label was seen on a word's arc, on the root's, or on both."""
    trees = blank_trees(sentences, tags)
    is_word = trees.words.tags != features.ROOT_TAG
    trees.heads[is_word] = [head for one in sentences for head in one.heads or ()]
    trees.labels[is_word] = coded([one.labels or [] for one in sentences], labels)
    uses = np.zeros(len(labels), np.uint8)
    uses[trees.labels[is_word & (trees.heads != 0)]] |= perceptron.FOR_WORDS
    uses[trees.labels[is_word & (trees.heads == 0)]] |= perceptron.FOR_THE_ROOT
    return trees, uses


def _as_sentences(X: Any) -> list[Sentence]:
    def one(at: int, given: Any) -> Sentence:
        words = as_list(f"X[{at}]", given, "words")
        if words and all(isinstance(word, tuple | list) and len(word) == 2 for word in words):
            return Sentence([token for token, _ in words], [tag for _, tag in words])
        return Sentence(words)

    return [
        given if isinstance(given, Sentence) else one(at, given)
        for at, given in enumerate(as_list("X", X, "sentences"))
    ]


def _with_trees(X: Any, y: Any, needs_tags: bool = True) -> list[Sentence]:
    sentences = _as_sentences(X)
    if y is not None:
        require_paired(sentences, y := as_list("y", y, "trees"), item_by_item=True)
        try:
            arcs = [([int(head) for head, _ in tree], [str(label) for _, label in tree]) for tree in y]
        except (TypeError, ValueError):
            raise InputError("y must have a (head, label) for each word") from None
        sentences = [Sentence(one.tokens, one.tags, *tree) for one, tree in zip(sentences, arcs, strict=True)]
    require_short(sentences)
    needed = ("heads", "labels", "tags") if needs_tags else ("heads", "labels")
    for number, one in enumerate(sentences, 1):
        absent = [name for name in needed if len(one) and getattr(one, name) is None]
        if fault := f"it has no {absent[0]}" if absent else fault_of_tree(one.heads or []):
            raise InputError(f"sentence {number:,} is not a tagged tree: {fault}")
    return sentences
