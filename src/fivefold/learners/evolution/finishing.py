"""From the search's programs to formulas for people: constants fitted on more rows, collected, then rounded."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fivefold.learners.evolution.algebra import multiplied_out, simplified, weighted_sum
from fivefold.learners.evolution.expressions import Node, flatten, parse
from fivefold.learners.evolution.fitness import COEFFICIENTS, Problem, fit, mean_loss, scratch_for, tune
from fivefold.learners.evolution.islands import Program
from fivefold.learners.evolution.programs import CONSTANT, run
from fivefold.learners.evolution.sampling import EXACT

_ROUNDING_SLACK = 1e-4  # the share by which rounding one constant may raise the loss
_NEGLIGIBLE = 1e-3  # a fall in misfit that rounding could explain


class Finished(NamedTuple):
    tree: Node
    size: int
    misfit: float
    error: float  # RMSE in the target's units, or log loss


class Finisher:
    """`centre` and `spread` take the problem's standardised target back to its own units."""

    def __init__(self, problem: Problem, centre: float, spread: float, max_size: int) -> None:
        self.problem, self.centre, self.spread = problem._replace(floor=EXACT**2), centre, spread
        self.floor = problem.floor
        self.scratch = scratch_for(len(problem.target), 4 * max_size)
        self.max_size = max_size

    def front(self, programs: list[Program]) -> list[Finished]:
        """By size, each better than all before it."""
        front: list[Finished] = []
        finished = [
            one for program in programs for one in self._versions(*program) if one and one.size <= self.max_size
        ]
        for one in sorted(finished, key=lambda one: (one.size, one.error)):
            if not front or one.misfit < front[-1].misfit - _NEGLIGIBLE:
                front.append(one)
        return front

    def _versions(self, codes: np.ndarray, values: np.ndarray) -> Iterator[Finished | None]:
        """As it was found, and multiplied out, which is often shorter once terms cancel."""
        yield self._finish(codes, values)
        terms = parse(codes, values)
        monomials = multiplied_out(terms)
        if monomials and set(monomials) != set(terms) and len((program := flatten(*monomials))[0]) <= self.max_size:
            yield self._finish(*program)

    def _finish(self, codes: np.ndarray, values: np.ndarray) -> Finished | None:
        arguments = self.problem, self.scratch, codes, values
        if (misfit := fit(*arguments, math.inf)) == math.inf:  # wild on rows that the search did not see
            return None
        if CONSTANT in codes:
            tune(*arguments, misfit, 1e-5)
            fit(*arguments, math.inf)
        terms = parse(codes, values)
        *factors, intercept = (self.spread * c for c in self.scratch.by_term[COEFFICIENTS, : len(terms) + 1].tolist())
        codes, values = flatten(simplified(weighted_sum(terms, factors, intercept + self.centre)))
        if self._loss(codes, values) == math.inf:
            return None
        self._round(codes, values)
        tree = simplified(parse(codes, values)[0])
        codes, values = flatten(tree)
        if (loss := self._loss(codes, values)) == math.inf:
            return None
        if self.problem.logistic:
            return Finished(tree, len(codes), 2 * loss, loss)
        return Finished(tree, len(codes), math.log(max(2 * loss, 10 * self.floor)), self.spread * math.sqrt(2 * loss))

    def _loss(self, codes: np.ndarray, values: np.ndarray) -> float:
        """Infinite for a formula that is wild, overflows, or has more leaves than the stack has room for."""
        stack = self.scratch.stack
        usable = np.count_nonzero(codes >= CONSTANT) <= len(stack) and np.isfinite(values).all()
        if not usable or run(codes, values, self.problem.columns, stack, 0, True) < 0:
            return math.inf
        loss = mean_loss(self.problem, (stack[0] - self.centre) / (self.spread or 1.0), self.scratch.by_row)
        return loss if loss < math.inf and np.isfinite(stack[0]).all() else math.inf

    def _round(self, codes: np.ndarray, values: np.ndarray) -> None:
        """Give each constant the fewest digits that fit as well. The model keeps these, so it is what it prints."""
        if not self.spread:
            return
        loss = self._loss(codes, values)
        limit = max(loss, min(10 * loss, self.floor), EXACT)  # an exact fit has more slack, but stays exact
        for at in np.flatnonzero(codes == CONSTANT):
            value, limit = float(values[at]), limit * (1 + _ROUNDING_SLACK)
            for digits in range(18):
                values[at] = float(f"{value:.{digits}g}") if digits else 0.0
                if self._loss(codes, values) <= limit:
                    break
