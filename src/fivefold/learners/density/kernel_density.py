"""Kernel density estimation (Rosenblatt, 1956; Parzen, 1962). With a kernel K, its volume V and a bandwidth h:

    p(x) = Σ weight · K(‖x − row‖ / h) / (V hᵈ Σ weight)        over the rows.

Nothing is minimised: `fit` keeps the rows. A query costs up to rows × columns, and `sums` skips what it can of that
without changing the answer. `shapes` has the kernels.

Departures: a rule's bandwidth follows the spread of the data and the kernel; "cv" is one more rule; biweight and
triweight are two more kernels; every kernel can be sampled; and the only metric is Euclidean.
"""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.parameters import FLAG, Rule, one_of, real, whole
from fivefold.core.errors import InputError
from fivefold.core.threads import thread_count
from fivefold.learners.density import bandwidths, shapes
from fivefold.learners.density.estimator import Density
from fivefold.learners.density.predictors import FINEST_TOLERANCE, KernelSum, is_in_reach


class KernelDensity(Density):
    """A density made of one bump on every training row.

    `kernel` is "gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "biweight" or "triweight".
    `bandwidth` is a number, "scott", "silverman", or "cv" for cross-validation. It is one for all the columns, so put
    them on one scale. A rule gives each kernel the standard deviation that it would give the Gaussian. `rtol` allows a
    relative error, for speed.

    Fitted: `bandwidth_`.
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "bandwidth": real(0, math.inf, "()") | one_of("scott", "silverman", "cv"),
        "algorithm": one_of("auto", "kd_tree", "ball_tree"),
        "kernel": one_of(*shapes.NAMES),
        "metric": one_of("euclidean", "l2"),
        "atol": real(0),
        "rtol": real(0),
        "breadth_first": FLAG,
        "leaf_size": whole(1),
        "metric_params": Rule("None", lambda value: value is None or (isinstance(value, dict) and not value)),
    }

    def __init__(
        self,
        *,
        bandwidth: float | str = 1.0,
        algorithm: str = "auto",
        kernel: str = "gaussian",
        metric: str = "euclidean",
        atol: float = 0,
        rtol: float = 0,
        breadth_first: bool = True,
        leaf_size: int = 40,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep a copy of the rows, and settle the bandwidth. `y` is ignored."""
        rows, shares = self._rows_and_shares(X, sample_weight)
        rows, bandwidth = rows.astype(np.float64, copy=False), self.bandwidth
        if isinstance(bandwidth, str):
            with np.errstate(over="ignore", invalid="ignore"):
                rule, bandwidth = bandwidth, bandwidths.by_rule(bandwidth, rows, shares)
            if rule == "cv" and is_in_reach(rows, bandwidth):
                bandwidth = bandwidths.by_cross_validation(rows, shares, thread_count(self.n_jobs))
            bandwidth /= shapes.deviation(shapes.NAMES.index(self.kernel), rows.shape[1])
        if not (0 < bandwidth < math.inf and is_in_reach(rows, bandwidth)):
            raise InputError(
                f"X holds {np.abs(rows).max():.3g}, too large for a bandwidth of {bandwidth:.3g}; rescale it"
            )
        self.bandwidth_ = float(bandwidth)
        tolerance = float(np.clip(self.rtol, FINEST_TOLERANCE, 1))
        self._predictor = KernelSum(rows, shares, str(self.kernel), self.bandwidth_, tolerance)
        return self

    def _threads_for(self, X: Any) -> int:
        return thread_count(self.n_jobs)
