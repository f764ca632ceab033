"""The histogram as a density. With bins of width h from an origin, in each column:

    p(x) = the share of the rows in x's bin / the bin's volume

It costs n log n. Only bins that hold rows are kept, so memory never grows past the rows, however fine the bins.

The rules for h, from n rows of d columns, a column's deviation σ and the range IQR between its quartiles:

    scott     3.49 σ n^(−1 / (d + 2))  (Scott, 1979)            sturges   range / (log₂ n + 1)
    fd        2 IQR n^(−1 / (d + 2))   (Freedman and Diaconis)  sqrt      range / √n
"""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.parameters import NONE, Rule, one_of
from fivefold.core.errors import InputError
from fivefold.learners.density.estimator import Density, effective_count, spreads
from fivefold.learners.density.predictors import MOST_BINS_FROM_ORIGIN, Bins, Floats, keys_of

_MOST_LISTED_EDGES = 10**7


def _numbers(description: str, least: float) -> Rule:
    def accepts(value: Any) -> bool:
        is_flat = np.asarray(value, object).ndim <= 1 and all(map(np.isscalar, np.asarray(value, object).flat))
        array = np.asarray(value if is_flat else None)
        return array.dtype.kind in "iuf" and bool(((least < array) & (array < math.inf)).all())

    return Rule(f"{description}, or one for each column", accepts)


class HistogramDensity(Density):
    """A density that is flat within each bin.

    `width` is a number, one for each column, or a rule: "scott", "fd", "sturges", "sqrt", or "auto" for the finer of
    "fd" and "sturges", where "fd" counts as at least half of "sqrt". `origin` is an edge of some bin; by default each
    column's least value. A bin holds its left edge. With a rule and no origin, the bins span the data exactly and the
    last holds its right edge too, as in NumPy.

    Fitted: `width_` and `origin_` for each column, and `bin_edges_`, a list of each column's edges.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "width": one_of("auto", "scott", "fd", "sturges", "sqrt") | _numbers("a positive number", 0),
        "origin": NONE | _numbers("a number", -math.inf),
    }
    _predictor: Bins

    def __init__(self, *, width: Any = "auto", origin: Any = None) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the rows in their bins. `y` is ignored."""
        rows, shares = self._rows_and_shares(X, sample_weight)
        low, high = rows.min(axis=0).astype(np.float64), rows.max(axis=0).astype(np.float64)
        origins, closed = low if self.origin is None else self._by_column("origin"), np.full(len(low), np.nan)
        with np.errstate(over="ignore", invalid="ignore"):
            widths = (
                self._by_rule(rows, shares, high - low) if isinstance(self.width, str) else self._by_column("width")
            )
            if isinstance(self.width, str) and self.origin is None:
                closed = np.maximum(np.ceil((high - low) / widths - 1e-9), 1)
                widths = np.where(high > low, (high - low) / closed, widths)
                origins = np.where(high > low, low, low - widths / 2)
            if not (np.maximum(np.abs(high - origins), np.abs(low - origins)) / widths < MOST_BINS_FROM_ORIGIN).all():
                raise InputError("the bins are too narrow for rows so far from their origin; give a larger width")
        blank = Bins(origins, widths, closed, np.empty((0, len(low)), np.int64), np.empty(0))
        cells = blank.cells_of(rows)
        _, firsts, places = np.unique(keys_of(cells), return_index=True, return_inverse=True)
        self.origin_, self.width_ = origins.copy(), widths.copy()
        self._predictor = Bins(origins, widths, closed, cells[firsts], np.bincount(places, shares).astype(np.float64))
        return self

    @property
    def bin_edges_(self) -> list[Floats]:
        """Each column's edges, from the first bin that holds a row to the last."""
        self._require_fitted()
        firsts, lasts = self._predictor.cells.min(axis=0), self._predictor.cells.max(axis=0)
        if (lasts - firsts).max() > _MOST_LISTED_EDGES:
            raise AttributeError("there are too many edges to list as bin_edges_; use origin_ and width_")
        columns = zip(self.origin_, self.width_, firsts, lasts, strict=True)
        return [origin + width * np.arange(first, last + 2) for origin, width, first, last in columns]

    def _by_column(self, name: str) -> Floats:
        values = np.array(getattr(self, name), np.float64)
        if values.shape not in ((), (self.n_features_in_,)):
            raise InputError(f"{name} has {len(values)} numbers, but X has {self.n_features_in_} columns")
        return np.broadcast_to(values, self.n_features_in_).copy()

    def _by_rule(self, rows: Any, shares: Floats, ranges: Floats) -> Floats:
        n, d = effective_count(shares), rows.shape[1]
        (deviations, quartile_ranges), rate = spreads(rows, shares), n ** (-1 / (d + 2))
        sturges, fd = ranges / (math.log2(n) + 1), 2 * quartile_ranges * rate
        scott = (24 * math.sqrt(math.pi)) ** (1 / 3) * deviations * math.sqrt(1 - 1 / max(n, 1)) * rate
        rules = {"scott": scott, "fd": fd, "sturges": sturges, "sqrt": ranges / math.sqrt(n)}
        widths = np.minimum(np.maximum(fd, rules["sqrt"] / 2), sturges) if self.width == "auto" else rules[self.width]
        return np.where(widths > 0, widths, np.where(ranges > 0, sturges, np.maximum(1, 1e-12 * np.abs(rows[0]))))
