"""TD(λ) (Sutton, 1988): the discounted return to expect from each state under a given policy.

It is `steps` with one value a state. λ = 0 learns from the next state's estimate alone, and λ = 1 from whole returns.
"""

from typing import Any, ClassVar

import numpy as np

from fivefold.learners.reinforcement import policies
from fivefold.learners.reinforcement.agent import Agent
from fivefold.learners.reinforcement.steps import PREDICTION
from fivefold.learners.reinforcement.temporal_difference import TemporalDifference
from fivefold.learners.reinforcement.transitions import World


class TDPrediction(TemporalDifference):
    """Values a policy by following it.

    `policy` is an agent, a function from a state to an action, an action for each state, or a matrix of their chances;
    by default every action is as likely. The other parameters and the fitted attributes are as in `QLearning`, with
    `values_` for the table.
    """

    _method = PREDICTION
    _auto: ClassVar = {"learning_rate": (0.1, 0.1), "final_learning_rate": (0.0003, 0.0003), "trace_decay": (0.5, 0.5)}

    def __init__(
        self,
        policy: Any = None,
        *,
        discount: float = 0.99,
        learning_rate: float | str = "auto",
        final_learning_rate: float | str = "auto",
        trace_decay: float | str = "auto",
        initial_value: float = 0.0,
        n_tilings: int = 16,
        n_tiles: int = 8,
        max_steps: int | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def predict(self, state: Any) -> Any:
        """The value of a state, or of each of several."""
        self._require_fitted()
        values = self._predictor.of(state)[..., 0]
        return values if values.ndim else float(values)

    def _behaviour(self, env: Any, world: World | None, seed: int) -> Any:
        """A function may draw its actions, or remember, so it is called at every step."""
        is_function = callable(self.policy) or (hasattr(self.policy, "predict") and not isinstance(self.policy, Agent))
        if world is None or is_function:
            return policies.as_function(self.policy, env, seed)
        return policies.as_chances(self.policy, int(env.observation_space.n), int(env.action_space.n))
