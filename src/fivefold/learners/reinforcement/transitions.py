"""An environment's listed transitions, `P[state][action]`, as arrays; and whether its steps really follow them."""

import math
from collections import Counter, defaultdict
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.spans import Bytes, Float64s, Int64s
from fivefold.learners.reinforcement.environments import gymnasium, layers_of, reset, step, time_limit

_PROBED_STEPS, _PROBED_STARTS = 20_000, 200
_SURPRISE = 6  # standard deviations


class Transitions(NamedTuple):
    """The outcomes of state s and action a are those from `starts[s * n_actions + a]` to the next start."""

    n_actions: int
    starts: Int64s
    chances: Float64s
    states: Int64s
    rewards: Float64s
    ends: Bytes  # whether the episode terminates

    @classmethod
    def of(cls, listed: Any) -> "Transitions":
        try:
            n_actions = len(listed[0])
            lists = [listed[state][action] for state in range(len(listed)) for action in range(n_actions)]
            chances, states, rewards, ends = np.array([one for own in lists for one in own], np.float64).T.copy()
        except (LookupError, TypeError, ValueError):
            raise InputError(
                "P[state][action] must list (chance, next state, reward, terminated), counting from 0"
            ) from None
        if odd := [state for state in range(len(listed)) if len(listed[state]) != n_actions]:
            raise InputError(f"P[{odd[0]}] has more actions than P[0]; every state must list the same ones")
        starts = np.cumsum([0, *map(len, lists)])
        totals = np.bincount(np.arange(len(lists)).repeat(np.diff(starts)), chances, len(lists))
        if not ((chances >= 0).all() and np.allclose(totals, 1)):
            state, action = divmod(int(np.abs(totals - 1).argmax()), n_actions)
            raise InputError(f"the chances in P[{state}][{action}] must sum to 1, and none be negative")
        if not (np.isin(states, range(len(listed))).all() and np.isfinite(rewards).all()):
            raise InputError("P leads to a state that it does not list, or has a reward that is not finite")
        return cls(n_actions, starts, chances, states.astype(np.int64), rewards, (ends != 0).astype(np.uint8))


class World(NamedTuple):
    """All that a kernel needs to stand in for an environment."""

    transitions: Transitions
    first_states: Int64s
    first_shares: Float64s  # running totals of their chances


def reason_to_doubt(env: Any) -> str | None:
    """Why an environment that lists its transitions is known not to follow them."""
    gym, (*wrappers, inner) = gymnasium(), layers_of(env)
    for layer in wrappers:
        if type(layer) not in (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker):
            return f"it is wrapped in {type(layer).__name__}"
    if getattr(inner, "fickle_passenger", False):
        return "its passenger is fickle"
    is_derived = any(map(_is_gymnasiums, type(inner).__mro__))
    if is_derived and not (_is_gymnasiums(inner.step) and _is_gymnasiums(inner.reset)):
        return "it has its own step or reset"
    return None


def _is_gymnasiums(class_or_method: Any) -> bool:
    return getattr(class_or_method, "__module__", "").startswith("gymnasium.envs.toy_text.")


def world_of(env: Any, seed: int) -> World | None:
    """None unless the steps follow the transitions. Gymnasium's own are known to; another must show it when tried."""
    discrete, inner = gymnasium().spaces.Discrete, layers_of(env)[-1]
    spaces = env.observation_space, env.action_space
    if not hasattr(inner, "P") or getattr(inner, "render_mode", None) == "human" or reason_to_doubt(env):
        return None
    try:
        transitions = Transitions.of(inner.P)
    except InputError:
        return None
    if spaces != (discrete(len(inner.P)), discrete(transitions.n_actions)):
        return None
    if _is_gymnasiums(type(inner).step):
        chances = np.asarray(inner.initial_state_distrib, np.float64)
        return World(transitions, np.flatnonzero(chances), np.cumsum(chances[chances > 0]))
    firsts = {int(reset(env, seed + attempt)) for attempt in range(_PROBED_STARTS)}
    if len(firsts) == 1 and _follows(env, inner.P, seed):
        return World(transitions, np.array(list(firsts)), np.ones(1))
    return None


def _follows(env: Any, listed: Any, seed: int) -> bool:
    """Whether random steps meet every outcome of every state that they reach, as often as listed, and no other."""
    seen, tries = Counter[Any](), Counter[Any]()  # by state, action and outcome; and by state and action
    state, n_steps, limit = int(reset(env, seed)), 0, time_limit(env)
    reached = {state}
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=_PROBED_STEPS).tolist():
        after, reward, terminated, truncated = step(env, action)
        if truncated and n_steps + 1 != limit:
            return False
        seen[state, action, int(after), reward, terminated] += 1
        tries[state, action] += 1
        if not terminated:
            reached.add(int(after))
        state, n_steps = (int(reset(env)), 0) if terminated or truncated else (int(after), n_steps + 1)

    chances: dict[Any, float] = defaultdict(float)
    for state, action in product(reached & set(range(len(listed))), range(env.action_space.n)):
        for chance, after, reward, terminated in listed[state][action]:
            if chance:
                chances[state, action, int(after), float(reward), bool(terminated)] += chance
    return chances.keys() == seen.keys() and all(_is_likely(seen[key], tries[key[:2]], chances[key]) for key in seen)


def _is_likely(count: int, n_tries: int, chance: float) -> bool:
    return abs(count - chance * n_tries) <= 1 + _SURPRISE * math.sqrt(n_tries * chance * abs(1 - chance))
