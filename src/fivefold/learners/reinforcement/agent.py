"""What the agents share."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base.estimator import Estimator
from fivefold.base.parameters import NONE, Rule, one_of, real, seed_from, whole
from fivefold.core.errors import InputError, warn_user
from fivefold.learners.reinforcement import training
from fivefold.learners.reinforcement.spaces import blank_values, gymnasium, opened
from fivefold.learners.reinforcement.steps import PREDICTION, Episodes
from fivefold.learners.reinforcement.transitions import World, time_limit, world_of
from fivefold.learners.reinforcement.values import ActionValues, Floats

MOST_EPISODES = 10**8

_EPISODES_IN_A_KERNEL, _EPISODES_OF_A_TABLE, _EPISODES_OF_TILES = 100_000, 20_000, 1000
_STEPS_WITHOUT_A_LIMIT = 10_000


class Evaluation(NamedTuple):
    """The mean return of an episode, undiscounted, and its 95% interval."""

    value: float
    low: float
    high: float
    returns: Floats
    n_cut_short: int


class Valuer(Estimator):
    _rules: ClassVar[dict[str, Rule]] = {"discount": real(0, 1)}
    _predictor: ActionValues

    @property
    def values_(self) -> Floats:
        """Of each discrete state, in the shape of the space."""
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
        return self._table().copy()

    @property
    def policy_(self) -> NDArray[np.int64]:
        return self._table().argmax(axis=-1) + self._predictor.first_action

    def evaluate(self, env: Any, episodes: int = 100, random_state: Any = 0) -> Evaluation:
        """Run the greedy policy in the environment itself."""
        from scipy.special import stdtrit

        self._require_fitted()
        whole(2, MOST_EPISODES).check("episodes", episodes)
        returns, n_cut_short, seed = np.zeros(episodes), 0, seed_from(random_state)
        known = (
            dict(enumerate(self.policy_.tolist(), int(self._predictor.lows[0]))) if self._has_numbered_states else {}
        )
        with opened(env) as env:
            self._compare_spaces(env)
            limit = step_limit(env, vars(self).get("max_steps"))
            for episode in range(episodes):
                (state, _), terminated = env.reset(seed=None if episode else seed), False
                for _ in range(limit):
                    action = known.get(state) if known and type(state) is int else None
                    state, reward, terminated, truncated, _ = env.step(
                        self.predict(state) if action is None else action
                    )
                    returns[episode] += reward
                    if terminated or truncated:
                        break
                n_cut_short += not terminated
        mean, margin = (
            float(returns.mean()),
            float(stdtrit(episodes - 1, 0.975) * returns.std(ddof=1) / math.sqrt(episodes)),
        )
        return Evaluation(mean, mean - margin, mean + margin, returns, n_cut_short)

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


class TemporalDifference(Valuer):
    """Its rate falls geometrically over the episodes, from `learning_rate` to `final_learning_rate`."""

    _rules: ClassVar[dict[str, Rule]] = {
        "learning_rate": real(0, 1, "(]") | one_of("auto"),
        "final_learning_rate": real(0, 1, "(]") | one_of("auto"),
        "trace_decay": real(0, 1) | one_of("auto"),
        "initial_value": real(-math.inf, math.inf, "()"),
        "n_tilings": whole(1, 1024),
        "n_tiles": whole(1, 1024),
        "max_steps": whole(1) | NONE,
    }
    _method: ClassVar[int]

    def _setting(self, name: str, is_table: bool) -> float:
        """What "auto" stands for."""
        raise NotImplementedError

    def _epsilons(self, count: int, is_table: bool) -> Floats:
        return np.zeros(count)

    def _behaviour(self, env: Any, world: World | None, seed: int) -> Any:
        """The policy to follow, in the form that `training` takes; None for the agent's own choices."""
        return None

    def _learn(self, env: Any, episodes: int | None) -> None:
        self._forget_fit()
        self._check_parameters()
        (whole(1, MOST_EPISODES) | NONE).check("episodes", episodes)
        seed = seed_from(self.random_state)
        with opened(env) as env:
            values = blank_values(env, self.n_tilings, self.n_tiles, seed, 1 if self._method == PREDICTION else None)
            values.table[:], is_table, world = (
                self.initial_value / values.n_tilings,
                values.is_discrete,
                world_of(env, seed),
            )
            count = episodes or (
                _EPISODES_IN_A_KERNEL if world else _EPISODES_OF_A_TABLE if is_table else _EPISODES_OF_TILES
            )
            first, last = (self._given(name, is_table) for name in ("learning_rate", "final_learning_rate"))
            rates = np.geomspace(first, min(first, last) if self.final_learning_rate == "auto" else last, count)
            plan = Episodes(rates, self._epsilons(count, is_table), np.zeros(count), np.zeros(count, np.int64))
            mind = training.new_mind(
                self._method, values, float(self.discount), self._given("trace_decay", is_table), seed
            )
            policy, limit = self._behaviour(env, world, seed), step_limit(env, self.max_steps)
            if in_kernel := world is not None and not callable(policy):
                count = training.in_kernel(mind, world, policy, limit, plan)
            else:
                count = training.step_by_step(mind, values, env, policy, limit, plan, seed)
        if not np.isfinite(values.table).all():
            raise InputError("the values grew without bound; lower learning_rate, trace_decay or discount")
        self.learning_curve_, self.episode_lengths_ = plan.returns[:count], plan.lengths[:count]
        self.n_steps_, self.in_kernel_ = int(plan.lengths.sum()), in_kernel
        self._predictor = values

    def _given(self, name: str, is_table: bool) -> float:
        return self._setting(name, is_table) if (value := getattr(self, name)) == "auto" else float(value)


def step_limit(env: Any, max_steps: int | None) -> int:
    """An episode must end somehow."""
    limit = min(time_limit(env), max_steps or math.inf)
    return _STEPS_WITHOUT_A_LIMIT if limit == math.inf else int(min(limit, 2**62))
