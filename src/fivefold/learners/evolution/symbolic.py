"""Symbolic regression and classification, by genetic programming (Koza, 1992).

Among formulas f(x) = b + Σ cₖ termₖ(x), whose terms are trees of functions, columns and constants, it seeks the least

    ln(mean squared error) + λ size,    or for classes    2 (mean log loss of f as log odds) + λ size,

where λ = parsimony (3 / rows + 0.001): a description length, at 1.5 nats a node. A generation costs
O(population × rows × (size + terms²)), on a sample of the rows.

Departures from Koza: evolution finds only the shape. The outer constants are solved for, as in multigene programming
(Searson, Leahy and Willis, 2010), and the inner ones follow Gauss-Newton steps (Kommenda and others, 2020). Functions
are not protected: a formula that is undefined among the training rows dies (Keijzer, 2003). The best formula of each
size is kept, and lends its parts to the population (Cranmer, 2023).
"""

import math
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.estimator import Classifier, Estimator, Regressor
from fivefold.base.parameters import NONE, Rule, real, seed_from, whole
from fivefold.base.targets import name_of, require_two_classes
from fivefold.core import deadline
from fivefold.core.errors import InputError, warn_user
from fivefold.core.threads import thread_count
from fivefold.learners.evolution.breeding import Rules
from fivefold.learners.evolution.expressions import flatten, write
from fivefold.learners.evolution.finishing import Finished, Finisher
from fivefold.learners.evolution.islands import Budget, Outcome, search
from fivefold.learners.evolution.predictor import FormulaPredictor
from fivefold.learners.evolution.programs import FUNCTIONS
from fivefold.learners.evolution.sampling import Rows, distinct_rows, pose

_DRAWS = {"add": 3, "sub": 2, "mul": 5, "div": 3, "square": 2}  # how often each is tried, against 1 for the others
_WORK = 360_000  # generations times rows, by default
_ROWS_OF_OVERHEAD = 100  # breeding a child costs as much as running it on so many rows
_FINISHING_ROWS = 20_000
_LARGEST_TARGET = 1e300


def _are_functions(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(str(name) in FUNCTIONS for name in value)


class _Symbolic(Estimator):
    _rules: ClassVar = {
        "functions": NONE | Rule(f"a list of names among {', '.join(FUNCTIONS)}", _are_functions),
        "max_size": whole(5, 200),
        "parsimony": real(0, 1e6),
        "population_size": whole(16, 100_000),
        "max_iter": NONE | whole(1),
        "n_iter_no_change": whole(1),
        "max_samples": whole(16),
        "max_time": NONE | real(0, ends="(]"),
    }
    _logistic: ClassVar[bool]

    def __init__(
        self,
        *,
        functions: list[str] | tuple[str, ...] | None = None,
        max_size: int = 50,
        parsimony: float = 1.0,
        population_size: int = 1000,
        max_iter: int | None = None,
        n_iter_no_change: int = 10,
        max_samples: int = 1000,
        max_time: float | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def _evolve(self, rows: Rows, targets: list[NDArray[np.float64]]) -> None:
        """Find and store a formula for each target."""
        seed, formulas, fronts, outcomes, baselines = seed_from(self.random_state), [], [], [], []
        with deadline.within(self.max_time or math.inf):
            for index, target in enumerate(targets):
                with deadline.within(deadline.remaining() / (len(targets) - index)):
                    front, penalty, outcome, baseline = self._front(rows, target, seed + index)
                formulas.append(min(front, key=lambda one: one.misfit + penalty * one.size).tree)
                fronts.append(front)
                outcomes.append(outcome)
                baselines.append(baseline)

        names = list(vars(self).get("feature_names_in_", [f"x{column}" for column in range(self.n_features_in_)]))
        self.formula_ = self._by_target([write(tree, names) for tree in formulas])
        self.front_ = self._by_target(
            [
                [{"size": one.size, "error": one.error, "formula": write(one.tree, names)} for one in front]
                for front in fronts
            ]
        )
        self.n_iter_ = max(len(outcome.costs) for outcome in outcomes)
        curves = [np.pad(outcome.costs, (0, self.n_iter_ - len(outcome.costs)), "edge") for outcome in outcomes]
        self.loss_curve_ = np.mean(curves, axis=0)
        self._converged = all(outcome.settled for outcome in outcomes)
        if not self._converged and self.loss_curve_[-1] < self.loss_curve_[self.n_iter_ * 9 // 10 - 1] - 0.1:
            message = f"the formula was still improving after {self.n_iter_} generations; raise max_iter or max_time"
            warn_user(message, ConvergenceWarning)
        codes, values = flatten(*formulas)
        self._predictor = FormulaPredictor(codes, values, rows.ranges, np.array(baselines), self._logistic)

    def _front(
        self, rows: Rows, target: NDArray[np.float64], seed: int
    ) -> tuple[list[Finished], float, Outcome, float]:
        """The finished front for one target, the penalty to choose from it by, the search, and the best constant."""
        if self._logistic:
            odds = [max(math.fsum(rows.shares[target == sign]), 1e-15) for sign in (1, -1)]
            centre, spread, baseline = 0.0, 1.0, math.log(odds[0] / odds[1])
        else:
            (target, centre, spread), baseline = _standardised(target, rows.shares), 0.0
        problem = pose(rows, target, self._logistic, baseline, self.max_samples)
        n_rows = min(len(target), self.max_samples)
        evidence = rows.evidence * n_rows / len(target)
        names = [name for name in FUNCTIONS if name in (self.functions or FUNCTIONS)]
        functions = np.array([FUNCTIONS.index(name) for name in names for _ in range(_DRAWS.get(name, 1))], np.int32)
        max_size = int(self.max_size)
        most_constants = int(min(evidence / 2, max_size))  # with more, a formula could pass through any points
        rules = Rules(functions, max_size + 1, max_size, max_size, most_constants, self._penalty(evidence), False)
        generations = self.max_iter or max(_WORK // (n_rows + _ROWS_OF_OVERHEAD), 50)
        budget = Budget(int(self.population_size), int(generations), self.n_iter_no_change, thread_count(self.n_jobs))
        outcome = search(problem, rules, budget, seed)
        if n_rows < min(len(target), _FINISHING_ROWS) and not deadline.expired():
            problem = pose(rows, target, self._logistic, baseline, _FINISHING_ROWS)
            evidence = rows.evidence * min(_FINISHING_ROWS / len(target), 1)
        with np.errstate(all="ignore"):
            front = Finisher(problem, centre, spread, max_size).front(outcome.front)
        return front, self._penalty(evidence), outcome, centre + baseline

    def _penalty(self, evidence: float) -> float:
        return float(self.parsimony) * (3 / evidence + 0.001)

    def _by_target(self, items: list[Any]) -> Any:
        return items[0] if len(items) == 1 else dict(zip(self.classes_.tolist(), items, strict=True))

    def __str__(self) -> str:
        return self._equations() if self.__sklearn_is_fitted__() else repr(self)

    def _equations(self) -> str:
        raise NotImplementedError


def _standardised(y: NDArray[np.float64], shares: NDArray[np.float64]) -> tuple[NDArray[np.float64], float, float]:
    """With its mean and standard deviation."""
    if y.min() == y.max():
        return np.zeros(len(y)), float(y[0]), 0.0
    centre = math.fsum(shares * y)
    largest = float(np.abs(y - centre).max())  # squares might overflow
    spread = largest * math.sqrt(math.fsum(shares * ((y - centre) / largest) ** 2))
    return (y - centre) / (spread or 1.0), centre, spread


class SymbolicRegressor(_Symbolic, Regressor):
    """A formula for a number, found by genetic programming.

    `functions` lists those that it may use; by default all of "add", "sub", "mul", "div", "square", "cube", "sqrt",
    "exp", "log", "sin" and "cos". `max_size` is its most nodes, and `parsimony` scales the penalty for each. It breeds
    `population_size` formulas on up to `max_samples` rows, for at most `max_iter` generations and `max_time` seconds.
    It stops after `n_iter_no_change` generations without progress, or more if the fit is close.

    Fitted: `formula_`, as text; `front_`, the best formula of each size with its error; `loss_curve_` and `n_iter_`.
    """

    _logistic = False
    _target_name = "y"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the formula."""
        data = self._training_data(X, y, sample_weight)
        if np.abs(data.y).max() > _LARGEST_TARGET:
            raise InputError(f"y holds numbers beyond {_LARGEST_TARGET:g}; divide it by a constant")
        rows = distinct_rows(data.X, data.y, data.weights)
        self._target_name = name_of(y) or "y"
        self._evolve(rows, [rows.y])
        return self

    def _equations(self) -> str:
        return f"{self._target_name} = {self.formula_}"


class SymbolicClassifier(_Symbolic, Classifier):
    """A formula for the log odds of the second class; or, with more classes, of each against the rest.

    Then `formula_` and `front_` are dicts by label, and the classes' probabilities are scaled to sum to 1. The
    parameters are those of `SymbolicRegressor`.
    """

    _logistic = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the formula; with more than two classes, for each one's."""
        data = self._training_data(X, y, sample_weight)
        require_two_classes(self.classes_, type(self).__name__)
        n_classes = len(self.classes_)
        rows = distinct_rows(data.X, data.y, data.weights)
        self._evolve(rows, [np.where(rows.y == label, 1.0, -1.0) for label in range(n_classes == 2, n_classes)])
        return self

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The formula's value for each row; or, with more than two classes, that of each."""
        X = self._prediction_data(X)
        scores = self._predictor.scores(X, self._threads_for(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _equations(self) -> str:
        formulas = self.formula_ if len(self.classes_) > 2 else {self.classes_[1]: self.formula_}
        return "\n".join(f"log odds of {label} = {formula}" for label, formula in formulas.items())
