"""Learning from rewards, in any Gymnasium environment with discrete actions."""

from typing import Any

from fivefold.base.catalog import Learner

_SHARED: dict[str, Any] = {"tasks": (), "exemptions": {"estimator_checks": "it takes an environment, not a matrix"}}
_CONTROL = "fivefold.learners.reinforcement.control"

LEARNERS = (
    Learner("QLearning", _CONTROL, "q-learning", "learns the best actions' values, whatever it does", **_SHARED),
    Learner("Sarsa", _CONTROL, "sarsa", "learns the values of what it does, exploring included", **_SHARED),
    Learner("TDPrediction", "fivefold.learners.reinforcement.prediction", "td", "values a given policy", **_SHARED),
    Learner(
        "ValueIteration",
        "fivefold.learners.reinforcement.value_iteration",
        "value-iteration",
        "solves an environment whose transitions are known",
        **_SHARED,
    ),
)

STEPS = {"action_values": "fivefold.learners.reinforcement.values:ActionValues"}
