from itertools import product

import numpy as np
import pytest

import fivefold as ff
from fivefold.learners.structured.parser import eisner, features
from fivefold.learners.structured.parser.perceptron import N_TRIPLES
from fivefold.learners.structured.sentence import fault_of_tree

TOY = [
    ff.Sentence(["the", noun, verb], ["DET", "NOUN", "VERB"], [2, 3, 0], ["det", "nsubj", "root"])
    for noun in ("cat", "dog")
    for verb in ("runs", "sleeps")
]


def is_projective(heads):
    spans = [sorted((word, head)) for word, head in enumerate(heads, 1)]
    return not any(a < c < b < d for a, b in spans for c, d in spans)


@pytest.mark.parametrize("n", range(1, 7))
def test_the_decoder_equals_brute_force(n):
    random = np.random.default_rng(n)
    trees = [heads for heads in product(range(n + 1), repeat=n) if not fault_of_tree(heads) and is_projective(heads)]
    assert len(trees) == [1, 2, 7, 30, 143, 728][n - 1]
    triples, chart = random.normal(size=N_TRIPLES).astype(np.float32), eisner.new_chart(n + 1)

    def score(heads):
        total = 0
        for word, head in enumerate(heads, 1):
            between = [other for other in range(min(word, head) + 1, max(word, head)) if heads[other - 1] == head]
            inner = min(between, key=lambda other: abs(other - word), default=None)
            total += chart.arcs[head, word]
            if head:
                total += chart.siblings[inner, word] if inner else chart.firsts[head, word]
                total += triples[
                    features.triple.py_func(
                        tags[head], tags[inner] if inner else features.ROOT_TAG, tags[word], head < word
                    )
                ]
        return total

    for _ in range(8):
        chart.arcs[:], chart.firsts[:], chart.siblings[:] = random.normal(size=(3, n + 1, n + 1))
        tags, heads = random.integers(4, size=n + 1), np.zeros(n + 1, np.int32)
        eisner.best_tree(chart, features.Words(tags, tags, tags, tags), triples, heads)
        assert tuple(heads[1:]) == max(trees, key=score)


def test_any_input_gets_one_tree_with_one_root_label():
    parser, random = ff.DependencyParser().fit(TOY), np.random.default_rng(0)
    assert parser.predict([one.tokens for one in TOY]) == TOY and parser.evaluate(TOY) == {"uas": 1, "las": 1}
    sentences = [random.choice(["the", "cat", "雨", "?"], n).tolist() for n in (0, 1, 2, 9, 60)]
    for one in parser.predict([*sentences, [("x", "NEW"), ("y", "VERB")]]):
        assert fault_of_tree(one.heads) is None and [head == 0 for head in one.heads] == [
            label == "root" for label in one.labels
        ]


def test_trees_may_come_as_pairs():
    X, y = (
        [list(zip(*(getattr(one, name) for name in names), strict=True)) for one in TOY]
        for names in (("tokens", "tags"), ("heads", "labels"))
    )
    assert ff.DependencyParser().fit(X, y).predict(X) == TOY


def test_a_tree_is_drawn():
    assert TOY[0].draw() == "runs (VERB, root)\n└─ cat (NOUN, nsubj)\n   └─ the (DET, det)"
    texts = [text.get_text() for text in ff.plot.dependency_tree(TOY[0]).axes[0].texts]
    assert sorted(texts) == sorted([*TOY[0].tokens, *TOY[0].tags, *TOY[0].labels])


@pytest.mark.parametrize(("name", "part", "least"), [("en_atis", "train", 0.92), ("zh_gsdsimp", "dev", 0.65)])
def test_the_treebanks(shared_data, name, part, least):
    train, test = (ff.read_conllu(shared_data / "special" / f"{name}-{one}.conllu.gz") for one in (part, "test"))
    assert ff.DependencyParser(max_iter=3).fit(train).score(test) >= least


@pytest.mark.parametrize(
    ("sentence", "words"),
    [
        (["raw"], "no heads"),
        (ff.Sentence(["a", "b"], ["X", "X"], [0, 0], ["r", "r"]), "2 words have the head 0"),
        (ff.Sentence([*"abc"], [*"XXX"], [0, 3, 2], [*"rrr"]), "circle"),
        (["a"] * 401, "the limit is 400"),
    ],
)
def test_bad_input_is_named(sentence, words):
    with pytest.raises(ff.InputError, match=words):
        ff.DependencyParser().fit([*TOY, sentence])
