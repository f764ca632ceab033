"""Fitted rules, which suggest for a basket the item of the surest rule that applies and adds something."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import list_some
from fivefold.core.kernel import kernel
from fivefold.core.spans import Bytes, Int32Matrix, Int32s, Int64s
from fivefold.core.step import Step
from fivefold.learners.association.baskets import Baskets
from fivefold.learners.association.eclat import NO_ITEM, Itemsets
from fivefold.learners.association.rules import Rules

NO_RULE = -1


class _Lookup(NamedTuple):
    """The rules of one consequent and a lift of 1 or more, the surest first."""

    needs: Int32Matrix  # each one's items, padded with one that every basket has
    offers: Int32s
    starts: Int64s  # of each item's rules in `listed`: those for which it is the last needed
    listed: Int64s


@dataclass(eq=False)
class Suggestions(Step):
    _kind: ClassVar[str] = "suggestions"
    _version: ClassVar[int] = 1

    items: list[Any]  # these three are `Itemsets`
    codes: NDArray[np.int32]
    supports: NDArray[np.float64]
    parts: NDArray[np.int64]  # (3, rules), as `Rules`

    @property
    def itemsets(self) -> Itemsets:
        return Itemsets(self.items, self.codes, self.supports)

    @property
    def rules(self) -> Rules:
        return Rules(*self.parts)

    def best_rules(self, baskets: Baskets, warn: Callable[[str], None]) -> NDArray[np.int64]:
        """For each basket, the number of a rule, or NO_RULE."""
        (numbers, lookup), known = self._lookup, list(map(self._matcher.code, baskets.items))
        if unseen := [item for item, code in zip(baskets.items, known, strict=True) if code is None]:
            warn(f"items that were not seen in training count for nothing: {list_some(unseen, 3)}")
        codes = np.array([len(self.items) if code is None else code for code in known], np.int32)[baskets.codes]
        places = np.empty(baskets.n_baskets, np.int64)
        _find_best(baskets.starts, codes, lookup, np.zeros(len(self.items) + 1, np.uint8), places)
        return np.append(numbers, NO_RULE)[places]

    def offered(self, rules: NDArray[np.int64]) -> NDArray[np.object_]:
        """Each rule's item; None for NO_RULE."""
        codes = np.append(self.codes[self.rules.consequents, 0], len(self.items))[rules]
        return np.array([*self.items, None], object)[codes]

    @cached_property
    def _matcher(self) -> cells.Matcher:
        return cells.Matcher(self.items)

    @cached_property
    def _lookup(self) -> tuple[NDArray[np.int64], _Lookup]:
        rules, n_items = self.rules, len(self.items)
        figures = rules.figures(self.supports)
        numbers = np.flatnonzero(
            (self.codes[rules.consequents, 1:] == NO_ITEM).all(axis=1) & (figures["lift"] > 1 - 1e-12)
        )
        numbers = numbers[np.argsort(-figures["confidence"][numbers].round(12), kind="stable")]
        needs = self.codes[rules.antecedents[numbers]]
        keys = np.where(needs == NO_ITEM, 0, needs).max(axis=1, initial=0)
        listed = np.argsort(keys, kind="stable")
        starts = np.searchsorted(keys[listed], np.arange(n_items + 2))
        return numbers, _Lookup(needs.clip(max=n_items), self.codes[rules.consequents[numbers], 0], starts, listed)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _check(self) -> None:
        self._require(
            isinstance(self.items, list) and {type(item) for item in self.items} < {int, str}, "malformed items"
        )
        self._require_array("codes", np.int32, (None, None))
        self._require_array("supports", np.float64, self.codes.shape[:1])
        self._require_array("parts", np.int64, (3, None))
        is_item = (self.codes >= 0) & (self.codes < len(self.items))
        self._require(is_item[:, 0].all() and (is_item | (self.codes == NO_ITEM)).all(), "an item out of range")
        self._require(((self.parts >= 0) & (self.parts < len(self.codes))).all(), "a rule out of range")
        self._require((self.supports > 0).all(), "a support that is not positive")


@kernel
def _find_best(starts: Int64s, codes: Int32s, lookup: _Lookup, holds: Bytes, out: Int64s) -> None:
    """Write each basket's first rule that applies, or the number of rules. `holds` is zeros, and is overwritten."""
    for basket in range(len(out)):
        own, best = codes[starts[basket] : starts[basket + 1]], len(lookup.offers)
        for at in range(len(own)):
            holds[own[at]] = 1
        holds[len(holds) - 1] = 1
        for at in range(len(own)):
            for place in range(lookup.starts[own[at]], lookup.starts[own[at] + 1]):
                rule = lookup.listed[place]
                if rule >= best:
                    break
                applies = not holds[lookup.offers[rule]]
                for need in range(lookup.needs.shape[1]):
                    applies &= holds[lookup.needs[rule, need]] != 0
                best = rule if applies else best
        for at in range(len(own)):
            holds[own[at]] = 0
        out[basket] = best
