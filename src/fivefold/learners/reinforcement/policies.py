"""The forms in which a user gives a policy."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.learners.reinforcement.values import Floats


def as_chances(policy: Any, n_states: int, n_actions: int, first_action: int = 0, first_state: int = 0) -> Floats:
    """(states, actions), from an action for each state, such a matrix, one of our agents, or None for any at random."""
    if policy is None:
        return np.full((n_states, n_actions), 1 / n_actions)
    if hasattr(policy, "action_values"):
        policy = policy.policy_.ravel()
    try:
        if isinstance(policy, Mapping):
            policy = [policy[first_state + state] for state in range(n_states)]
        given = np.asarray(policy, float)
    except (KeyError, TypeError, ValueError):
        given = np.empty(0)
    if given.shape == (n_states,) and np.isin(given - first_action, range(n_actions)).all():
        return np.eye(n_actions)[given.astype(np.intp) - first_action]
    if given.shape == (n_states, n_actions) and (given >= 0).all() and np.allclose(given.sum(axis=1), 1):
        return given
    raise InputError(
        f"policy must give each of the {n_states:,} states an action, or the chances of the {n_actions} actions"
    )


def as_function(policy: Any, env: Any, seed: int) -> Callable[[Any], int]:
    """From a state to an action. The policy is a function already, or in any of the forms of `as_chances`."""
    actions, states, random = env.action_space, env.observation_space, np.random.default_rng(seed)
    if hasattr(policy, "predict") or callable(policy):
        return getattr(policy, "predict", policy)
    if policy is None:
        return lambda _state: int(actions.start + random.integers(actions.n))
    if not hasattr(states, "start") or states.shape:
        raise InputError("for these states, policy must be an agent or a function from a state to an action")
    totals = np.cumsum(as_chances(policy, int(states.n), int(actions.n), int(actions.start), int(states.start)), axis=1)

    def draw(state: int) -> int:
        return int(actions.start + np.searchsorted(totals[state - states.start, :-1], random.random(), "right"))

    return draw
