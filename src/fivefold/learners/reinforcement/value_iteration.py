"""Value iteration (Bellman, 1957). With the transitions known, repeat

    Q(s, a) = Σ chance · (reward + discount · max Q(next state, ·))        over the outcomes, with 0 after termination

until nothing changes. Each sweep costs one pass over the outcomes, and shrinks the error by the discount.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from fivefold.base.parameters import Rule, real, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.learners.reinforcement.agent import Agent
from fivefold.learners.reinforcement.environments import opened
from fivefold.learners.reinforcement.policies import as_chances
from fivefold.learners.reinforcement.transitions import Transitions, reason_to_doubt
from fivefold.learners.reinforcement.values import ActionValues, Floats

_TIE = 1e-10


class ValueIteration(Agent):
    """The exact values and the best policy of an environment that lists its transitions. A time limit plays no part.

    A reward is multiplied by `discount` for each step that it lies ahead. It stops when no value changes by more than
    `tol` times the largest, or after `max_iter` sweeps.

    Fitted: `q_table_`, `values_`, `policy_`, `n_iter_`, and `learning_curve_`: the largest change in each sweep.
    """

    _rules: ClassVar[dict[str, Rule]] = {"tol": real(0), "max_iter": whole(1)}

    def __init__(self, *, discount: float = 0.99, tol: float = 1e-12, max_iter: int = 100_000) -> None:
        self._keep_parameters(locals())

    def fit(self, env: Any, episodes: int | None = None) -> Self:
        """`env` is an environment, its name, or `P[state][action]` itself. No episodes are needed."""
        self._forget_fit()
        self._check_parameters()
        transitions = Transitions.of(env if isinstance(env, Mapping | list) else _listed(env))
        self._transitions: tuple[Any, ...] = tuple(transitions)  # the model file holds plain tuples
        table, changes = self._sweep(None)
        if self.discount == 1:
            _break_ties_towards_the_end(table, transitions)
        self.n_iter_, self.learning_curve_ = len(changes), np.array(changes)
        self._predictor = ActionValues((), True, np.zeros(1), np.ones(1), np.array([len(table)]), 1, table, 0)
        return self

    def values_of(self, policy: Any) -> Floats:
        """Each state's exact value under a policy, given as an agent or as a table that `TDPrediction` takes."""
        chances = as_chances(policy, *self._table().shape)
        return (self._sweep(chances)[0] * chances).sum(axis=1)

    def _sweep(self, policy: Floats | None) -> tuple[Floats, list[float]]:
        """Q under a policy's chances, or else under the best policy; and the largest change in each sweep."""
        n_actions, starts, chances, states, rewards, ends = self._transitions
        n_states, changes = (len(starts) - 1) // n_actions, list[float]()
        onward = sparse.csr_array((self.discount * chances * (1 - ends), states, starts), (len(starts) - 1, n_states))
        expected, values = np.add.reduceat(chances * rewards, starts[:-1]), np.zeros(n_states)
        while len(changes) < self.max_iter:
            table, before = (expected + onward @ values).reshape(n_states, n_actions), values
            values = table.max(axis=1) if policy is None else (table * policy).sum(axis=1)
            changes.append(float(np.abs(values - before).max()))
            if changes[-1] <= self.tol * np.abs(values).max():
                return table, changes
        warn_user("the values have not settled; lower discount, or raise max_iter", ConvergenceWarning)
        return table, changes

    def _check_loaded(self) -> None:
        super()._check_loaded()
        n_actions, starts, _, states, *_ = self._transitions
        fits = self._predictor.table.shape == ((len(starts) - 1) // n_actions, n_actions) and starts[-1] == len(states)
        is_ordered = starts[0] == 0 and (np.diff(starts) > 0).all()
        is_known = np.isin(states, range(len(self._predictor.table))).all()
        self._require_loaded(bool(fits and is_ordered and is_known), "transitions")


def _break_ties_towards_the_end(table: Floats, moves: Transitions) -> None:
    """Undiscounted, waiting is worth as much as going on, but a policy that always waits earns nothing.

    So where the greedy policy never ends, the best actions that lead to an end are put one rounding above the others.
    """
    values = table.max(axis=1, keepdims=True)
    is_best, can_end = table >= values - _TIE * np.abs(values), np.zeros(len(table), bool)
    is_greedy = np.arange(table.shape[1]) == table.argmax(axis=1, keepdims=True)
    while True:
        is_nearer = (moves.chances > 0) & ((moves.ends != 0) | can_end[moves.states])
        leads = is_best & np.logical_or.reduceat(is_nearer, moves.starts[:-1]).reshape(table.shape)
        if not (new := (leads & is_greedy).any(axis=1) & ~can_end).any():
            if not (new := leads.any(axis=1) & ~can_end).any():
                return
            table[new] = np.where(leads[new], values[new], np.minimum(table[new], np.nextafter(values[new], -np.inf)))
        can_end |= new


def _listed(env: Any) -> Any:
    with opened(env) as env:
        if not hasattr(inner := getattr(env, "unwrapped", env), "P"):
            raise InputError(
                "value iteration needs the transitions, as P[state][action], and this environment lists none"
            )
        if reason := reason_to_doubt(env):
            warn_user(f"the listed transitions are solved, but the environment may not follow them, since {reason}")
        return inner.P
