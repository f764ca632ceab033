"""Between a graph and the text of a BIF file."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from fivefold.base import cells
from fivefold.base.columns import list_some, quote
from fivefold.core.errors import InputError
from fivefold.learners.bayes.bif_syntax import Text, Variable, parse, quoted, readings
from fivefold.learners.bayes.graph import Graph, parents_first, require_room
from fivefold.learners.bayes.posterior import Array

_ROUNDING = 0.0201  # by which a line may miss 1, as 0.17 six times does; it is then rescaled
_ENTRY = re.compile(r"(?:(table|default)\b|\((.*)\))(.*)", re.IGNORECASE | re.DOTALL)
_Numbers = Mapping[str, int]  # of variables or of states, by name


def to_text(graph: Graph) -> str:
    names = [*map(quoted, graph.names)]
    states = [[quoted(cells.as_text(state)) for state in own] for own in graph.states]
    lines = ["network unknown {", "}"]
    for name, own in zip(names, states, strict=True):
        lines += [f"variable {name} {{", f"  type discrete [ {len(own)} ] {{ {', '.join(own)} }};", "}"]
    for name, parents, table in zip(names, graph.parents, graph.tables, strict=True):
        lines.append(f"probability ( {name}{' | ' * bool(parents)}{', '.join(names[one] for one in parents)} ) {{")
        conditions = product(*(states[parent] for parent in parents))
        for given, chances in zip(conditions, table.reshape(-1, table.shape[-1]).tolist(), strict=True):
            head = f"({', '.join(given)})" if parents else "table"
            lines.append(f"  {head} {', '.join(map(repr, chances))};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def from_text(text: str) -> Graph:
    variables, probabilities = parse(text)
    if not variables:
        raise InputError("it declares no variable; give a network in BIF")
    numbers: dict[str, int] = {}
    for name, _, _ in variables:
        if name.text in numbers:
            name.refuse(f"variable {quote(name.text)} is declared twice; remove or rename one")
        numbers[name.text] = len(numbers)
    names, states = list(numbers), [*map(_states, variables)]
    blocks = {}
    for block in probabilities:
        child, *given = _family(block.family, numbers)
        if child in blocks:
            block.family.refuse(f"{quote(names[child])} has a second probability block; remove one")
        blocks[child] = given, block
    if absent := [name for name in names if numbers[name] not in blocks]:
        raise InputError(f"there is no probability block for {list_some(absent)}; the file may be cut short")
    parents = [blocks[variable][0] for variable in range(len(names))]
    parents_first(names, parents)
    axes = [[states[member] for member in (*given, variable)] for variable, given in enumerate(parents)]
    require_room(names, [[*map(len, own)] for own in axes])
    tables = [_table(name, axes[variable], *blocks[variable][1]) for variable, name in enumerate(names)]
    return Graph(names, [*map(list, states)], parents, tables)


def _states(variable: Variable) -> _Numbers:
    name, count, listed = variable
    states = next((states for states in readings(listed.text) if len(states) == count), None)
    if not states:
        listed.refuse(f"{quote(name.text)} should have {count} states, but lists {quote(listed.text)}; correct either")
    if len(set(states)) < count:
        listed.refuse(f"{quote(name.text)} lists a state twice; rename one")
    return {state: number for number, state in enumerate(states)}


def _family(head: Text, numbers: _Numbers) -> list[int]:
    """The variable, then its parents."""
    if not (head.text.startswith("(") and head.text.endswith(")") and re.search(r"[^\s,|]", head.text[1:-1])):
        head.refuse(f"expected '( variable | parents )', but found {quote(head.text)}; correct it")
    options = [[_respelt(name, numbers) for name in names] for names in readings(head.text[1:-1]) if names]
    names = min(options, key=lambda names: sum(name not in numbers for name in names) / len(names))
    if unknown := [name for name in names if name not in numbers]:
        head.refuse(f"there is no variable {quote(unknown[0])}; declare it, or correct the name")
    if len(set(names[1:])) < len(names[1:]):
        head.refuse(f"{quote(names[0])} has a parent twice; list it once")
    return [numbers[name] for name in names]


def _table(name: str, axes: Sequence[_Numbers], head: Text, entries: list[Text]) -> Array:
    """A `table` entry lists the variable's own state slowest and its last parent's fastest."""
    shape = [*map(len, axes)]
    table, default = np.full(shape, np.nan), None
    for entry in entries:
        found = _ENTRY.fullmatch(entry.text)
        if not found:
            entry.refuse(f"expected 'table', 'default' or '( states )', but found {quote(entry.text)}; correct it")
        keyword = (found[1] or "").lower()
        chances = _chances(name, entry, found[3], shape[-1], math.prod(shape[:-1]) if keyword == "table" else 1)
        place = _place(name, entry, found[2], axes[:-1]) if not keyword else ()
        if default is not None if keyword == "default" else not np.isnan(table[place]).all():
            entry.refuse(f"these probabilities of {quote(name)} were given before; remove one of the lines")
        if keyword == "default":
            default = chances
        else:
            table[place] = chances.reshape(table[place].shape)
    is_absent = np.isnan(table[..., 0])
    if default is not None:
        return np.where(is_absent[..., None], default[0], table)
    if is_absent.any():
        given = [list(axis)[state] for axis, state in zip(axes, np.argwhere(is_absent)[0], strict=False)]
        head.refuse(f"{quote(name)} has no probabilities{' given ' * bool(given)}{list_some(given)}; add a line")
    return table


def _place(name: str, entry: Text, listed: str, axes: Sequence[_Numbers]) -> tuple[int, ...]:
    for states in readings(listed):
        place = tuple(axis.get(_respelt(state, axis), -1) for state, axis in zip(states, axes, strict=False))
        if len(states) == len(axes) and -1 not in place:
            return place
    entry.refuse(f"{quote(listed)} is not a state for each parent of {quote(name)}, in their order; correct it")


def _respelt(name: str, known: _Numbers) -> str:
    """As it was declared, since an accented letter may be one character or two."""
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next((spelling for spelling in spellings if spelling in known), name)


def _chances(name: str, entry: Text, listed: str, n_states: int, n_lines: int) -> Array:
    """(lines, states)"""
    words = listed.replace(",", " ").split()
    try:
        values = np.array([*map(float, words)])
    except ValueError:
        entry.refuse(f"expected probabilities and then ';', but found {quote(listed.strip())}; correct it")
    if len(values) != n_states * n_lines:
        entry.refuse(
            f"{quote(name)} needs {n_states * n_lines} probabilities here, not {len(values)}; write them as 0.25, 0.75"
        )
    if not (is_chance := (values >= 0) & (values <= 1 + _ROUNDING)).all():
        entry.refuse(f"{quote(words[is_chance.argmin()])} is not a probability from 0 to 1; correct it")
    chances = values.reshape(n_states, n_lines).T
    totals = chances.sum(axis=1, keepdims=True)
    misses = np.abs(totals - 1)
    if misses.max() > _ROUNDING:
        advice = "list the first state under every condition, then the second" if n_lines > 1 else "correct them"
        entry.refuse(f"the probabilities of {quote(name)} sum to {totals[misses.argmax(), 0]:.6g}, not 1; {advice}")
    return chances / np.where(misses > 1e-12, totals, 1)
