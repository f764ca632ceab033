"""One item written in several ways, such as milk and MILK."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from fivefold.base.columns import quote
from fivefold.learners.association.baskets import Baskets


def merged_spellings(baskets: Baskets, warn: Callable[[str], None]) -> Baskets:
    """Items that differ only in case, spacing or full-width forms take their commonest spelling.

    Codes of one or two characters stay apart, since there `a` may well be meant to differ from `A`.
    """
    groups: dict[str, list[int]] = defaultdict(list)
    for code, item in enumerate(baskets.items):
        if isinstance(item, str) and not (len(item) <= 2 and item.isascii()):
            groups[" ".join(unicodedata.normalize("NFKC", item).casefold().split())].append(code)
    if not (varied := [group for group in groups.values() if len(group) > 1]):
        return baskets
    uses, items = np.bincount(baskets.codes, minlength=len(baskets.items)), list(baskets.items)
    for group in varied:
        group.sort(key=lambda code: (uses[code], code))  # of equals, the one in lower case comes last
        for code in group:
            items[code] = baskets.items[group[-1]]
    rare, usual = (quote(baskets.items[varied[0][place]]) for place in (0, -1))
    more = f", and likewise for {len(varied) - 1:,} more items" * (len(varied) > 1)
    warn(f"{rare} is read as {usual}{more}; rename one if they differ")
    return Baskets.of_pairs(baskets.n_baskets, baskets.owners, items, baskets.codes)
