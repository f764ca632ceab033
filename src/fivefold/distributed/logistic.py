"""Logistic regression by the same Newton's method, with the loss, the gradient and the Hessian summed over shards."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fivefold.distributed.cluster import cancelling, gathered, submitted
from fivefold.distributed.shards import Floats, Shards
from fivefold.engines.blas import one_blas_thread
from fivefold.engines.linear.design import Design
from fivefold.engines.linear.log_loss import LogLoss
from fivefold.engines.optimize import cholesky, newton
from fivefold.engines.optimize.conjugate_gradient import Operator

_LARGEST_MATRIX = 1500  # past this side, the Hessian is never formed, and each product with it is an exchange


@dataclass
class _Rows:
    X: Any
    y: NDArray[np.int32]
    shares: Floats

    def __sizeof__(self) -> int:
        return int(self.X.nbytes + self.y.nbytes + self.shares.nbytes)


def _kept(X: Any, y: NDArray[np.int32], weights: Floats, _number: int, total: float) -> _Rows:
    return _Rows(X, y, weights / total)


def _ask(
    rows: _Rows, shift: Floats, has_intercept: bool, point: Floats, question: Callable[[newton.Expansion], Any]
) -> Any:
    with np.errstate(all="ignore"):
        return question(LogLoss(Design(rows.X, shift, has_intercept, 1), rows.y, rows.shares, 0.0).expand(point))


@dataclass
class _Curvature:
    """At one point, and of some of the columns."""

    summed: Callable[[Callable[[newton.Expansion], Any]], Any]
    penalties: Floats
    n_outputs: int
    columns: NDArray[np.intp]  # the intercept's too

    def _of_shards(self, question: Callable[[Any], Floats]) -> Floats:
        columns = self.columns[:-1]
        return self.summed(lambda there: question(there.curvature.of_columns(columns)))

    @cached_property
    def _matrix(self) -> Floats:
        return self._of_shards(lambda own: own.matrix()) + np.diag(
            np.tile(self.penalties[self.columns], self.n_outputs)
        )

    @property
    def _is_small(self) -> bool:
        return self.n_outputs * len(self.columns) <= _LARGEST_MATRIX

    def matrix(self) -> Floats:
        return self._matrix

    def times(self, direction: Floats) -> Floats:
        if self._is_small:
            return (self._matrix @ direction.ravel()).reshape(direction.shape)
        return self._of_shards(lambda own: own.times(direction)) + self.penalties[self.columns] * direction

    def diagonal(self) -> Floats:
        return self._of_shards(lambda own: own.diagonal()) + self.penalties[self.columns]

    def preconditioner(self) -> Operator:
        """With several classes, among directions that sum to zero over them: the loss is flat otherwise."""
        solve = cholesky.damped_solver(self._matrix) if self._is_small else None
        diagonal = None if solve else self.diagonal().mean(axis=0)

        def balanced(values: Floats) -> Floats:
            return values - values.mean(axis=0) * (self.n_outputs > 1)

        def apply(residual: Floats) -> Floats:
            if solve:
                return balanced(solve(balanced(residual).ravel()).reshape(residual.shape))
            return np.divide(balanced(residual), diagonal, out=np.zeros(residual.shape), where=diagonal > 1e-300)  # type: ignore[operator,arg-type]

        return apply

    def of_columns(self, columns: NDArray[np.intp]) -> "_Curvature":
        return replace(self, columns=self.columns[np.append(columns, -1)])


def fit_logistic(estimator: Any, shards: Shards, earlier: Any) -> None:
    total = float(shards.masses.sum())
    l1, l2 = (strength / total for strength in estimator._penalties())
    with (
        cancelling(shards.mapped(_kept, total)) as held,
        estimator._solving(shards.sample) as design,
        one_blas_thread(),
    ):
        penalties = np.append(np.full(design.n_columns, l2), 0)

        def expand(point: Floats) -> newton.Expansion:
            def summed(question: Callable[[newton.Expansion], Any]) -> Any:
                asked = submitted(shards.client, _ask, held, design.shift, design.has_intercept, point, question)
                return sum(gathered(shards.client, asked))

            sums, shrinkage = summed(lambda there: np.append(there.gradient, there.value)), penalties * point
            curvature = _Curvature(summed, penalties, len(point), np.arange(design.width))
            return newton.Expansion(
                sums[-1] + 0.5 * np.vdot(shrinkage, point), sums[:-1].reshape(point.shape) + shrinkage, curvature
            )

        estimator._solve(expand, design, shards.masses / total, l1, earlier)
