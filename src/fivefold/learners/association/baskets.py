"""Baskets in the one form that mining takes."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.base.columns import quote
from fivefold.core.errors import InputError


class Baskets(NamedTuple):
    """Basket b holds the items `codes[starts[b] : starts[b + 1]]`, each once and in order."""

    items: list[Any]  # sorted; all numbers or all text
    starts: NDArray[np.int64]
    codes: NDArray[np.int32]

    @property
    def n_baskets(self) -> int:
        return len(self.starts) - 1

    @property
    def owners(self) -> NDArray[np.int64]:
        return np.arange(self.n_baskets).repeat(np.diff(self.starts))

    @classmethod
    def of_pairs(cls, n_baskets: int, owners: NDArray[Any], items: Sequence[Any], codes: NDArray[Any]) -> "Baskets":
        """Basket `owners[i]` holds `items[codes[i]]`. A missing item, or a code of -1, is none."""
        items, places = in_order(items)
        codes, width = places[codes], max(len(items), 1)
        keys = np.sort((owners.astype(np.int64) * width + codes)[codes >= 0])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        return cls(items, np.searchsorted(keys, np.arange(n_baskets + 1) * width), (keys % width).astype(np.int32))

    @classmethod
    def of_lists(cls, baskets: Iterable[Any]) -> "Baskets":
        lists = [
            basket if type(basket) is list else _as_list(basket, number) for number, basket in enumerate(baskets, 1)
        ]
        try:
            seen = {item: code for code, item in enumerate(dict.fromkeys(chain.from_iterable(lists)))}
        except TypeError:
            raise InputError("an item must be a text or a number, not a list or a dict") from None
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        codes = np.fromiter(map(seen.__getitem__, chain.from_iterable(lists)), np.int64, lengths.sum())
        return cls.of_pairs(len(lists), np.arange(len(lists)).repeat(lengths), list(seen), codes)

    @classmethod
    def of_matrix(cls, matrix: Any) -> "Baskets":
        """Dense or sparse, with a column for each item, which is known by its number."""
        owners, codes = (matrix > 0).nonzero()
        return cls.of_pairs(matrix.shape[0], owners, range(matrix.shape[1]), codes)


def _as_list(basket: Any, number: int) -> list[Any]:
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        if cells.is_missing(basket):
            return []
        raise InputError(f"basket {number} is {quote(basket)}, and must be a list of items, like ['milk', 'bread']")
    return basket.tolist() if isinstance(basket, np.ndarray) else list(basket)


def in_order(items: Sequence[Any]) -> tuple[list[Any], NDArray[np.int64]]:
    """The distinct items sorted; and the place among them of each given one, and then -1, as for a missing one."""
    plain = [
        None if cells.is_missing(item) else item.item() if isinstance(item, np.generic) else item for item in items
    ]
    if all(item is None or isinstance(item, int) or (isinstance(item, float) and item.is_integer()) for item in plain):
        plain = [item if item is None else int(item) for item in plain]
    else:
        plain = [item if item is None or type(item) is str else cells.as_text(item) for item in plain]
    places = {item: place for place, item in enumerate(sorted(set(plain) - {None}))}  # type: ignore[type-var]
    return list(places), np.array([*(places.get(item, -1) for item in plain), -1], np.int64)
