"""Inference for least squares: β's covariance is σ² (XᵀWX)⁻¹, and σ² is estimated by Σ w r² / (rows - rank)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from fivefold.base.cells import display_width
from fivefold.core.step import Step
from fivefold.engines.linear.design import Array
from fivefold.engines.linear.least_squares import LeastSquares
from fivefold.engines.linear.triangle import Inverse, Triangle, column_lengths


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """The arrays follow `names`: the intercept if there is one, then the columns. What cannot be estimated is NaN."""

    names: list[str]
    coefficients: Array
    standard_errors: Array
    t_values: Array
    p_values: Array  # two-sided, against a coefficient of zero
    lower: Array
    upper: Array
    level: float
    degrees_of_freedom: int
    residual_std: float
    r_squared: float  # about zero if there is no intercept

    def __repr__(self) -> str:
        width, level = max(map(display_width, self.names)), f"{100 * self.level:g}%"
        titles = ("coefficient", "std error", "t", "p", f"lower {level}", f"upper {level}")
        table = np.column_stack(
            [self.coefficients, self.standard_errors, self.t_values, self.p_values, self.lower, self.upper]
        )
        lines = [" " * width + "".join(f"{title:>13}" for title in titles)]
        for name, row in zip(self.names, table, strict=True):
            figures = "".join("-".rjust(13) if np.isnan(x) else f"{x:13.5g}" for x in row)
            lines.append(name + " " * (width - display_width(name)) + figures)
        lines.append(
            f"R² {self.r_squared:.4f}; residual standard deviation {self.residual_std:.5g} "
            f"on {self.degrees_of_freedom:,} degrees of freedom"
        )
        if np.isnan(self.standard_errors).any():
            lines.append("-: cannot be estimated, because the column depends on others or the rows are too few")
        return "\n".join(lines)


@dataclass
class Uncertainty(Step):
    """What a fit keeps for its summary."""

    _kind: ClassVar[str] = "least_squares_uncertainty"
    _version: ClassVar[int] = 1

    unit_errors: Array  # the standard errors if σ were 1, the intercept's last
    residual_squares: Array  # for each target
    total_squares: Array
    degrees_of_freedom: int
    has_intercept: bool

    @classmethod
    def of(cls, problem: LeastSquares, reduced: Triangle, inverse: Inverse, residual_squares: Array) -> "Uncertainty":
        design, weights = problem.design, problem.weights
        of_slopes = np.where(inverse.determined, column_lengths(inverse.matrix.T), np.nan)
        # b = ȳ - x̄·β, and the two terms are independent.
        of_intercept = np.linalg.norm([problem.total_weight**-0.5, *(reduced.x_means + design.shift) @ inverse.matrix])
        total_squares = problem.total_weight * np.average((problem.Y - reduced.y_means) ** 2, axis=0, weights=weights)
        n_rows = design.n_rows if weights is None else int(np.count_nonzero(weights))
        freedom = max(0, n_rows - inverse.rank - design.has_intercept)
        return cls(np.append(of_slopes, of_intercept), residual_squares, total_squares, freedom, design.has_intercept)

    @property
    def shape(self) -> tuple[int, int]:
        """(targets, columns)"""
        return len(self.residual_squares), len(self.unit_errors) - 1

    def _check(self) -> None:
        self._require_array("unit_errors", np.float64, (None,))
        self._require_array("residual_squares", np.float64, (None,))
        self._require_array("total_squares", np.float64, self.residual_squares.shape)
        self._require(isinstance(self.degrees_of_freedom, int), "malformed degrees of freedom")

    def summary(self, names: list[str], estimates: Array, target: int, level: float) -> Summary:
        """`estimates` has the intercept last."""
        order = np.arange(-1 if self.has_intercept else 0, len(names))
        estimates, freedom = estimates[order], self.degrees_of_freedom
        residual_std = np.sqrt(self.residual_squares[target] / freedom) if freedom else np.nan
        errors = residual_std * self.unit_errors[order]
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit, or a constant target
            t_values = estimates / errors
            r_squared = 1 - self.residual_squares[target] / self.total_squares[target]
        margins = special.stdtrit(freedom, (1 + level) / 2) * errors
        return Summary(
            names=["intercept", *names] if self.has_intercept else names,
            coefficients=estimates,
            standard_errors=errors,
            t_values=t_values,
            p_values=2 * special.stdtr(freedom, -np.abs(t_values)),
            lower=estimates - margins,
            upper=estimates + margins,
            level=level,
            degrees_of_freedom=freedom,
            residual_std=float(residual_std),
            r_squared=float(r_squared),
        )
