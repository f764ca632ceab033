"""Q-learning (Watkins, 1989) and Sarsa (Rummery and Niranjan, 1994): find the actions of the highest discounted return.

Both act ε-greedily, and move Q(s, a) towards the reward plus the next value (`steps`). Q-learning's next value is that
of the best action, so it learns the best policy whatever it does. Sarsa's is that of the action that it takes, so it
learns the best policy for an agent that explores, which keeps away from cliffs.
"""

from typing import ClassVar

import numpy as np

from fivefold.base.parameters import Rule, one_of, real
from fivefold.learners.reinforcement.agent import Agent
from fivefold.learners.reinforcement.steps import Q_LEARNING, SARSA
from fivefold.learners.reinforcement.temporal_difference import TemporalDifference
from fivefold.learners.reinforcement.values import Floats


class _Control(Agent, TemporalDifference):
    _rules: ClassVar[dict[str, Rule]] = dict.fromkeys(("epsilon", "final_epsilon"), real(0, 1) | one_of("auto"))
    _auto: ClassVar = {
        "learning_rate": (0.5, 0.5),
        "final_learning_rate": (0.01, 0.05),
        "epsilon": (0.3, 0.1),
        "final_epsilon": (0.01, 0.0),
        "trace_decay": (0.0, 0.9),
    }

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

    def _epsilons(self, n_episodes: int, is_table: bool) -> Floats:
        first, final = self._first_and_final("epsilon", is_table)
        return final + (first - final) * np.square(np.linspace(1, 0, n_episodes))


class QLearning(_Control):
    """Learns the value of each action under the best policy.

    The chance of a random action falls from `epsilon` to `final_epsilon` over the episodes, and the step from
    `learning_rate` to `final_learning_rate`. `trace_decay` is the λ of the eligibility traces. "auto" goes by whether
    the states are discrete, and so in a table, or continuous, and so in `n_tilings` grids of `n_tiles` a side. A reward
    is multiplied by `discount` for each step that it lies ahead. All values start at `initial_value`, and a high one
    makes the agent try everything. `max_steps` cuts episodes short.

    Fitted: `learning_curve_` (each episode's return), `episode_lengths_`, `n_steps_` and `in_kernel_`; and for discrete
    states `q_table_`, `values_` and `policy_`.
    """

    _method = Q_LEARNING


class Sarsa(_Control):
    """Learns the value of each action under the policy that it follows. The parameters are those of `QLearning`."""

    _method = SARSA
