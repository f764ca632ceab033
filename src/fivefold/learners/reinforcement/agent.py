"""What the agents share."""

import math
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import COMMON_RULES, Rule, real, seed_from, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.learners.reinforcement.environments import gymnasium, opened, require_interface, reset, step, step_limit
from fivefold.learners.reinforcement.values import ActionValues, Floats

MOST_EPISODES = 10**8


class Evaluation(NamedTuple):
    """The mean return of an episode, undiscounted, and its 95% interval."""

    value: float
    low: float
    high: float
    returns: Floats
    n_cut_short: int


class Valuer(Estimator):
    """Learns what states are worth. An `Agent` does so for each action, and can therefore choose one."""

    _rules: ClassVar[dict[str, Rule]] = {"discount": real(0, 1)}
    _predictor: ActionValues

    @property
    def values_(self) -> Floats:
        """The value of each discrete state, in the shape of the space."""
        return self._table().max(axis=-1)

    def _table(self) -> Floats:
        self._require_fitted()
        if not (own := self._predictor).is_discrete:
            raise AttributeError("continuous states have no table; ask for the values of some")
        return own.table.reshape(*own.counts, -1)

    def _check_loaded(self) -> None:
        self._require_loaded(isinstance(vars(self).get("_predictor"), ActionValues), "kind")


class Agent(Valuer):
    def predict(self, state: Any) -> Any:
        """The best action in a state, or in each of several; of equal ones, the first."""
        actions = self.action_values(state).argmax(axis=-1) + self._predictor.first_action
        return actions if actions.ndim else int(actions)

    def action_values(self, state: Any) -> Floats:
        """Q(state, action) for each action."""
        self._require_fitted()
        return self._predictor.of(state)

    @property
    def q_table_(self) -> Floats:
        """A copy of the values of discrete states, with a last axis for the actions."""
        return self._table().copy()

    @property
    def policy_(self) -> NDArray[np.int64]:
        """The best action in each discrete state."""
        return self._table().argmax(axis=-1) + self._predictor.first_action

    def evaluate(self, env: Any, episodes: int = 100, random_state: Any = 0) -> Evaluation:
        """Take the best actions for so many `episodes` in `env`, an environment or its name.

        Returns the mean undiscounted return as `value`, its 95% interval as `low` and `high`, each episode's in
        `returns`, and `n_cut_short`: how many did not terminate.
        """
        from scipy.special import stdtrit

        self._require_fitted()
        whole(2, MOST_EPISODES).check("episodes", episodes)
        COMMON_RULES["random_state"].check("random_state", random_state)
        returns, n_cut_short = np.zeros(episodes), 0
        policy, seed = self._greedy_policy(), seed_from(random_state)
        with opened(env) as env:
            require_interface(env)
            self._compare_spaces(env)
            limit = step_limit(env, vars(self).get("max_steps"))
            for episode in range(episodes):
                state, terminated = reset(env, None if episode else seed), False
                for _ in range(limit):
                    state, reward, terminated, truncated = step(env, policy(state))
                    returns[episode] += reward
                    if terminated or truncated:
                        break
                n_cut_short += not terminated
        mean = float(returns.mean())
        margin = float(stdtrit(episodes - 1, 0.975) * returns.std(ddof=1) / math.sqrt(episodes))
        return Evaluation(mean, mean - margin, mean + margin, returns, n_cut_short)

    def _greedy_policy(self) -> Callable[[Any], int]:
        """`predict`; but numbered states are looked up in a dict, which is far quicker."""
        if not self._has_numbered_states:
            return self.predict
        actions = dict(enumerate(self.policy_.tolist(), int(self._predictor.lows[0])))
        return lambda state: actions[state] if type(state) is int and state in actions else self.predict(state)

    def _compare_spaces(self, env: Any) -> None:
        (n_states, n_actions), discrete = self._predictor.table.shape, gymnasium().spaces.Discrete
        actions, own = env.action_space, discrete(n_actions, start=self._predictor.first_action)
        if not (isinstance(actions, discrete) and (actions.n, actions.start) == (own.n, own.start)):
            raise InputError(f"the agent's actions are {own}, but this environment's are {actions}")
        if self._has_numbered_states and (given := getattr(env.observation_space, "n", n_states)) != n_states:
            warn_user(f"the agent learnt {n_states:,} states, but this environment has {given}")

    @property
    def _has_numbered_states(self) -> bool:
        return self._predictor.is_discrete and self._predictor.shape == ()
