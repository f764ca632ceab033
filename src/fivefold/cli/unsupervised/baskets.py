"""`fivefold baskets`."""

import logging
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.flags import as_flags, require
from fivefold.cli.parameters import Reading
from fivefold.cli.unsupervised.common import TERMINAL_ONLY, Job, Results
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    import polars as pl

_log = logging.getLogger(__name__)

_LONGEST_OF_TRAITS = 3  # every row of an ordinary table has a value in each column, so their sets are countless


def baskets(
    data: Annotated[
        str,
        Parameter(
            help="A basket a line; (order, item) pairs; a table of 0 and 1, or any other; or - for standard input."
        ),
    ],
    /,
    *,
    min_support: float = 0.01,
    min_confidence: float = 0.5,
    min_lift: float = 0.0,
    max_length: int | None = None,
    max_consequent: int = 1,
    max_itemsets: int = 1_000_000,
    max_rules: int = 1_000_000,
    top: int = 10,
    layout: Literal["lines", "pairs", "table"] | None = None,
    order: str | None = None,
    item: str | None = None,
    itemsets: str | None = None,
    results: Results = TERMINAL_ONLY,
    reading: Reading = DETECT,
) -> None:
    """Find the items that go together, and the rules between them.

    Parameters
    ----------
    min_support
        The least share of the baskets that must hold a set of items.
    min_confidence
        The least share of the time that a rule must be right.
    min_lift
        The least factor by which it must make its item likelier.
    max_length
        The most items in a set; for a table of categories, 3 by default.
    max_consequent
        The most items on the right of a rule.
    max_itemsets
        Stop if there are more.
    max_rules
        Stop if there are more.
    top
        How many sets and rules to list.
    layout
        How the baskets are written, if it is detected wrongly.
    order
        For pairs, the column that names the basket.
    item
        For pairs, the column that names the item.
    itemsets
        A file for the frequent itemsets, as --out is for the rules.
    """
    job = Job(baskets, locals(), {"--itemsets": itemsets})
    require("top", top, 1)
    from fivefold.data.baskets.reading import Wanted, read_baskets
    from fivefold.data.writing import write_table
    from fivefold.learners.association.estimator import AssociationRules
    from fivefold.learners.association.mining import RULES
    from fivefold.model.special.baskets import BasketModel
    from fivefold.report.page.unsupervised.baskets import baskets_page

    limits = {"max_consequent": max_consequent, "max_itemsets": max_itemsets, "max_rules": max_rules}
    estimator = AssociationRules(min_support, min_confidence, min_lift=min_lift, max_length=max_length, **limits)
    with as_flags(*RULES):
        estimator._check_parameters()
        read = read_baskets(data, Wanted(layout, order, item), reading)
        estimator.max_length = max_length or (_LONGEST_OF_TRAITS if read.layout.traits else None)
        estimator.fit(read.baskets)
    sets, rules, n_items = estimator.itemsets_, estimator.rules_, len(read.baskets.items)
    if itemsets is not None:
        write_table(_for_file(sets, itemsets), itemsets)
        _log.info(f"Wrote {sets.height:,} itemsets to {itemsets}")
    starts = read.baskets.starts
    result = {"layout": read.layout.name, "items": n_items, "itemsets": sets.height, "rules": rules.height}
    job.finish(
        BasketModel(read.baskets.n_baskets, [], read.layout, estimator._predictor),
        lambda: _for_file(rules, results.out or ""),
        lambda run: baskets_page(estimator, n_items, run),
        result | {"top_itemsets": sets.head(top).to_dicts(), "top_rules": rules.head(top).to_dicts()},
        _lines(estimator, sets, rules, top, is_singles=bool((starts[1:] - starts[:-1] < 2).all())),
    )


def _for_file(table: "pl.DataFrame", path: str) -> "pl.DataFrame":
    """Lists stay lists where the format has them."""
    from fivefold.data.writing import has_types
    from fivefold.learners.association.rules import joined

    if has_types(path):
        return table
    return table.with_columns(joined(column) for column in table if column.dtype.is_nested())


def _lines(fitted: Any, sets: "pl.DataFrame", rules: "pl.DataFrame", top: int, is_singles: bool) -> list[str]:
    from fivefold.data.formats.source import counted
    from fivefold.report.page.language import Language
    from fivefold.report.page.unsupervised.baskets import items_text, share_text

    least = f"{100 * fitted.min_support:g}% of {counted(fitted.n_baskets_, 'basket')}"
    say, length = Language("en"), f" of up to {counted(fitted.max_length, 'item')}" if fitted.max_length else ""
    lines = [f"{counted(len(sets), 'itemset')}{length} in at least {least}"]
    if sets.is_empty():
        return [*lines, "Lower --min-support to find some"]
    combined = sets.filter(sets["items"].list.len() > 1)
    rows = [
        [share_text(support), items_text(items, say)]
        for items, support in (combined if len(combined) else sets).head(top).rows()
    ]
    lines += output.aligned(("support", f"the commonest {'combinations' if len(combined) else 'items'}"), rows)
    lines += ["", f"{counted(len(rules), 'rule')} with a confidence of at least {100 * fitted.min_confidence:g}%"]
    if rules.is_empty() and is_singles:
        return [*lines, "No basket has two items: part the items by commas, or give --layout, or --order and --item"]
    if rules.is_empty():
        return [*lines, "Lower --min-confidence or --min-support to find some"]
    rows = [
        [
            f"{lift:.2f}",
            f"{confidence:.1%}",
            share_text(support),
            f"{items_text(left, say)} -> {items_text(right, say)}",
        ]
        for left, right, support, confidence, lift, _ in rules.head(top).rows()
    ]
    return lines + output.aligned(("lift", "confidence", "support", "the strongest"), rows)
