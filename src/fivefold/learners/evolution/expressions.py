"""Formulas as nested tuples, which are easy to tidy and to write out."""

import keyword
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.learners.evolution.programs import ADD, COLUMN, CONSTANT, CUBE, DIV, FUNCTIONS, MUL, SQUARE, SUB

_MOST_MONOMIALS = 12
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


def _power(base: Node, exponent: int) -> Node:
    for root, code in ((3, CUBE), (2, SQUARE)):
        if exponent % root == 0:
            return Node(code, (_power(base, exponent // root),))
    return base if exponent == 1 else Node(MUL, (base, _power(base, exponent - 1)))


def _as_power(node: Node) -> tuple[Node, int]:
    if node.code in (SQUARE, CUBE):
        base, exponent = _as_power(node.inputs[0])
        return base, exponent * (2 if node.code == SQUARE else 3)
    if node.code == MUL:
        (base, exponent), (other, more) = map(_as_power, node.inputs)
        if base == other:
            return base, exponent + more
    return node, 1


def _monomials(node: Node) -> set[tuple[Node, ...]]:
    """Each as its sorted factors, without its coefficient. A node that would give too many counts as one factor."""
    if node.code == CONSTANT:
        return {()}
    if node.code in (ADD, SUB):
        return _monomials(node.inputs[0]) | _monomials(node.inputs[1])
    if node.code in (MUL, SQUARE, CUBE):
        parts = [_monomials(part) for part in node.inputs] * {MUL: 1, SQUARE: 2, CUBE: 3}[node.code]
        products = {tuple(sorted(chain(*choice))) for choice in product(*parts)}
        if max(len(products), *map(len, products)) <= _MOST_MONOMIALS:
            return products
    return {(node,)}


def multiplied_out(terms: Sequence[Node]) -> list[Node]:
    """Terms without brackets, of which any weighted sum of these terms is a weighted sum too."""
    monomials = sorted({factors for term in terms for factors in _monomials(term) if factors})
    powers = ([_power(*pair) for pair in Counter(factors).items()] for factors in monomials)
    return [reduce(lambda left, right: Node(MUL, (left, right)), factors) for factors in powers]


def _times(factor: float, node: Node) -> Node:
    """The product, with the factor joined to a constant that leads the node, if one does."""
    if node.code == CONSTANT:
        return constant(factor * node.value)
    if node.code in (MUL, DIV) and _as_power(node)[1] == 1:
        left, right = node.inputs
        if right.code == CONSTANT:
            return _times(factor * right.value if node.code == MUL else factor / right.value, left)
        return Node(node.code, (_times(factor, left), right))
    return Node(MUL, (constant(factor), node))


def weighted_sum(terms: Sequence[Node], factors: Sequence[float], intercept: float) -> Node:
    """Higher powers come first, as in a polynomial."""
    pairs = sorted(zip(terms, factors, strict=True), key=lambda pair: (-_as_power(pair[0])[1], pair[0]))
    total, *rest = [*(_times(factor, term) for term, factor in pairs), constant(intercept)]
    for part in rest:
        total = Node(ADD, (total, part))
    return total


def _leading(node: Node) -> Node:
    return _leading(node.inputs[0]) if node.code in (MUL, DIV) else node


def tidy(node: Node) -> Node:
    """The same function without `+ 0`, `0*`, `1*` and `+ -`, and with factors in front."""
    node = node._replace(inputs=tuple(map(tidy, node.inputs)))
    if node.code > DIV:
        return node
    (left, right), zero, one = node.inputs, constant(0), constant(1)
    if node.code in (ADD, SUB):
        if right == zero or (left == zero and node.code == ADD):
            return left if right == zero else right
        if _leading(right).value < 0:
            return Node(ADD + SUB - node.code, (left, tidy(_times(-1, right))))
        return node
    if node.code == MUL and right.code == CONSTANT:
        left, right = right, left
    if left == zero or right == one:
        return left
    if node.code == MUL and left == right:
        return Node(SQUARE, (left,))
    return right if node.code == MUL and left == one else Node(node.code, (left, right))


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
