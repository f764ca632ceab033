"""Rewriting a formula as a person would. Each rule keeps its value, up to rounding, wherever it had one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import chain, product

import numpy as np

from fivefold.learners.evolution.expressions import Node, constant
from fivefold.learners.evolution.programs import ADD, COLUMN, CONSTANT, COS, CUBE, DIV, MUL, SIN, SQRT, SQUARE, SUB

_MOST_MONOMIALS = 12

Powers = tuple[tuple[Node, int], ...]  # a product, as bases with their exponents
Addends = dict[Powers, float]  # a sum of products, with their coefficients


def _power(base: Node, exponent: int) -> Node:
    for root, code in ((3, CUBE), (2, SQUARE)):
        if exponent % root == 0:
            return Node(code, (_power(base, exponent // root),))
    return base if exponent == 1 else Node(MUL, (base, _power(base, exponent - 1)))


def _joined(code: int, nodes: Iterable[Node]) -> Node:
    return reduce(lambda left, right: Node(code, (left, right)), nodes)


def _product_tree(coefficient: float, powers: Powers) -> Node:
    above, below = ([_power(base, sign * n) for base, n in powers if sign * n > 0] for sign in (1, -1))
    top = _joined(MUL, above if above and coefficient == 1 else [constant(coefficient), *above])
    return Node(DIV, (top, _joined(MUL, below))) if below else top


def _sum_tree(addends: Addends) -> Node:
    """Higher powers come first and the constant last, except that a positive addend leads."""
    order = sorted(addends, key=lambda powers: (not powers, -sum(n for _, n in powers), powers))
    if not order:
        return constant(0)
    first = next((powers for powers in order if addends[powers] > 0), order[0])
    total = _product_tree(addends[first], first)
    for powers in order:
        if powers != first:
            total = Node(ADD if addends[powers] > 0 else SUB, (total, _product_tree(abs(addends[powers]), powers)))
    return total


def _without_sign(addends: Addends) -> tuple[float, Node]:
    sign = -1.0 if addends and max(addends.values()) < 0 else 1.0
    return sign, _sum_tree({powers: sign * coefficient for powers, coefficient in addends.items()})


def _multiplied(factors: Iterable[tuple[Node, int]]) -> Addends:
    """The product of these powers. A sum among them keeps its brackets, unless only its sign changes."""
    coefficient, exponents = np.float64(1), Counter[Node]()
    for node, exponent in factors:
        addends = _addends(node)
        if len(addends) == 1:
            [(powers, factor)] = addends.items()
        else:
            factor, base = _without_sign(addends)
            powers, factor = ((base, 1),), factor * bool(addends)
        for _ in range(abs(exponent)):  # not `**`, whose last bit depends on the platform
            coefficient = coefficient * factor if exponent > 0 else coefficient / factor
        exponents.update({base: n * exponent for base, n in powers})
    powers = tuple(sorted(((b, n) for b, n in exponents.items() if n), key=lambda pair: (pair[0].code < COLUMN, pair)))
    if any(base.code == SQRT and n % 2 == 0 for base, n in powers):
        rest = ((base.inputs[0], n // 2) if base.code == SQRT and n % 2 == 0 else (base, n) for base, n in powers)
        return _multiplied([(constant(coefficient), 1), *rest])
    if abs(coefficient) == 1 and len(powers) == 1 and powers[0][1] == 1 and powers[0][0].code in (ADD, SUB):
        return {part: float(coefficient * factor) for part, factor in _addends(powers[0][0]).items()}
    return {powers: float(coefficient)} if coefficient else {}


def _addends(node: Node) -> Addends:
    if node.code == CONSTANT:
        return {(): node.value} if node.value else {}
    if node.code in (ADD, SUB):
        total = defaultdict(float, _addends(node.inputs[0]))
        for powers, coefficient in _addends(node.inputs[1]).items():
            total[powers] += coefficient if node.code == ADD else -coefficient
        return {powers: coefficient for powers, coefficient in total.items() if coefficient}
    if node.code in (MUL, DIV, SQUARE, CUBE):
        exponents = {MUL: (1, 1), DIV: (1, -1), SQUARE: (2,), CUBE: (3,)}[node.code]
        return _multiplied(zip(node.inputs, exponents, strict=True))
    if node.code in (SIN, COS):
        sign, angle = _without_sign(_addends(node.inputs[0]))
        return {((Node(node.code, (angle,)), 1),): sign if node.code == SIN else 1.0}
    return {((Node(node.code, tuple(map(simplified, node.inputs))), 1),): 1.0}


def simplified(node: Node) -> Node:
    """With like terms and like factors collected, one coefficient in front of each product, and no `+ 0` or `1*`."""
    return _sum_tree(_addends(node))


def weighted_sum(terms: Sequence[Node], factors: Sequence[float], intercept: float) -> Node:
    products = (Node(MUL, (constant(factor), term)) for term, factor in zip(terms, factors, strict=True))
    return _joined(ADD, [*products, constant(intercept)])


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
    return [_product_tree(1, tuple(Counter(factors).items())) for factors in monomials]
