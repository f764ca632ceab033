"""The lists of sequences that these learners take: checking them, and laying them end to end for kernels."""

from collections.abc import Mapping
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.core.errors import InputError


def as_list(name: str, given: Any, of: str) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not np.iterable(given) or hasattr(given, "columns"):
        raise InputError(f"{name} must be a list of {of}, not a {type(given).__name__}")
    return given.to_list() if hasattr(given, "to_list") else given.tolist() if hasattr(given, "tolist") else list(given)


def as_lists(name: str, given: Any, of: str) -> list[list[Any]]:
    """A text is refused for a sentence, since it could mean its words or its characters."""
    sentences = as_list(name, given, f"sentences, each a list of {of}")
    return [one if type(one) is list else as_list(f"{name}[{at}]", one, of) for at, one in enumerate(sentences)]


def require_paired(X: list[Any], y: list[Any], *, item_by_item: bool) -> None:
    if len(X) != len(y):
        raise InputError(f"X has {len(X):,} sequences, but y has {len(y):,}")
    for at, (tokens, tags) in enumerate(zip(X, y, strict=True) if item_by_item else ()):
        if len(tokens) != len(tags):
            raise InputError(f"X[{at}] has {len(tokens):,} tokens, but y[{at}] has {len(tags):,}")


def sorted_symbols(name: str, sequences: list[list[Any]]) -> list[Any]:
    try:
        symbols = sorted(
            {symbol.item() if isinstance(symbol, np.generic) else symbol for symbol in set().union(*sequences)}
        )
    except TypeError:
        symbols = [None]
    if not all(isinstance(symbol, str | int) for symbol in symbols):
        raise InputError(f"{name} must hold texts throughout, or whole numbers throughout, and none missing")
    return symbols


def coded(sequences: list[list[Any]], symbols: list[Any]) -> NDArray[np.int64]:
    """The sequences end to end, with each item as its place among `symbols`."""
    places = {symbol: place for place, symbol in enumerate(symbols)}
    return np.fromiter(map(places.__getitem__, chain.from_iterable(sequences)), np.int64)


def starts_of(sequences: list[Any]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, sequences)], dtype=np.int64)


def cut(flat: list[Any], starts: NDArray[np.int64]) -> list[list[Any]]:
    return [flat[start:stop] for start, stop in zip(starts[:-1].tolist(), starts[1:].tolist(), strict=True)]


def even_parts(starts: NDArray[np.int64], size: int, most: int) -> list[tuple[int, int]]:
    """Runs of sequences with about `size` items or more each. They do not depend on the threads, and so sums do not."""
    count = int(np.clip(starts[-1] // size // 2 * 2, 1, most))
    edges = [0, *np.searchsorted(starts, np.arange(1, count) * starts[-1] / count).tolist(), len(starts) - 1]
    return list(pairwise(edges))
