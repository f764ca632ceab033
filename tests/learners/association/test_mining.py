from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import fivefold as ff


def random_baskets(seed):
    random = np.random.default_rng(seed)
    flags = random.random((random.integers(1, 200), 8)) < random.random(8)
    return flags, [np.flatnonzero(row).tolist() for row in flags]


def supports_of(flags, least):
    every = (items for size in range(1, 9) for items in combinations(range(8), size))
    return {items: share for items in every if (share := flags[:, items].all(axis=1).mean()) >= least}


def as_dict(frame):
    return {tuple(items): support for items, support in frame.rows()}


@pytest.mark.parametrize("seed", range(25))
def test_itemsets_and_rules_equal_brute_force(seed):
    (flags, baskets), least, longest = (
        random_baskets(seed),
        [0.0213, 0.1013, 0.3013][seed % 3],
        [None, 1, 2, 3][seed % 4],
    )
    supports = {items: share for items, share in supports_of(flags, least).items() if len(items) <= (longest or 8)}
    found = ff.frequent_itemsets(baskets, min_support=least, max_length=longest)
    assert as_dict(found) == pytest.approx(supports) and found["support"].is_sorted(descending=True)
    expected = {}
    for whole, both in supports.items():
        for right in (right for size in range(1, len(whole)) for right in combinations(whole, size)):
            a, b = supports[left := tuple(item for item in whole if item not in right)], supports[right]
            if both / a >= 0.6013:
                expected[left, right] = pytest.approx([both, both / a, both / a / b, both - a * b])
    rules = ff.association_rules(found, min_confidence=0.6013, max_consequent=None)
    assert {(tuple(left), tuple(right)): figures for left, right, *figures in rules.rows()} == expected
    assert rules.columns == ["antecedent", "consequent", "support", "confidence", "lift", "leverage"]


def test_groceries(shared_data):
    path = shared_data / "special/groceries.csv.gz"
    assert len(ff.frequent_itemsets(path, min_support=0.01)) == 333
    assert len(ff.frequent_itemsets(path, min_support=0.001)) == 13_492
    rules = ff.association_rules(ff.frequent_itemsets(path, min_support=0.006), min_confidence=0.25)
    assert len(rules) == 463 and rules.equals(ff.association_rules(path, min_support=0.006, min_confidence=0.25))


def test_every_form_in_memory_gives_the_same():
    flags, baskets = random_baskets(1)
    flags, baskets = flags[flags.any(axis=1)], list(filter(None, baskets))
    expected = as_dict(ff.frequent_itemsets(baskets, 0.1))
    pairs = [(f"o{number}", item) for number, basket in enumerate(baskets) for item in basket * 2]
    forms = [
        flags,
        flags.astype(int),
        sparse.csr_array(flags),
        map(set, baskets),
        pd.Series(baskets),
        pl.Series(baskets),
    ]
    forms += [pd.DataFrame(pairs, columns=["order", "item"]), pl.DataFrame({"things": baskets})]
    for form in forms:
        assert as_dict(ff.frequent_itemsets(form, 0.1)) == expected
    assert as_dict(ff.frequent_itemsets(pairs, 0.1, layout="pairs")) == expected
    named = {tuple(f"i{item}" for item in items): share for items, share in expected.items()}
    for library in (pd, pl):
        assert as_dict(ff.frequent_itemsets(library.DataFrame({f"i{j}": flags[:, j] for j in range(8)}), 0.1)) == named


def test_a_value_on_a_threshold_is_kept():
    for count in range(1, 100):
        baskets = [["a", "b"]] * count + [["a"]] * (100 - count)
        rules = ff.association_rules(baskets, min_support=count / 100, min_confidence=count / 100, min_lift=1)
        assert len(rules) == 2


def test_nothing_frequent_gives_empty_frames():
    found = ff.frequent_itemsets([["a"], ["b"], []], min_support=0.9)
    assert found.schema == {"items": pl.List(pl.String), "support": pl.Float64}
    assert found.is_empty() and ff.association_rules(found).is_empty()


@pytest.mark.parametrize("n_items", [7, 30, 3000])
def test_an_explosion_stops_at_the_limit_and_says_what_to_raise(n_items):
    baskets = [list(range(n_items))] * 3
    with pytest.raises(ff.InputError, match=r"more than 126 .* raise min_support"):
        ff.frequent_itemsets(baskets, max_itemsets=126)
    assert len(ff.frequent_itemsets([basket[:7] for basket in baskets], max_itemsets=127)) == 127
    with pytest.raises(ff.InputError, match=r"more than 10 rules; raise min_confidence"):
        ff.association_rules([basket[:7] for basket in baskets], max_rules=10)


def test_a_search_that_outgrows_its_first_room():
    flags = np.random.default_rng(0).random((9000, 700)) < 0.1
    found, pairs = ff.frequent_itemsets(flags, 0.0105, max_length=2), np.triu(flags.T @ flags.astype(np.float32))
    assert sorted((found["support"] * 9000).round()) == sorted(pairs[pairs >= 95])
    assert len(ff.frequent_itemsets([list(range(16))], 1)) == 2**16 - 1


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda: ff.frequent_itemsets([["a"]], min_support=5), "min_support must be"),
        (lambda: ff.frequent_itemsets(["milk,bread"]), "must be a list of items"),
        (lambda: ff.frequent_itemsets([]), "no baskets"),
        (lambda: ff.frequent_itemsets(np.array([[3, 7]])), "0 and 1"),
        (lambda: ff.association_rules(ff.frequent_itemsets([["a", "b"]])[1:]), "lack some of their own subsets"),
    ],
)
def test_refusals(call, complaint):
    with pytest.raises(ff.InputError, match=complaint):
        call()


@pytest.mark.parametrize("seed", range(5))
def test_a_suggestion_comes_from_the_surest_rule_that_applies(seed):
    _, baskets = random_baskets(seed)
    model = ff.AssociationRules(0.05, 0.3).fit(baskets)
    rules = [rule for rule in model.rules_.rows() if rule[4] > 1 - 1e-12]
    for basket, item in zip(baskets, model.predict(baskets), strict=True):
        offers = [(rule[3], rule[1][0]) for rule in rules if set(rule[0]) <= set(basket) and rule[1][0] not in basket]
        assert item in ({offer for sureness, offer in offers if sureness > max(offers)[0] - 1e-9} or {None})
