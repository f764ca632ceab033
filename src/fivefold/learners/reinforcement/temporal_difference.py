"""The `fit` of Q-learning, Sarsa and TD prediction. `steps` has the rule that they learn by."""

import math
from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.parameters import NONE, Rule, one_of, real, seed_from, whole
from fivefold.core.errors import InputError
from fivefold.learners.reinforcement import training
from fivefold.learners.reinforcement.agent import MOST_EPISODES, Valuer
from fivefold.learners.reinforcement.environments import opened, require_interface, step_limit
from fivefold.learners.reinforcement.spaces import blank_values
from fivefold.learners.reinforcement.steps import PREDICTION, Episodes
from fivefold.learners.reinforcement.transitions import World, world_of
from fivefold.learners.reinforcement.values import Floats

_EPISODES_IN_A_KERNEL, _EPISODES_OF_A_TABLE, _EPISODES_OF_TILES = 100_000, 20_000, 1000


class TemporalDifference(Valuer):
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
    _auto: ClassVar[dict[str, tuple[float, float]]]  # what "auto" stands for: with a table, and with tiles

    def fit(self, env: Any, episodes: int | None = None) -> Self:
        """Learn afresh in `env`, a Gymnasium environment or its name.

        By default there are 1,000 `episodes` for continuous states, 20,000 for discrete ones, and 100,000 where the
        environment follows its listed transitions, so that a kernel can stand in for it.
        """
        self._forget_fit()
        self._check_parameters()
        (whole(1, MOST_EPISODES) | NONE).check("episodes", episodes)
        seed = seed_from(self.random_state)
        with opened(env) as env:
            require_interface(env)
            values = blank_values(env, self.n_tilings, self.n_tiles, seed, 1 if self._method == PREDICTION else None)
            values.table[:] = self.initial_value / values.n_tilings
            is_table, world = values.is_discrete, world_of(env, seed)
            usual = _EPISODES_IN_A_KERNEL if world else _EPISODES_OF_A_TABLE if is_table else _EPISODES_OF_TILES
            plan = self._plan(episodes or usual, is_table)
            trace_decay = self._setting("trace_decay", is_table)
            mind = training.new_mind(self._method, values, float(self.discount), trace_decay, seed)
            policy, limit = self._behaviour(env, world, seed), step_limit(env, self.max_steps)
            if in_kernel := world is not None and not callable(policy):
                n_done = training.in_kernel(mind, world, policy, limit, plan)
            else:
                n_done = training.step_by_step(mind, values, env, policy, limit, plan, seed)
        if not np.isfinite(values.table).all():
            raise InputError("the values grew without bound; lower learning_rate, trace_decay or discount")
        self.learning_curve_, self.episode_lengths_ = plan.returns[:n_done], plan.lengths[:n_done]
        self.n_steps_, self.in_kernel_ = int(plan.lengths.sum()), in_kernel
        self._predictor = values
        return self

    def _plan(self, n_episodes: int, is_table: bool) -> Episodes:
        rates = np.geomspace(*self._first_and_final("learning_rate", is_table), n_episodes)
        epsilons = self._epsilons(n_episodes, is_table)
        return Episodes(rates, epsilons, np.zeros(n_episodes), np.zeros(n_episodes, np.int64))

    def _epsilons(self, n_episodes: int, is_table: bool) -> Floats:
        """Each episode's chance of a random action."""
        return np.zeros(n_episodes)

    def _behaviour(self, env: Any, world: World | None, seed: int) -> Any:
        """The policy to follow, in the form that `training` takes; None for the agent's own choices."""
        return None

    def _setting(self, name: str, is_table: bool) -> float:
        value = getattr(self, name)
        return self._auto[name][not is_table] if value == "auto" else float(value)

    def _first_and_final(self, name: str, is_table: bool) -> tuple[float, float]:
        """Of a setting that falls over the episodes. Left to "auto", it never rises."""
        first, final = self._setting(name, is_table), self._setting(f"final_{name}", is_table)
        return first, min(first, final) if getattr(self, f"final_{name}") == "auto" else final
