"""Formulas as nested tuples, which are easy to rewrite and to write out."""

import keyword
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.learners.evolution.programs import ADD, COLUMN, CONSTANT, CUBE, DIV, FUNCTIONS, MUL, SQUARE, SUB

_SUM, _PRODUCT, _POWER, _ATOM = range(4)  # how tightly they bind
_INFIX = {ADD: (" + ", _SUM), SUB: (" - ", _SUM), MUL: ("*", _PRODUCT), DIV: ("/", _PRODUCT)}


class Node(NamedTuple):
    code: int
    inputs: tuple["Node", ...] = ()
    value: float = 0.0


def constant(value: float) -> Node:
    return Node(CONSTANT, (), float(value))


def parse(codes: NDArray[np.int32], values: NDArray[np.float64]) -> list[Node]:
    """The trees of a program, last first, as the interpreter leaves them."""
    stack: list[Node] = []
    for code, value in zip(codes[::-1].tolist(), values[::-1].tolist(), strict=True):
        stack.append(Node(code, tuple(stack.pop() for _ in range((code <= DIV) + (code < CONSTANT))), value))
    return stack


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for part in node.inputs:
        yield from _walk(part)


def flatten(*trees: Node) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    nodes = [node for tree in trees for node in _walk(tree)]
    return np.array([node.code for node in nodes], np.int32), np.array([node.value for node in nodes])


def _as_power(node: Node) -> tuple[Node, int]:
    if node.code in (SQUARE, CUBE):
        base, exponent = _as_power(node.inputs[0])
        return base, exponent * (2 if node.code == SQUARE else 3)
    if node.code == MUL:
        (base, exponent), (other, more) = map(_as_power, node.inputs)
        if base == other:
            return base, exponent + more
    return node, 1


def _quoted(name: str) -> str:
    """In backticks unless Python would read it as a variable, as `pandas.eval` has it."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name) and name not in ("sqrt", "exp", "log", "sin", "cos")
    return name if is_plain else f"`{name.replace('`', '``')}`"


def _written(node: Node, names: Sequence[str], least_binding: int) -> str:
    if node.code >= COLUMN:
        return _quoted(names[node.code - COLUMN])
    if node.code == CONSTANT:
        text, binding = repr(node.value + 0.0).removesuffix(".0"), _PRODUCT
    elif (power := _as_power(node))[1] > 1:
        text, binding = f"{_written(power[0], names, _ATOM)}**{power[1]}", _POWER
    elif node.code in _INFIX:
        (sign, binding), (left, right) = _INFIX[node.code], node.inputs
        second = _written(right, names, binding + (node.code in (SUB, DIV) and right.code != CONSTANT))
        first = _written(left, names, binding) + sign
        text = ("-" if first == "-1*" else first) + second
    else:
        text, binding = f"{FUNCTIONS[node.code]}({_written(node.inputs[0], names, _SUM)})", _ATOM
    return text if binding >= least_binding else f"({text})"


def write(tree: Node, names: Sequence[str]) -> str:
    """In Python's syntax, with every digit of the constants."""
    return _written(tree, names, _SUM)
