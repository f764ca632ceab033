"""Laying a table of values over an environment's states."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from fivefold.core.errors import InputError
from fivefold.learners.reinforcement.environments import gymnasium, reset, step
from fivefold.learners.reinforcement.values import ActionValues, Floats, as_numbers

_MOST_CELLS = 2**26  # of a table
_MOST_TILED_ROWS = 2**18
_MOST_CONTINUOUS_NUMBERS = 32
_STEPS_TO_FIND_BOUNDS = 5000
_UNBOUNDED, _UNBOUNDED_WHOLE = 1e30, 2**31 - 1  # a type's largest number stands for no bound


def blank_values(env: Any, n_tilings: int, n_tiles: int, seed: int, n_columns: int | None = None) -> ActionValues:
    """Zeros, with a column for each action unless told how many."""
    spaces, actions = gymnasium().spaces, env.action_space
    if not isinstance(actions, spaces.Discrete):
        raise InputError(f"the actions are {_shown(actions)}, and these agents need discrete ones, as in CartPole-v1")
    space, n_columns = env.observation_space, n_columns or int(actions.n)
    lows, highs, is_whole = np.hstack(list(_bounds(space, spaces)))
    shape = lows.shape if isinstance(space, spaces.Tuple | spaces.Dict) else tuple(map(int, space.shape))
    n_states = math.prod((highs - lows + 1).tolist()) if is_whole.all() else math.inf
    if n_states * n_columns <= _MOST_CELLS:
        counts, table = (highs - lows + 1).astype(np.int64), np.zeros((int(n_states), n_columns))
        return ActionValues(shape, True, lows, np.ones(len(lows)), counts, 1, table, int(actions.start))
    if len(lows) > _MOST_CONTINUOUS_NUMBERS or isinstance(space, spaces.Discrete):
        raise InputError(
            f"the states are {_shown(space)}: too many for a table, and tile coding takes up to "
            f"{_MOST_CONTINUOUS_NUMBERS} numbers; wrap the environment to give fewer"
        )
    if np.isinf([lows, highs]).any():
        seen_lows, seen_highs = _range_seen(env, seed)
        lows, highs = np.where(np.isinf(lows), seen_lows, lows), np.where(np.isinf(highs), seen_highs, highs)
    has_a_cell_each = is_whole.astype(bool) & (highs - lows <= n_tiles)
    scales = np.where(has_a_cell_each, 1, n_tiles / np.where(highs > lows, highs - lows, 1))
    counts = np.full(len(lows), n_tiles + 1)  # one more, for the shift
    n_rows_each = min((n_tiles + 1) ** len(lows), max(1, _MOST_TILED_ROWS // n_tilings))
    table = np.zeros((n_tilings * n_rows_each, n_columns))
    return ActionValues(shape, False, lows, scales, counts, n_tilings, table, int(actions.start))


def _shown(space: Any) -> str:
    return f"a {type(space).__name__}" + (f" of shape {space.shape}" if space.shape else "")


def _bounds(space: Any, spaces: Any) -> Iterator[Floats]:
    """(3, numbers): the least, the greatest, and whether they are whole."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        low, count = np.ravel(space.start), np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        yield np.array([low, low + count - 1, np.ones(len(low))], np.float64)
    elif isinstance(space, spaces.MultiBinary):
        yield np.tile([[0.0], [1], [1]], math.prod(space.shape))
    elif isinstance(space, spaces.Box):
        ends, is_whole = np.array([space.low.ravel(), space.high.ravel()], float), space.dtype.kind in "iub"
        is_open = np.abs(ends) >= (_UNBOUNDED_WHOLE if is_whole else _UNBOUNDED)
        yield np.vstack([np.where(is_open, [[-np.inf], [np.inf]], ends), np.full(space.low.size, is_whole)])
    elif isinstance(space, spaces.Dict):
        for name in sorted(space.keys()):
            yield from _bounds(space[name], spaces)
    elif isinstance(space, spaces.Tuple) and all(part.shape == () for part in space):
        for part in space:
            yield from _bounds(part, spaces)
    else:
        raise InputError(f"the states are {_shown(space)}, and these agents need numbers; try FlattenObservation")


def _range_seen(env: Any, seed: int) -> tuple[Floats, Floats]:
    """Under random actions."""
    random, states = np.random.default_rng(seed), [as_numbers(reset(env, seed)).flatten()]
    for action in env.action_space.start + random.integers(env.action_space.n, size=_STEPS_TO_FIND_BOUNDS):
        state, _, terminated, truncated = step(env, int(action))
        states.append(as_numbers(state).flatten())
        if terminated or truncated:
            reset(env)
    finite = np.nan_to_num(states, posinf=0, neginf=0)
    return finite.min(axis=0), finite.max(axis=0)
