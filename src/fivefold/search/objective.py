"""The smooth loss that stopping, racing and blending go by, whichever metric ranks the trials."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.data.sampling import Rows
from fivefold.metrics._inputs import Floats
from fivefold.search.problem import Problem


class Objective(NamedTuple):
    """On some rows. It sees a row through its gist, which a weighted mean of outputs averages likewise."""

    kind: Literal["log loss", "squared error", "absolute error"]
    y: NDArray[Any]
    weights: Floats

    @classmethod
    def of(cls, problem: Problem, rows: Rows) -> "Objective":
        kind: Any = "absolute error" if problem.metric.name == "mae" else "squared error"
        return cls(kind if problem.classes is None else "log loss", problem.y[rows], problem.weights[rows])

    def first(self, n_rows: int) -> "Objective":
        return Objective(self.kind, self.y[:n_rows], self.weights[:n_rows])

    def gist(self, outputs: Floats) -> Floats:
        """The probability of the true class, or the error."""
        return outputs[np.arange(len(self.y)), self.y] if self.kind == "log loss" else outputs[:, 0] - self.y

    def row_losses(self, gists: Floats) -> Floats:
        return -np.log(gists) if self.kind == "log loss" else gists**2 if self.kind == "squared error" else abs(gists)

    def slopes(self, gist: Floats) -> Floats:
        return -1 / gist if self.kind == "log loss" else 2 * gist if self.kind == "squared error" else np.sign(gist)

    def loss(self, gists: Floats) -> Any:
        """Of one gist, or of each row of several."""
        return np.einsum("...i,i->...", self.row_losses(gists), self.weights) / self.weights.sum()

    def standard_errors(self, values: Floats) -> float:
        """By how many the weighted mean of a value for each row lies above 0."""
        shares = self.weights / self.weights.sum()
        mean = (shares * values).sum()
        spread = np.hypot.reduce(shares * (values - mean))
        return float(mean / spread) if spread else float(np.sign(mean)) * len(values)
