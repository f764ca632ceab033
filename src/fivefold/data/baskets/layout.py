"""How a table's columns become baskets. It is learnt once, and kept with a model."""

import re
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import CellTypeError, Column, Table, list_some
from fivefold.core.errors import InputError, Warn
from fivefold.core.step import Step
from fivefold.data.baskets.lines import FLAGS, are_numbered, is_flag, split_items
from fivefold.data.counters import named_as_id
from fivefold.data.roles import role_of
from fivefold.data.spelling import Spellings
from fivefold.learners.association.baskets import Baskets

LAYOUTS = ("lines", "pairs", "table")

_ORDER = re.compile(
    r"(?i).*(order|invoice|transaction|basket|cart|receipt|ticket|bill|订单|单号|小票|交易|流水).*|t_?id"
)
_ITEM = re.compile(r"(?i).*(item|product|article|goods|sku|stock|description|商品|产品|物品|品名|菜品|货品).*")
_NEITHER = re.compile(r"(?i).*(date|time|price|quantity|qty|amount|count|total|日期|时间|价|数量|金额).*")
_MOST_PLAIN_VALUES = 10  # a number with more is cut into thirds


@dataclass(eq=False)
class Layout(Step):
    _kind: ClassVar[str] = "basket_layout"
    _version: ClassVar[int] = 1

    name: str  # of LAYOUTS
    order: str | None = None  # the column that names the baskets
    item: str | None = None  # for pairs
    flags: list[str] = field(default_factory=list)  # for a table: the columns that are items
    traits: dict[str, list[float] | None] = field(default_factory=dict)  # and the others, with any cuts
    spellings: Spellings = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        if not self.item:
            return [*self.flags, *self.traits]
        return [self.item] if self.order is None else [self.order, self.item]

    def baskets(self, written: Table, typed: Table) -> tuple[Baskets, list[Any] | None]:
        """And their names, if they have any."""
        if self.item is not None:
            return _of_pairs(written, self.order, self.item)
        owners, codes, items = [np.empty(0, np.int64)], [np.empty(0, np.int64)], list[str]()
        for name, as_written, column in zip(
            self.columns, written.select(self.columns), typed.select(self.columns), strict=True
        ):
            if name in self.flags:
                own, places = [name], _ticks(column if column.stored_as == "number" else as_written) - 1
            else:
                own, places = _traits(name, self.traits[name], as_written, column)
            owners.append(rows := np.flatnonzero(places >= 0))
            codes.append(places[rows] + len(items))
            items += own
        names = _cells(written.select([self.order])[0]) if self.order is not None and written.has(self.order) else None
        return Baskets.of_pairs(written.n_rows, np.concatenate(owners), items, np.concatenate(codes)), names

    def _check(self) -> None:
        self._require(self.name in LAYOUTS, "an unknown layout")
        self._require(all(cuts is None or len(cuts) in (1, 2) for cuts in self.traits.values()), "malformed cuts")


def layout_of(
    written: Table, typed: Table, name: str | None, order: str | None, item: str | None, warn: Warn
) -> Layout:
    """`name`, `order` and `item` are what the user said, if anything."""
    order, item = (given and written.select([given])[0].name for given in (order, item))
    if order is not None and order == item:
        raise InputError(f"column {order!r} cannot be both the order and the item")
    lists = [column.name for column in written.columns if _holds_lists(column)]
    if name != "table" and item is None and lists:
        return Layout("pairs", order or _named_like(_ORDER, written, lists[0]), lists[0])
    flags = [
        column.name
        for column in typed.columns
        if column.name != order and column.name not in lists and _holds_flags(column)
    ]
    if name == "pairs" or item is not None or (name is None and 2 * len(flags) <= len(written.columns)):
        pairs = _as_pairs(written, order, item, is_certain=name == "pairs" or (order, item) != (None, None))
        if pairs is not None:
            return pairs
    # Among other columns, or where few cells are 0, a count is no quantity of an item.
    if 2 * len(flags) < len(written.columns) or np.mean([_ticks(one).mean() for one in typed.select(flags)]) > 0.6:
        flags = [column.name for column in typed.select(flags) if len(column.distinct.values) <= 2]
    return _as_table(typed, flags, order, warn, is_asked=name == "table")


def _named_like(pattern: re.Pattern[str], table: Table, other: str | None) -> str | None:
    """Of several, a name comes before a code."""
    names = [name for name in table.names if name != other and pattern.fullmatch(name) and not _NEITHER.fullmatch(name)]
    if pattern is _ITEM:
        names = [name for name in names if not named_as_id(name) and "code" not in name.lower()] or names
        names = [name for name in names if re.search("(?i)name|名", name)] or names
    elif len(names) > 1:
        names = [name for name in names if named_as_id(name)]
    return names[0] if len(names) == 1 else None


def _as_pairs(table: Table, order: str | None, item: str | None, is_certain: bool) -> Layout | None:
    order = order or _named_like(_ORDER, table, item)
    item = item or _named_like(_ITEM, table, order)
    if len(table.columns) == 1 and order is None:
        return Layout("pairs", None, table.names[0])
    if len(table.columns) == 2 and (rest := [name for name in table.names if name not in (order, item)]):
        first = table.columns[0]
        if (
            is_certain
            or order
            or item
            or named_as_id(first.name)
            or _comes_in_runs(first)
            or (first.name == "column_1" and are_numbered(list(map(cells.as_text, first.distinct.values[:5000]))))
            or _lists_items(table.columns[1])
        ):
            order, item = order or rest[0], item or rest[-1]
    if item is not None and (order is not None or _lists_items(table.select([item])[0])):
        return Layout("pairs", order, item)
    if is_certain or (order is not None and _comes_in_runs(table.select([order])[0])):
        raise InputError(
            f"name the columns of the pairs with --order and --item; the data has {list_some(table.names, 12)}"
        )
    return None


def _as_table(table: Table, flags: list[str], order: str | None, warn: Warn, is_asked: bool) -> Layout:
    roles = {column.name: role_of(column) for column in table.columns if column.name not in (*flags, order)}
    if order is None and roles:
        first = table.columns[0]
        is_lone_label = list(roles) == [first.name] and len(flags) > 1 and len(first.distinct.values) == len(first)
        order = next(
            (name for name in roles if roles[name] == "id" or named_as_id(name)), first.name if is_lone_label else None
        )
    traits = {
        name: _cuts(table.select([name])[0])
        for name in roles
        if name != order and roles[name] in ("number", "category")
    }
    if unused := [name for name in roles if name != order and name not in traits]:
        warn(f"no items come from {list_some(unused)}: only flags, categories and numbers give any")
    if not (flags or traits):
        raise InputError("no column holds items; give a basket a line, (order, item) pairs, or a table of 0 and 1")
    if traits and not is_asked:
        warn("each row is taken for a basket, and each column=value for an item; for pairs, give --order and --item")
    return Layout("table", order, None, flags, traits)


def _holds_lists(column: Column) -> bool:
    try:
        column.distinct if column.stored_as == "other" else None  # noqa: B018 (it raises for nested cells)
    except CellTypeError:
        return True
    return False


def _holds_flags(column: Column) -> bool:
    """Or what may be quantities."""
    values, codes = column.distinct
    if all(is_flag(cells.as_text(value).strip()) for value in values):
        return not any(cells.as_text(value).strip().lower() == "none" for value in values)
    if column.stored_as != "number" or not all(value >= 0 and value % 1 == 0 for value in values):
        return False
    return bool(np.append(np.array(values) == 0, True)[codes].mean() > 0.25) and not named_as_id(column.name)


def _ticks(column: Column) -> Any:
    values, codes = column.distinct
    ticks = [FLAGS.get(cells.as_text(value).strip().lower(), cells.as_number(value)) for value in values]
    if None in ticks:
        raise InputError(f"column {column.name!r} holds {list_some([values[ticks.index(None)]])}; write 1 or 0")
    return (np.array([*ticks, 0], np.float64) > 0).astype(np.int64)[codes]


def _cuts(column: Column) -> list[float] | None:
    if column.stored_as != "number" or len(column.distinct.values) <= _MOST_PLAIN_VALUES:
        return None
    numbers = column.numbers()
    return np.unique(np.quantile(numbers[np.isfinite(numbers)], [1 / 3, 2 / 3], method="lower")).tolist()


def _traits(name: str, cuts: list[float] | None, written: Column, typed: Column) -> tuple[list[str], Any]:
    """The items that a column gives, and each row's, or -1."""
    if cuts is None:
        values, codes = (typed if typed.stored_as == "number" else written).distinct
        return [f"{name}={cells.as_text(value).strip()}" for value in values], codes
    numbers, marks = typed.numbers(), [cells.as_text(cut) for cut in cuts]
    between = [f"{marks[0]}<{name}<={marks[-1]}"] * (len(marks) - 1)
    items = [f"{name}<={marks[0]}", *between, f"{name}>{marks[-1]}"]
    return items, np.where(np.isfinite(numbers), np.searchsorted(cuts, numbers), -1)


def _comes_in_runs(column: Column) -> bool:
    """As an order's lines do: many values, each in rows that are together."""
    values, codes = column.distinct
    n_changes = int(np.count_nonzero(np.diff(codes)))
    return len(column) > len(values) > max(2, len(column) / 100) and n_changes < 1.1 * len(values)


def _lists_items(column: Column) -> bool:
    """Whether its cells are several items each, which recur in other company. A name with a comma does not."""
    texts = [value for value in column.distinct.values[:5000] if isinstance(value, str)]
    lists = [split_items(text) for text in texts]
    parts = [part for own in lists for part in own]
    return 3 * sum(len(own) > 1 for own in lists) > len(lists) and len(set(parts)) < 0.8 * len(parts)


def _cells(column: Column) -> list[Any]:
    return column.data.to_list() if hasattr(column.data, "to_list") else column.data.tolist()


def baskets_in(column: Column) -> Baskets:
    """Each cell is a basket: a list, or a text that lists its items."""
    return Baskets.of_lists(
        split_items(cell) if isinstance(cell, str) else [cell] if cells.is_number(cell) else cell
        for cell in _cells(column)
    )


def _of_pairs(table: Table, order: str | None, item: str) -> tuple[Baskets, list[Any] | None]:
    (column,) = table.select([item])
    if order is None:
        return baskets_in(column), None
    names, places = _tidy(table.select([order])[0])
    if n_nameless := int(np.count_nonzero(places < 0)):
        raise InputError(
            f"column {order!r} is empty in {n_nameless:,} of {len(places):,} rows, first in row {places.argmin() + 1}; "
            "give every row its order, or remove those rows"
        )
    firsts = np.sort(np.unique(places, return_index=True)[1])
    owners = np.argsort(places[firsts])[places]
    if _holds_lists(column) or (len(names) == len(places) and _has_separators(column)) or _lists_items(column):
        own = baskets_in(column)
        baskets = Baskets.of_pairs(len(firsts), owners[own.owners], own.items, own.codes)
    else:
        baskets = Baskets.of_pairs(len(firsts), owners, *_tidy(column))
    return baskets, [names[place] for place in places[firsts]]


def _has_separators(column: Column) -> bool:
    return any(isinstance(value, str) and len(split_items(value)) > 1 for value in column.distinct.values[:5000])


def _tidy(column: Column) -> tuple[list[Any], Any]:
    """As `distinct`, but spaces around a text do not count."""
    (values, codes), seen = column.distinct, dict[Any, int]()
    places = [seen.setdefault(value.strip() if isinstance(value, str) else value, len(seen)) for value in values]
    return list(seen), np.array([*places, -1], np.int64)[codes]
