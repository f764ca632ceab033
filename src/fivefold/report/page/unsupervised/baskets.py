"""The page of `baskets`."""

from typing import Any

import numpy as np
import polars as pl

from fivefold.data.sampling import some_rows
from fivefold.report.page.blocks import Bar, Bars, Figure, Key, Section, Table, Tile, Verdict
from fivefold.report.page.language import Language, count, name_of, percent
from fivefold.report.page.plots import Plot, axis_for
from fivefold.report.page.unsupervised.common import MOST_DOTS, Run, part_note

_MOST_RULES, _MOST_BARS = 30, 12


def items_text(items: list[Any], say: Language) -> str:
    return say("between-items").join(map(name_of, items))


def share_text(share: float) -> str:
    """Supports are often tiny."""
    return percent(share) if share >= 0.01 else f"{100 * share:.2g}%"


def baskets_page(fitted: Any, n_items: int, run: Run) -> str:
    say, rules, sets = run.say, fitted.rules_, fitted.itemsets_
    sizes = {"baskets": fitted.n_baskets_, "items": n_items, "itemsets": len(sets), "rules": len(rules)}
    lead = say("baskets-lead", support=f"{100 * fitted.min_support:g}%", confidence=f"{100 * fitted.min_confidence:g}%")
    verdict = Verdict(
        "good" if len(rules) else "doubtful",
        say("headline-rules", n=len(rules), baskets=fitted.n_baskets_),
        [lead, *[say("no-rules")] * rules.is_empty()],
        [Tile(say(name), count(size)) for name, size in sizes.items()],
        [],
    )
    common = [
        Figure(
            say(f"{which}-title"),
            say("supports-guide"),
            Bars([Bar(items_text(items, say), support, share_text(support)) for items, support in own.rows()]),
        )
        for which, is_single in (("singles", True), ("sets", False))
        if len(own := sets.filter((sets["items"].list.len() == 1) == is_single).head(_MOST_BARS))
    ]
    of_rules = Section("rules", "", [_strongest(rules, say), _every_rule(rules, say)]) if len(rules) else None
    return run.page(verdict, [of_rules, Section("itemsets", "", common) if common else None])


def _strongest(rules: pl.DataFrame, say: Language) -> Figure:
    rows = [
        [items_text(left, say), items_text(right, say), share_text(support), percent(confidence), f"{lift:.2f}"]
        for left, right, support, confidence, lift, _ in rules.head(_MOST_RULES).rows()
    ]
    table = Table(list(map(say, rules.columns[:5])), rows, [2, 3, 4], stacked=True)
    return Figure(say("rules-title"), say("rules-guide"), table, note=part_note(len(rows), len(rules), say), wide=True)


def _every_rule(rules: pl.DataFrame, say: Language) -> Figure:
    support, confidence, lift = rules[some_rows(len(rules), MOST_DOTS), 2:5].to_numpy().T
    bands: Any = np.searchsorted(np.quantile(lift, [0.25, 0.5, 0.75]), lift)
    ends = {band: (f"{lift[bands == band].min():.2f}", f"{lift[bands == band].max():.2f}") for band in np.unique(bands)}
    legend = [Key(f"q{band}", f"{say('lift')} {say.span(*own)}") for band, own in ends.items()]
    plot = Plot(
        axis_for(support, say("support"), say, "share"),
        axis_for(confidence, say("confidence"), say, "share", upright=True),
    )
    plot.cloud(support, confidence, np.array([f"q{band}" for band in bands]))
    return Figure(say("every-rule-title"), say("every-rule-guide"), plot, legend, wide=True)
