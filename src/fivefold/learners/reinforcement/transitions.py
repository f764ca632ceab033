"""An environment's listed transitions, `P[state][action]`, as arrays; and whether its steps really follow them."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.spans import Bytes, Float64s, Int64s
from fivefold.learners.reinforcement.spaces import gymnasium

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


def time_limit(env: Any) -> float:
    limits = (layer._max_episode_steps for layer in _layers(env) if isinstance(layer, gymnasium().wrappers.TimeLimit))
    return min(limits, default=math.inf)


def _layers(env: Any) -> list[Any]:
    return [env, *_layers(env.env)] if isinstance(env, gymnasium().Wrapper) else [env]


def reason_to_doubt(env: Any) -> str | None:
    """Why an environment that lists its transitions is known not to follow them."""
    gym, (*wrappers, inner) = gymnasium(), _layers(env)
    for layer in wrappers:
        if type(layer) not in (gym.wrappers.TimeLimit, gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker):
            return f"it is wrapped in {type(layer).__name__}"
    if getattr(inner, "fickle_passenger", False):
        return "its passenger is fickle"
    origins = {getattr(getattr(inner, name), "__module__", "") for name in ("step", "reset")}
    if any(map(_is_gymnasiums, (base.__module__ for base in type(inner).__mro__))) and not all(
        map(_is_gymnasiums, origins)
    ):
        return "it has its own step or reset"
    return None


def _is_gymnasiums(module: str) -> bool:
    return module.startswith("gymnasium.envs.toy_text.")


def world_of(env: Any, seed: int) -> World | None:
    """None unless the steps follow the transitions. Gymnasium's own are known to; another must show it when tried."""
    discrete, inner = gymnasium().spaces.Discrete, _layers(env)[-1]
    spaces = env.observation_space, env.action_space
    if not hasattr(inner, "P") or getattr(inner, "render_mode", None) == "human" or reason_to_doubt(env):
        return None
    try:
        transitions = Transitions.of(inner.P)
    except InputError:
        return None
    if spaces != (discrete(len(inner.P)), discrete(transitions.n_actions)):
        return None
    if _is_gymnasiums(type(inner).step.__module__):
        chances = np.asarray(inner.initial_state_distrib, np.float64)
        return World(transitions, np.flatnonzero(chances), np.cumsum(chances[chances > 0]))
    firsts = {int(env.reset(seed=seed + attempt)[0]) for attempt in range(_PROBED_STARTS)}
    if len(firsts) == 1 and _follows(env, inner.P, seed):
        return World(transitions, np.array(list(firsts)), np.ones(1))
    return None


def _follows(env: Any, listed: Any, seed: int) -> bool:
    """Whether random steps meet every outcome of every state that they reach, as often as listed, and no other."""
    (state, _), seen, n_steps, limit = env.reset(seed=seed), Counter[Any](), 0, time_limit(env)
    reached = {int(state)}
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=_PROBED_STEPS).tolist():
        after, reward, terminated, truncated, _ = env.step(action)
        if truncated and n_steps + 1 != limit:
            return False
        seen[int(state), action, int(after), float(reward), bool(terminated)] += 1
        reached |= set() if terminated else {int(after)}
        state, n_steps = (env.reset()[0], 0) if terminated or truncated else (after, n_steps + 1)
    chances, tries = dict[Any, float](), Counter[Any]()
    for key, count in seen.items():
        tries[key[:2]] += count
    for pair in (
        (state, action) for state in reached & set(range(len(listed))) for action in range(env.action_space.n)
    ):
        for chance, after, reward, terminated in (outcome for outcome in listed[pair[0]][pair[1]] if outcome[0]):
            key = *pair, int(after), float(reward), bool(terminated)
            chances[key] = chances.get(key, 0) + chance
    return chances.keys() == seen.keys() and all(
        abs(seen[key] - chance * tries[key[:2]]) <= 1 + _SURPRISE * math.sqrt(tries[key[:2]] * chance * abs(1 - chance))
        for key, chance in chances.items()
    )
