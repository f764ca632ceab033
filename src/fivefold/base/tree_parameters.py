"""What the estimators made of trees have in common: parameters that are a count or a share, and long signatures."""

import math
import numbers
from typing import Any, SupportsInt

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, one_of, real, whole

UNLIMITED = 2**31
ROW_COUNT = whole(1) | real(0, 1, "(]")
MAX_FEATURES = whole(1) | real(0, 1, "(]") | one_of("sqrt", "log2") | NONE


def limit(value: SupportsInt | None) -> int:
    return min(int(value or UNLIMITED), UNLIMITED)


def row_count(value: int | float, n_rows: int) -> int:
    """A whole number is itself; a float is a share of the rows, rounded up, though 0.07 of 100 is 7."""
    return limit(int(value)) if isinstance(value, numbers.Integral) else math.ceil(value * n_rows * (1 - 1e-12))


def feature_count(value: Any, n_features: int) -> int:
    if value is None or isinstance(value, numbers.Integral):
        return min(limit(value), n_features)
    count = {"sqrt": math.sqrt, "log2": math.log2}[value](n_features) if isinstance(value, str) else value * n_features
    return max(1, int(count * (1 + 1e-12)))


class TreeEstimator(Estimator):
    _densifies = True

    def _outputs(self, X: Any) -> Any:
        X = self._prediction_data(X, keep_sparse=True)
        return self._predictor.predict(X, self._threads_for(X))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._require_loaded(self._predictor._kind == "trees", "kind")
