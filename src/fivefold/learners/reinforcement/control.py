"""Q-learning (Watkins, 1989) and Sarsa (Rummery and Niranjan, 1994): find the actions of the highest discounted return.

Both act ε-greedily, and move Q(s, a) towards the reward plus the next value (`steps`). Q-learning's next value is that
of the best action, so it learns the best policy whatever it does. Sarsa's is that of the action that it takes, so it
learns the best policy for an agent that explores, which keeps away from cliffs.
"""

from typing import Any, ClassVar, Self

import numpy as np

from fivefold.base.parameters import Rule, one_of, real
from fivefold.learners.reinforcement.agent import Agent, TemporalDifference
from fivefold.learners.reinforcement.steps import Q_LEARNING, SARSA
from fivefold.learners.reinforcement.values import Floats

# For a table, and for tiles.
_AUTO = {
    "learning_rate": (0.5, 0.5),
    "final_learning_rate": (0.01, 0.05),
    "epsilon": (0.3, 0.1),
    "final_epsilon": (0.01, 0.0),
    "trace_decay": (0.0, 0.9),
}


class _Control(Agent, TemporalDifference):
    _rules: ClassVar[dict[str, Rule]] = dict.fromkeys(("epsilon", "final_epsilon"), real(0, 1) | one_of("auto"))

    def __init__(
        self,
        *,
        discount: float = 0.99,
        learning_rate: float | str = "auto",
        final_learning_rate: float | str = "auto",
        epsilon: float | str = "auto",
        final_epsilon: float | str = "auto",
        trace_decay: float | str = "auto",
        initial_value: float = 0.0,
        n_tilings: int = 16,
        n_tiles: int = 8,
        max_steps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, env: Any, episodes: int | None = None) -> Self:
        """Learn afresh in a Gymnasium environment, or in the one of this name."""
        self._learn(env, episodes)
        return self

    def _setting(self, name: str, is_table: bool) -> float:
        return _AUTO[name][not is_table]

    def _epsilons(self, count: int, is_table: bool) -> Floats:
        first, last = (self._given(name, is_table) for name in ("epsilon", "final_epsilon"))
        last = min(first, last) if self.final_epsilon == "auto" else last
        return last + (first - last) * np.square(np.linspace(1, 0, count))


class QLearning(_Control):
    """Learns the value of each action under the best policy.

    The chance of a random action falls from `epsilon` to `final_epsilon` over the episodes, and the step from
    `learning_rate` to `final_learning_rate`. `trace_decay` is the λ of the eligibility traces. "auto" goes by whether
    the states are discrete, and so in a table, or continuous, and so in `n_tilings` grids of `n_tiles` a side.
    `max_steps` cuts episodes short.

    Fitted: `learning_curve_` (each episode's return), `episode_lengths_`, `n_steps_` and `in_kernel_`; and for
    discrete states `q_table_`, `values_` and `policy_`.
    """

    _method = Q_LEARNING


class Sarsa(_Control):
    """Learns the value of each action under the policy that it follows. The parameters are those of `QLearning`."""

    _method = SARSA
