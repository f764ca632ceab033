"""Binning a matrix once for many fits, as a search does with each fold."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import aligned_empty
from fivefold.engines.trees.binning import Binned, bin_matrix

_MOST_KEPT = 6

_in_use: ContextVar[tuple[Any, dict[Any, Binned]] | None] = ContextVar("bins", default=None)


@contextmanager
def reusing_bins(X: Any, kept: dict[Any, Binned]) -> Iterator[None]:
    """Fits on this very `X`, which must not change, keep their bins in `kept` and look there first."""
    token = _in_use.set((X, kept))
    try:
        yield
    finally:
        _in_use.reset(token)


def bins_of(
    X: Any,
    categorical: NDArray[np.bool_],
    weights: NDArray[np.float64] | None,
    max_bins: int | None,
    n_threads: int,
    fewest_rows: int = 1,
    by_row: bool = False,
    with_rare: bool = False,
) -> Binned:
    """As `bin_matrix`."""
    matrix, kept = _in_use.get() or (None, {})
    settings = max_bins, n_threads, fewest_rows, by_row, with_rare
    if matrix is not X:
        return bin_matrix(X, categorical, weights, *settings)
    masses = None if weights is None else zlib.crc32(weights.tobytes())
    key = categorical.tobytes(), masses, max_bins, fewest_rows, by_row, with_rare
    binned = kept.get(key) or bin_matrix(X, categorical, weights, *settings)
    if len(kept) < _MOST_KEPT:
        kept[key] = binned
    if not len(binned.spare_starts):
        return binned
    codes = aligned_empty(len(binned.codes), np.uint8)  # each fit writes to the spare columns
    codes[: binned.spare_starts[0]] = binned.codes[: binned.spare_starts[0]]
    return binned._replace(codes=codes)
