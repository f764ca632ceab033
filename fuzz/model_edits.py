"""Edits to a model file. A changed byte only fails a checksum, so most edits are to the members, which are zipped anew.

An edit is a list: its kind, the member, a place in it, and a value.
"""

import io
import json
import random
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fivefold.model.archive import MANIFEST

Edit = list[Any]
Place = list[int | str]  # the keys that lead to a node of the JSON

_MOST_EDITS = 3
_NUMBERS = [0, 1, -1, 2, -2, 3, 7, 64, 255, 256, 10**4, 2**31 - 1, -(2**31), 2**32, 2**62, 0.5, 1e308]
_VALUES: list[Any] = [None, True, False, "", "x", [], [[]], [0], 0, -1, 0.5, 10**30, {"type": "float", "value": "nan"}]
_TYPES = ["?", "u1", "i4", "u4", "i8", "u8", "f4", "f8", ">f8", "c16", "U3", "S3", "M8[s]", "V8"]
_RESHAPINGS: dict[str, Callable[[Any], Any]] = {
    "shorter": lambda array: array[:-1],
    "narrower": lambda array: array[..., :-1],
    "longer": lambda array: np.concatenate([array, array[-1:]]),
    "wider": lambda array: np.concatenate([array, array[..., -1:]], axis=-1),
    "empty": lambda array: array[:0],
    "reversed": lambda array: array[::-1],
    "transposed": np.transpose,
    "fortran": np.asfortranarray,
    "flat": np.ravel,
    "deeper": lambda array: array[None],
    "scalar": lambda array: array.flat[0],
    "zeros": np.zeros_like,
}


def mutated(fixtures: Path, data: bytes, seed: int) -> bytes:
    """An input is the name of a fixture and then its edits. This keeps some of them, and adds one."""
    chance = random.Random(seed)
    name, *edits = json.loads(data or "[null]")
    if name is None:
        return data
    kept = chance.sample(edits, chance.randint(0, min(len(edits), _MOST_EDITS - 1))) if chance.random() < 0.3 else []
    return json.dumps([name, *kept, _new_edit(fixtures / name, chance)]).encode()


def edited_file(path: Path, edits: list[Edit]) -> bytes:
    members = _members(path)
    for kind, member, place, value in edits:
        if member in members:
            with suppress(Exception):  # an edit may not suit its member, above all after another edit
                members[member] = _edited(members[member], kind, place, value)
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    whole = file.getvalue()
    for kind, member, place, value in edits:
        whole = _edited(whole, kind, place, value) if member is None else whole
    return whole


def _members(path: Path) -> dict[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _edited(content: bytes, kind: str, place: Any, value: Any) -> bytes:
    if kind == "bytes":
        start, new = place % len(content), bytes.fromhex(value)
        return content[:start] + new + content[start + len(new) :]
    if kind in ("set", "drop", "rename", "repeat"):
        return json.dumps(_edited_json(json.loads(content), kind, place, value)).encode()
    array = np.load(io.BytesIO(content))
    if kind == "cell":
        cells = array[place[0]] if array.dtype.names else array
        cells.flat[place[1] % cells.size] = value
    else:
        array = array.astype(value) if kind == "cast" else _RESHAPINGS[value](array)
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def _edited_json(root: Any, kind: str, place: Place, value: Any) -> Any:
    *above, key = place
    parent = root
    for step in above:
        parent = parent[step]
    if kind == "set":
        parent[key] = value
    elif kind == "repeat":
        parent.insert(key, parent[key])
    elif kind == "rename":
        parent[value] = parent.pop(key)
    else:
        del parent[key]
    return root


def _new_edit(path: Path, chance: random.Random) -> Edit:
    members = _members(path)
    member, draw = chance.choice(list(members)), chance.random()
    noise = chance.choice([chance.randbytes(chance.randint(1, 4)), b"\xff" * 4, bytes(4), b"9", b"-"]).hex()
    if draw < 0.05:  # the zip's directory is at its end
        return ["bytes", None, -chance.randint(1, chance.choice([22, 400, 10**5])), noise]
    if draw < 0.15:  # an array's header is at its start
        return ["bytes", member, chance.randrange(chance.choice([80, len(members[member])])), noise]
    if draw < 0.55 or member == MANIFEST:
        return _new_edit_of_json(json.loads(members[MANIFEST]), chance)
    if draw < 0.7:
        kind, values = chance.choice([("cast", _TYPES), ("reshape", list(_RESHAPINGS))])
        return [kind, member, None, chance.choice(values)]
    array = np.load(io.BytesIO(members[member]))
    field = chance.choice(array.dtype.names or [None])
    value = chance.choice([*_NUMBERS, float("nan"), float("inf"), array.size, *[chance.randint(-3, 40)] * 8])
    return ["cell", member, [field, chance.choice([0, -1, chance.randrange(10**6)])], value]


def _new_edit_of_json(manifest: Any, chance: random.Random) -> Edit:
    nodes = list(_nodes(manifest, []))
    place, node = chance.choice(nodes)
    (other_place, other), draw = chance.choice(nodes), chance.random()
    if draw < 0.12:
        return ["drop", MANIFEST, place, None]
    if draw < 0.2:
        return ["repeat" if isinstance(place[-1], int) else "rename", MANIFEST, place, str(other_place[-1])]
    if draw < 0.4:
        return ["set", MANIFEST, place, chance.choice([*_VALUES, other if len(json.dumps(other)) < 200 else None])]
    if type(node) in (int, float):
        return ["set", MANIFEST, place, chance.choice([node + 1, node - 1, -node, 2 * node, chance.choice(_NUMBERS)])]
    alike = [one for _, one in nodes if type(one) is type(node) and len(json.dumps(one)) < 1000]
    return ["set", MANIFEST, place, not node if isinstance(node, bool) else chance.choice(alike or _VALUES)]


def _nodes(node: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Of a long list, only the first few; and not the keys that say what a node is, whose edits are all alike."""
    children = node.items() if isinstance(node, dict) else enumerate(node[:4]) if isinstance(node, list) else ()
    for key, child in children:
        if key != "type" or len(place) < 4:
            yield [*place, key], child
        yield from _nodes(child, [*place, key])
