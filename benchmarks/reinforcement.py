"""Tabular Q-learning against a plain loop; and `python -m benchmarks.reinforcement` for what tile coding reaches."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import OURS, Race

_TAXI, _RATE, _EPSILON, _DISCOUNT = "Taxi-v4", 0.5, 0.1, 0.99


def _episodes(count: int, seed: int) -> tuple[int, int]:
    return count, seed


def _ours(data: tuple[int, int]) -> Callable[[], Any]:
    import gymnasium

    import fivefold as ff

    env, steady = gymnasium.make(_TAXI), {"final_learning_rate": _RATE, "final_epsilon": _EPSILON}
    agent = ff.QLearning(discount=_DISCOUNT, learning_rate=_RATE, epsilon=_EPSILON, **steady, random_state=data[1])
    return lambda: agent.fit(env, data[0]).n_steps_


def _loop(data: tuple[int, int]) -> Callable[[], Any]:
    import gymnasium

    env = gymnasium.make(_TAXI)

    def run() -> int:
        random, table, n_steps = np.random.default_rng(data[1]), np.zeros((500, 6)), 0
        for episode in range(data[0]):
            (state, _), is_over = env.reset(seed=None if episode else data[1]), False
            while not is_over:
                action = random.integers(6) if random.random() < _EPSILON else table[state].argmax()
                after, reward, terminated, truncated, _ = env.step(action)
                ahead = 0 if terminated else _DISCOUNT * table[after].max()
                table[state, action] += _RATE * (reward + ahead - table[state, action])
                state, is_over, n_steps = after, terminated or truncated, n_steps + 1
        return n_steps

    return run


def _inverse_steps(_data: Any, n_steps: int) -> float:
    """So the race is lost by whoever makes fewer steps, and times compare as steps a second do."""
    return 1 / n_steps


RACES = [
    Race(
        name="q-learning",
        title="episodes of Taxi, at one rate and one epsilon",
        workload=_episodes,
        rows=20_000,
        contestants={OURS: _ours, "NumPy loop": _loop},
        loss_name="1/steps",
        loss=_inverse_steps,
        loss_slack=0.02,
        must=50,
        goal=100,
    )
]

if __name__ == "__main__":
    import fivefold as ff

    for name in ("MountainCar-v0", "CartPole-v1"):
        for kind in (ff.QLearning, ff.Sarsa):
            returns = [kind(random_state=seed).fit(name).evaluate(name).value for seed in range(5)]
            print(f"{name:<16}{kind.__name__:<11}", *(f"{value:7.1f}" for value in returns), flush=True)
