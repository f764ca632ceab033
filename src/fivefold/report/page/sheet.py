"""The rows that the section on the data draws, and their columns by how much each says of the target."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fivefold.core import deadline
from fivefold.data.sampling import some_rows
from fivefold.model.evaluation import Truth
from fivefold.report.page.blocks import COLOURS, Key
from fivefold.report.page.features import Feature, strength
from fivefold.report.page.language import Language, names_of

_MOST_RANKED_CELLS = 1_500_000
_FEWEST_RANKED_ROWS, _FEWEST_RANKED_COLUMNS = 500, 100


@dataclass(eq=False)
class Sheet:
    features: list[Feature]
    n_rows: int  # here, of `n_all`
    n_all: int
    target: Feature | None = None  # it has a value in every row
    truth: Truth | None = None
    positive: int | None = None
    computed: bool = False  # the features are ours, from pictures or recordings, and mean nothing to a reader

    @cached_property
    def strengths(self) -> dict[Feature, float]:
        """Strongest first. Out of time, only the first columns are judged."""
        if self.target is None or self.truth is None:
            return {}
        rows = some_rows(self.n_rows, max(_FEWEST_RANKED_ROWS, _MOST_RANKED_CELLS // max(1, len(self.features))))
        target, weights, found = replace(self.target, source=self.target.source[rows]), self.truth.weights[rows], {}
        with deadline.within(deadline.remaining() / 5):
            for at, feature in enumerate(self.features):
                if at >= _FEWEST_RANKED_COLUMNS and deadline.expired():
                    break
                found[feature] = strength(replace(feature, source=feature.source[rows]), target, weights)
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    @property
    def ranked(self) -> list[Feature]:
        return list(self.strengths) or self.features

    @cached_property
    def class_styles(self) -> dict[int, str]:
        """Of the commonest classes; of two, the positive one is always orange."""
        assert self.target is not None
        if self.positive is not None:
            return {1 - self.positive: "c0", self.positive: "c1"}
        sizes = np.bincount(self.target.values.astype(np.intp))
        return dict(zip(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist(), COLOURS, strict=False))

    def colours(self, say: Language) -> tuple[NDArray[np.str_], list[Key]]:
        """Each row's style, by its class or by its quarter of the target; and what the styles mean."""
        if self.target is None:
            return np.full(self.n_rows, "c0"), []
        if self.target.kind != "category":
            codes = self.target.bands(4)
            styles = np.array(["q0", "q1", "q2", "q3"])[np.linspace(0, 3, codes.max() + 1).round().astype(int)]
            labels = [self.target.band_label(codes == code, say) for code in range(len(styles))]
            return styles[codes], list(map(Key, styles.tolist(), labels))
        y, named = self.target.values.astype(np.intp), list(self.class_styles)
        styles = np.full(len(self.target.levels), "rest")
        styles[named] = COLOURS[: len(named)]
        keys = list(map(Key, COLOURS, names_of(self.target.levels[code] for code in named)))
        n_others = len(np.setdiff1d(y, named))
        return styles[y], keys + [Key("rest", say("other-classes", n=n_others))] * bool(n_others)
