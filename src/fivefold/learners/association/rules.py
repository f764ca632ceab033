"""Association rules (Agrawal, Imieliński and Swami, 1993): each way to part a frequent set into A → B.

support      P(A and B)                   lift       confidence / P(B)
confidence   P(A and B) / P(A)            leverage   P(A and B) − P(A) P(B)
"""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError
from fivefold.learners.association.eclat import NO_ITEM, Itemsets

_ROUNDING = 1 - 1e-12  # so that a rule exactly on a threshold is kept


class Rules(NamedTuple):
    """As rows of the itemsets; the highest lift first."""

    antecedents: NDArray[np.int64]
    consequents: NDArray[np.int64]
    wholes: NDArray[np.int64]

    def figures(self, supports: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        left, right, both = (supports[rows] for rows in self)
        return {
            "support": both,
            "confidence": both / left,
            "lift": both / (left * right),
            "leverage": both - left * right,
        }


def rules_of(sets: Itemsets, min_confidence: float, min_lift: float, max_consequent: int | None, most: int) -> Rules:
    # A set's key is the sum of a random 64-bit number for each item (Zobrist, 1970), so a part's is a subtraction.
    numbers = np.append(
        np.random.default_rng(0xBA5_CE75).integers(2**64, size=len(sets.items), dtype=np.uint64), np.uint64(0)
    )
    terms, lengths = numbers[sets.codes.clip(max=len(sets.items))], (sets.codes != NO_ITEM).sum(axis=1)
    keys = terms.sum(axis=1)
    by_key = np.argsort(keys)
    sorted_keys, parts, total = keys[by_key], [np.empty((3, 0), np.int64)], 0

    def rows_with(wanted: NDArray[np.uint64]) -> NDArray[np.int64]:
        rows = by_key[np.searchsorted(sorted_keys, wanted).clip(max=len(keys) - 1)]
        if (keys[rows] != wanted).any():
            raise InputError("the itemsets lack some of their own subsets; pass all that frequent_itemsets returned")
        return rows

    for length in range(2, sets.codes.shape[1] + 1):
        wholes = np.flatnonzero(lengths == length)
        for size in range(1, min(max_consequent or length, length - 1) + 1):
            own_terms, own_keys, has_a_rule = terms[wholes], keys[wholes], np.zeros(len(wholes), bool)
            for places in combinations(range(length), size) if len(wholes) else ():
                right = own_terms[:, places].sum(axis=1)
                antecedents = rows_with(own_keys - right)
                is_sure = sets.supports[wholes] >= min_confidence * _ROUNDING * sets.supports[antecedents]
                rules = Rules(antecedents[is_sure], rows_with(right[is_sure]), wholes[is_sure])
                parts.append(np.array(rules)[:, rules.figures(sets.supports)["lift"] >= min_lift * _ROUNDING])
                has_a_rule |= is_sure
                if (total := total + parts[-1].shape[1]) > most:
                    raise InputError(
                        f"there are more than {most:,} rules; raise min_confidence, min_lift or min_support, or raise "
                        "max_rules"
                    )
            wholes = wholes[has_a_rule]  # a longer consequent is never surer
    rules = Rules(*np.hstack(parts))
    order = np.lexsort((rules.consequents, rules.wholes, -rules.figures(sets.supports)["lift"].round(12)))
    return Rules(*(rows[order] for rows in rules))


def lists_of(sets: Itemsets, name: str, rows: Any = slice(None)) -> Any:
    """Some of the sets, as a polars column of lists."""
    import polars as pl

    codes = sets.codes[rows]
    is_item = codes != NO_ITEM
    items = pl.Series(
        name, sets.items, pl.Int64 if sets.items and type(sets.items[0]) is int else pl.String, strict=False
    )
    if not len(codes):
        return pl.Series(name, [], pl.List(items.dtype))
    padded = items.gather(np.where(is_item, codes, 0).ravel()).reshape(codes.shape).arr.to_list()
    return padded.to_frame().select(pl.first().list.head(pl.lit(pl.Series(is_item.sum(axis=1))))).to_series()


def itemsets_frame(sets: Itemsets) -> Any:
    import polars as pl

    return pl.DataFrame([lists_of(sets, "items"), pl.Series("support", sets.supports)])


def rules_frame(sets: Itemsets, rules: Rules) -> Any:
    import polars as pl

    sides = lists_of(sets, "antecedent", rules.antecedents), lists_of(sets, "consequent", rules.consequents)
    return pl.DataFrame([*sides, *(pl.Series(*figure) for figure in rules.figures(sets.supports).items())])


def joined(lists: Any) -> Any:
    """A column of lists as text, for a CSV file or a terminal."""
    import polars as pl

    return lists.cast(pl.List(pl.String)).list.join(", ")
