"""`frequent_itemsets` and `association_rules`."""

import os
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from fivefold.base.columns import Table
from fivefold.base.parameters import NONE, real, whole
from fivefold.core.errors import InputError
from fivefold.core.threads import usable_cores
from fivefold.learners.association.baskets import Baskets
from fivefold.learners.association.eclat import NO_ITEM, Itemsets, mine
from fivefold.learners.association.rules import itemsets_frame, rules_frame, rules_of

MOST = 1_000_000  # itemsets, and rules, unless the user allows more
RULES = {
    "min_support": real(0, 1, "(]"),
    "max_length": whole(1) | NONE,
    "max_itemsets": whole(1),
    "min_confidence": real(0, 1),
    "min_lift": real(0),
    "max_consequent": whole(1) | NONE,
    "max_rules": whole(1),
}


def frequent_itemsets(
    baskets: Any, min_support: float = 0.01, *, max_length: int | None = None, max_itemsets: int = MOST, **reading: Any
) -> Any:
    """The sets of items that at least the share `min_support` of the baskets hold, the commonest first.

    `baskets` is a list of lists of items, a matrix of 0 and 1, or a file or frame: a basket a line, (order, item)
    pairs, or a table with a column for each item. Of the `reading` options, `layout="lines"`, `"pairs"` or `"table"`
    says which, `order` and `item` name the columns of pairs, and the rest are those of `read_table`.

    Returns a polars frame of `items` and `support`. A set has at most `max_length` items. More sets than `max_itemsets`
    are an error.
    """
    check_settings(min_support=min_support, max_length=max_length, max_itemsets=max_itemsets)
    return itemsets_frame(_mined(baskets, min_support, max_length, max_itemsets, reading))


def association_rules(
    itemsets: Any,
    min_confidence: float = 0.5,
    *,
    min_lift: float = 0.0,
    max_consequent: int | None = 1,
    max_rules: int = MOST,
    min_support: float | None = None,
    max_length: int | None = None,
    max_itemsets: int = MOST,
    **reading: Any,
) -> Any:
    """The rules "who has the `antecedent` also has the `consequent`", the highest lift first.

    `itemsets` is what `frequent_itemsets` returned; or baskets, which it mines first, with `min_support`, `max_length`,
    `max_itemsets` and the `reading` options. A rule must hold in the share `min_confidence` of the baskets that have
    its antecedent, which must make the consequent at least `min_lift` times as likely. A consequent has at most
    `max_consequent` items.

    Returns a polars frame of `antecedent`, `consequent`, `support`, `confidence`, `lift` and `leverage`. More rules
    than `max_rules` are an error.
    """
    support = 0.01 if min_support is None else min_support
    check_settings(min_confidence=min_confidence, min_lift=min_lift, max_consequent=max_consequent, max_rules=max_rules)
    check_settings(min_support=support, max_length=max_length, max_itemsets=max_itemsets)
    if {"items", "support"} <= set(getattr(itemsets, "columns", ())):
        sets = _from_frame(itemsets, min_support or 0, max_length)
    else:
        sets = _mined(itemsets, support, max_length, max_itemsets, reading)
    return rules_frame(sets, rules_of(sets, min_confidence, min_lift, max_consequent, max_rules))


def check_settings(**settings: Any) -> None:
    for name, value in settings.items():
        RULES[name].check(name, value)


def as_baskets(given: Any, reading: Mapping[str, Any]) -> Baskets:
    if isinstance(given, Baskets):
        return given
    is_table = isinstance(given, str | os.PathLike | Mapping | Table) or hasattr(given, "columns")
    if is_table or reading.keys() - {"layout"} or reading.get("layout") not in (None, "lines"):
        return import_module("fivefold.data.baskets.reading").baskets_of(given, **reading)
    is_flags = isinstance(given, np.ndarray) and given.ndim == 2 and given.dtype.kind in "biuf" and not reading
    if hasattr(given, "tocsr") or (is_flags and np.isin(given, (0, 1)).all()):
        return Baskets.of_matrix(given)
    if is_flags:
        raise InputError("a matrix of baskets must hold 0 and 1; pass X > 0, or layout='lines' if its cells are items")
    if not isinstance(given, Iterable):
        raise InputError(f"expected baskets, as lists of items, a frame or a path, not a {type(given).__name__}")
    return Baskets.of_lists(given.to_list() if hasattr(given, "to_list") else given)


def require_baskets(baskets: Baskets) -> Baskets:
    if not baskets.n_baskets:
        raise InputError("there are no baskets")
    return baskets


def _mined(given: Any, min_support: float, max_length: int | None, most: int, reading: Mapping[str, Any]) -> Itemsets:
    return mine(require_baskets(as_baskets(given, reading)), min_support, max_length, int(most), usable_cores())


def _from_frame(frame: Any, min_support: float, max_length: int | None) -> Itemsets:
    sets, supports = Baskets.of_lists(frame["items"].to_list()), Table.of(frame).select(["support"])[0].numbers()
    lengths = np.diff(sets.starts)
    if not (lengths.all() and ((supports > 0) & (supports <= 1)).all()):
        raise InputError("each itemset needs some items, and a support above 0 and at most 1")
    codes = np.full((len(lengths), lengths.max(initial=1)), NO_ITEM, np.int32)
    codes[np.arange(codes.shape[1]) < lengths[:, None]] = sets.codes
    is_kept = (supports >= min_support * (1 - 1e-12)) & (lengths <= (max_length or codes.shape[1]))
    return Itemsets(sets.items, codes[is_kept], supports[is_kept])
