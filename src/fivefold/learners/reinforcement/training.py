"""Running episodes: inside a kernel where the environment's transitions allow it, and otherwise step by step."""

import logging
import math
from collections.abc import Callable
from operator import le, lt
from typing import Any

import numpy as np

from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.learners.reinforcement import steps
from fivefold.learners.reinforcement.environments import reset, step
from fivefold.learners.reinforcement.steps import Episodes, Mind
from fivefold.learners.reinforcement.transitions import World
from fivefold.learners.reinforcement.values import ActionValues, Floats, as_numbers

_log = logging.getLogger(__name__)

_LEAST_TRACE, _MOST_TRACED = 0.01, 2**12
_STEPS_OF_A_CALL = 2**20
_SECONDS_BETWEEN_LINES = 2.0


def new_mind(method: int, values: ActionValues, discount: float, trace_decay: float, seed: int) -> Mind:
    """The agent as the kernels see it. It learns in `values.table` itself."""
    fading = discount * trace_decay
    n_traced = _MOST_TRACED if fading == 1 else math.ceil(math.log(_LEAST_TRACE) / math.log(fading)) if fading else 1
    ring = 1 << min(n_traced, _MOST_TRACED).bit_length()
    return Mind(
        method=method,
        coder=values.coder,
        table=values.table,
        discount=discount,
        fading=fading,
        seed=seed,
        counts=np.zeros(3, np.int64),
        rows=np.zeros((ring, values.n_tilings), np.int64),
        actions=np.zeros(ring, np.int64),
        last_steps=np.zeros(values.table.shape, np.int64),
        values=np.empty(values.table.shape[1]),
    )


class Progress:
    """Logs the latest returns now and then, and tells when to stop."""

    def __init__(self, episodes: Episodes) -> None:
        self._episodes, self._n_told, self._told_at = episodes, 0, deadline.now()

    def goes_on(self, n_done: int) -> bool:
        n_all, is_over = len(self._episodes.returns), deadline.expired()
        if n_done == n_all or is_over or deadline.now() - self._told_at > _SECONDS_BETWEEN_LINES:
            latest = self._episodes.returns[max(self._n_told, n_done - max(1, n_all // 10)) : n_done]
            _log.info(
                f"Episode {n_done:,} of {n_all:,}: the last {len(latest):,} returned {latest.mean():.4g} on average"
            )
            self._n_told, self._told_at = n_done, deadline.now()
        return n_done < n_all and not is_over


def in_kernel(mind: Mind, world: World, policy: Floats | None, limit: int, episodes: Episodes) -> int:
    """`policy` has each state's chances of the actions, if the mind does not choose. Returns how many episodes ran."""
    totals = np.empty((0, 0)) if policy is None else np.cumsum(policy, axis=1)
    progress, n_done = Progress(episodes), 0
    while True:
        n_done = steps.run_episodes(mind, world, totals, limit, episodes, n_done, _STEPS_OF_A_CALL, np.empty(1))
        if not progress.goes_on(n_done):
            return n_done


def step_by_step(
    mind: Mind,
    values: ActionValues,
    env: Any,
    policy: Callable[[Any], int] | None,
    limit: int,
    episodes: Episodes,
    seed: int,
) -> int:
    """`policy` gives each state's action, if the mind does not choose. Returns how many episodes ran."""
    progress, first_action, numbers = Progress(episodes), int(env.action_space.start), _state_reader(values)
    for episode, (rate, epsilon) in enumerate(zip(episodes.rates.tolist(), episodes.epsilons.tolist(), strict=True)):
        state = reset(env, None if episode else seed)
        action = steps.begin(mind, numbers(state, False), epsilon)
        total, n_steps, is_over = 0.0, 0, False
        while not is_over:
            state, reward, terminated, truncated = step(env, policy(state) if policy else first_action + action)
            action = steps.learn(mind, numbers(state, terminated), reward, terminated, rate, epsilon)
            total, n_steps = total + reward, n_steps + 1
            is_over = terminated or truncated or n_steps == limit
        if not math.isfinite(total):
            raise InputError(f"episode {episode + 1:,} had a reward that is not finite; correct the environment")
        episodes.returns[episode], episodes.lengths[episode] = total, n_steps
        if not progress.goes_on(episode + 1):
            break
    return episode + 1


def _state_reader(values: ActionValues) -> Callable[[Any, bool], Floats]:
    """A kernel would take a state outside a table for the nearest one in it. One that terminates is never valued."""
    cells, is_table = np.zeros(len(values.lows)), values.is_discrete
    lows, stops = values.lows.tolist(), (values.lows + values.counts).tolist()

    def numbers(state: Any, terminated: bool) -> Floats:
        given = [state] if type(state) is int else as_numbers(state).ravel().tolist()
        if len(given) == len(cells) and (
            all(map(le, lows, given)) and all(map(lt, given, stops)) if is_table else not any(map(math.isnan, given))
        ):
            cells[:] = given
        elif not terminated:
            raise InputError(f"the environment gave the state {state!r:.60}, which is not in its observation_space")
        return cells

    return numbers
