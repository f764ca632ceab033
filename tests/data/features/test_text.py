import math
import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fivefold.base.columns import Table
from fivefold.data.features import text
from fivefold.data.features.inputs import LONGEST_TEXT, InputColumns
from fivefold.data.features.text import Vocabulary

CHINESE = "[一-鿿]"


def texts_of(rows):
    table = Table.of({"t": rows})
    return InputColumns.learn(table.columns, {"t": "text"}).read(table).texts[0]


def slow_ngrams(row, subwords):
    tokens = re.findall(rf"{CHINESE}|[a-zé0-9]+|\S", row)
    found = {(token,) for token in tokens} | set(zip(["^", *tokens], tokens, strict=False))
    triples = zip(tokens, tokens[1:], tokens[2:], strict=False)
    found |= {triple for triple in triples if re.fullmatch(f"{CHINESE}+", "".join(triple))}
    for word in (re.sub(r"\d", "0", f" {token} ") for token in tokens if subwords and re.match("[a-zé0-9]", token)):
        found |= {word[start : start + size] for size in (3, 4, 5) for start in range(len(word) - size + 1)}
    return found


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("subwords", [True, False])
def test_rows_are_as_alike_as_their_weighted_sets_of_ngrams(seed, subwords, monkeypatch):
    monkeypatch.setattr(text, "_MOST_CHARACTERS_FOR_SUBWORDS", 10**9 * subwords)
    monkeypatch.setattr(text, "_CHARACTERS_A_BLOCK", 50)
    random = np.random.default_rng(seed)
    rows = ["".join(random.choice(list("aabé17  好不用,£😀"), random.integers(25))) for _ in range(30)]
    sets = [slow_ngrams(row, subwords) for row in rows]
    counts = Counter(ngram for found in sets[:20] for ngram in found)
    weights = {ngram: 1 + math.log(21 / (1 + count)) for ngram, count in counts.items() if count > 1}
    expected = np.array([[weight * (ngram in found) for ngram, weight in weights.items()] for found in sets])
    expected /= np.maximum(np.linalg.norm(expected, axis=1, keepdims=True), 1e-9)
    matrix = Vocabulary.learn(texts_of(rows[:20])).apply(texts_of(rows))
    assert matrix.shape == expected.shape and matrix.has_canonical_format
    assert_allclose((matrix @ matrix.T).toarray(), expected @ expected.T, atol=1e-6)


def test_case_width_and_spacing_do_not_matter_and_neither_does_the_batch():
    vocabulary = Vocabulary.learn(texts_of(["Free ABC 123, 你好", "free abc 123, 你好!", None]))
    matrix = vocabulary.apply(
        texts_of(["free abc 123, 你好", " FREE\tＡＢＣ\r\n１２３，　你好 ", None, "", "\ud800"])
    ).toarray()
    assert matrix[0].any() and not matrix[2:].any()
    assert_array_equal(matrix[0], matrix[1])
    assert_array_equal(vocabulary.apply(texts_of(["free abc 123, 你好"])).toarray(), matrix[:1])


@pytest.mark.parametrize("rows", [[None, None], ["a"], ["a", "b"], ["a" * 50_000, "a b " * 20_000, "ﷺ" * 30]])
def test_odd_texts_give_finite_features(rows):
    texts = texts_of(rows)
    assert texts.lengths.max() <= LONGEST_TEXT
    assert np.isfinite(Vocabulary.learn(texts).apply(texts).toarray()).all()


def test_only_the_commonest_ngrams_are_kept():
    rows = [f"always w{index % 50}" for index in range(100)]
    assert (Vocabulary.learn(texts_of(rows), most=5).weights == 1).all()
