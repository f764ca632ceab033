"""The losses of gradient boosting. Each holds the scores of the training rows, and moves them by a tree."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fivefold.core.spans import aligned_zeros
from fivefold.core.team import Member, wait_for_team
from fivefold.engines.losses import HUBER, LANES, PINBALL, SQUARED
from fivefold.engines.trees.gradient.grow import COUNT, LEFT, STRIPE
from fivefold.engines.trees.gradient.grower import GrownTree, MemberGrower
from fivefold.learners.boosting import gradients
from fivefold.learners.boosting.gradients import Sheet
from fivefold.learners.boosting.quantiles import quantile_steps, weighted_quantile

Sums = tuple[float, float, float, float]

# A leaf of rows that were thought very unlikely has a tiny hessian, and a Newton step far past where the quadratic
# model holds. Unchecked, such steps make boosting diverge on rare classes.
LARGEST_LOG_ODDS_STEP = 5.0
_ROWS_FOR_DELTA = 20_000


def padded(values: NDArray[Any], dtype: type) -> NDArray[Any]:
    result = aligned_zeros(len(values) + -len(values) % LANES, dtype)
    result[: len(values)] = values
    return result


def relative_weights(weights: NDArray[np.float64] | None, n_rows: int) -> tuple[NDArray[np.float32], float]:
    """Padded, and scaled to a mean of 1 where they are not 0; and the mean that they had."""
    if weights is None:
        return padded(np.ones(n_rows, np.uint8), np.float32), 1.0
    relative = weights / weights.max()
    share = relative.sum() / np.count_nonzero(relative)
    return padded(relative / share, np.float32), float(share * weights.max())


class Loss(ABC):
    link = "sum"
    unit = 1.0  # of scores, in the target's own units
    loss_unit = 1.0
    baseline: NDArray[np.float64]
    scores: NDArray[np.float64]  # a row for each tree of a round
    sheet: Sheet

    def __init__(self, weights: NDArray[np.float32]) -> None:
        self.weights = weights
        self._gradients = aligned_zeros(2 * len(weights), np.float32)
        self._stripe_sums = aligned_zeros((-(-len(weights) // STRIPE), 8), np.float64)

    def for_member(self, member: Member, shares_rows: bool) -> Self:
        """Members who do not share the rows each work on a copy: that is cheaper than passing results between cores."""
        own = copy.copy(self) if shares_rows or member.size == 1 else copy.deepcopy(self)
        shard = member if shares_rows else Member.alone()
        own.sheet = Sheet(shard, own.weights, own._gradients, own._stripe_sums)
        return own

    def means(self, sums: list[float], *, held_out: bool) -> NDArray[np.float64]:
        """Sums of the loss over the fitted or the held-out rows, as means in the target's own units."""
        weight = abs(self.weights.sum(where=self.weights < 0 if held_out else self.weights > 0, dtype=np.float64))
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array(sums) / weight * self.loss_unit

    def min_hessian(self, min_rows: int) -> float:
        """The least sum of hessians in a leaf, where rows weigh 1 on average."""
        return 1e-3

    @abstractmethod
    def write_gradients(self, output: int) -> Sums:
        """Fill the sheet for one of a round's trees. The losses returned hold for the first."""

    @abstractmethod
    def take_step(self, grower: MemberGrower, tree: GrownTree, output: int, rate: float) -> None:
        """Settle the tree's leaf values and add them to the scores."""


class LogLoss(Loss):
    def __init__(self, labels: NDArray[np.int32], n_classes: int, weights: NDArray[np.float32]) -> None:
        super().__init__(weights)
        self.labels = padded(labels, np.uint8 if n_classes == 2 else np.int32)
        shares = np.zeros(n_classes)
        np.add.at(shares, self.labels, np.maximum(weights, 0, dtype=np.float64))
        log_priors = np.log(np.maximum(shares / shares.sum(), 1e-15))
        self.link = "logistic" if n_classes == 2 else "softmax"
        self.baseline = np.diff(log_priors) if n_classes == 2 else log_priors - log_priors.mean()
        self.scores = aligned_zeros((len(self.baseline), len(weights)), np.float64)
        self.scores += self.baseline[:, None]
        self.normalisers = np.zeros(0 if n_classes == 2 else len(weights))

    def min_hessian(self, min_rows: int) -> float:
        """Leaves of rows that are all but certain only make the model surer than the data allow."""
        return min(0.015 * min_rows, 0.3)

    def write_gradients(self, output: int) -> Sums:
        if self.link == "logistic":
            return gradients.logistic_gradients(self.sheet, self.scores[0], self.labels)
        return gradients.softmax_gradients(self.sheet, self.scores, self.labels, self.normalisers, output)

    def take_step(self, grower: MemberGrower, tree: GrownTree, output: int, rate: float) -> None:
        grower.add_steps(tree, rate, LARGEST_LOG_ODDS_STEP, self.scores[output])


class SquaredError(Loss):
    """Its scores are the errors, in a unit that keeps gradients within float32 whatever the target's scale."""

    def __init__(self, y: NDArray[np.float64], weights: NDArray[np.float32]) -> None:
        super().__init__(weights)
        errors = padded(y, np.float64)
        errors[weights == 0] = y[np.argmax(weights > 0)]
        self.unit = math.ldexp(1.0, math.frexp(max(errors.max(), -errors.min()))[1] - 1)
        self.loss_unit = 2 * self.unit * self.unit  # the kernel sums half the squares
        errors /= self.unit
        centre = self._centre(errors)
        self.baseline = np.array([centre * self.unit])
        self.scores = np.subtract(centre, errors, out=errors)[None]

    def _centre(self, y: NDArray[np.float64]) -> float:
        fitted, origin = self.weights > 0, y[np.argmax(self.weights > 0)]
        weighted = np.subtract(y, origin)
        weighted *= self.weights
        return origin + weighted.sum(where=fitted) / self.weights.sum(where=fitted, dtype=np.float64)

    def write_gradients(self, output: int) -> Sums:
        return gradients.error_gradients(self.sheet, self.scores[0], SQUARED, 0.0)

    def take_step(self, grower: MemberGrower, tree: GrownTree, output: int, rate: float) -> None:
        grower.add_steps(tree, rate, math.inf, self.scores[0])


class Pinball(SquaredError):
    """The tree is grown on the signs of the errors, and each leaf then takes the quantile of its residuals."""

    _delta = 0.0

    def __init__(self, y: NDArray[np.float64], weights: NDArray[np.float32], level: float, factor: float = 1.0) -> None:
        self._level = level
        super().__init__(y, weights)
        self.loss_unit = self.unit * factor
        self._leaves = np.zeros(len(y), np.int32)
        self._residuals, self._masses, self._steps = (
            np.empty(len(y)),
            np.empty(len(y), np.float32),
            np.zeros(2 * len(y)),
        )

    def _centre(self, y: NDArray[np.float64]) -> float:
        return weighted_quantile(y, self.weights, self._level)

    def write_gradients(self, output: int) -> Sums:
        return gradients.error_gradients(self.sheet, self.scores[0], PINBALL, self._level)

    def take_step(self, grower: MemberGrower, tree: GrownTree, output: int, rate: float) -> None:
        shard, counts = self.sheet.shard, np.where(tree.nodes[:, LEFT] == 0, tree.nodes[:, COUNT], 0)
        grower.label_rows(tree, self._leaves)
        starts = np.cumsum(counts) - counts
        mine = (counts > 0) & ((2 * starts + counts) * shard.size // max(2 * counts.sum(), 1) == shard.rank)
        first = starts[np.argmax(mine)]
        ends = np.append(-1, np.where(mine, starts - first, -1))
        scratch = self._residuals[first:], self._masses[first:]
        wait_for_team(shard)
        quantile_steps(
            self._leaves, self.scores[0], self.weights, ends, self._level, self._delta, *scratch, self._steps
        )
        wait_for_team(shard)
        tree.steps[:] = np.where(counts > 0, self._steps[: len(counts)], 0)
        super().take_step(grower, tree, output, rate)


class Huber(Pinball):
    """Squared up to delta and absolute beyond it, where delta is a quantile of the present errors' sizes.

    Since delta moves, losses of different rounds cannot be compared; those reported are the absolute error.
    """

    def __init__(self, y: NDArray[np.float64], weights: NDArray[np.float32], inlier_share: float) -> None:
        super().__init__(y, weights, 0.5)
        self._inlier_share = inlier_share
        fitted = np.flatnonzero(weights > 0)
        chosen = np.random.default_rng(0).choice(fitted, min(len(fitted), _ROWS_FOR_DELTA), replace=False)
        self._sample = np.sort(chosen)

    def write_gradients(self, output: int) -> Sums:
        wait_for_team(self.sheet.shard)
        sizes = np.abs(self.scores[0, self._sample])
        # Where most rows are fitted exactly the quantile is 0, and nothing more would be learnt.
        weights = self.weights[self._sample] * (sizes > 0 if sizes.any() else 1)
        self._delta = weighted_quantile(sizes, weights.astype(np.float32), self._inlier_share) or math.inf
        return gradients.error_gradients(self.sheet, self.scores[0], HUBER, self._delta)
