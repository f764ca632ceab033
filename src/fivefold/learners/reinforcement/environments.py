"""Opening a Gymnasium environment, and taking steps in it."""

import inspect
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from fivefold.core.errors import InputError

_STEPS_WITHOUT_A_LIMIT = 10_000


def gymnasium() -> Any:
    try:
        return import_module("gymnasium")
    except ImportError as error:
        raise InputError(f'this needs the rl extra ({error}); in a clone of fivefold: pip install ".[rl]"') from None


@contextmanager
def opened(env: Any, options: Mapping[str, Any] = {}) -> Iterator[Any]:
    """An environment as it is; or one that is made from its name, and closed afterwards."""
    if not isinstance(env, str):
        if not all(hasattr(env, name) for name in ("step", "reset", "observation_space", "action_space")):
            raise InputError(f"expected a Gymnasium environment or its name, not a {type(env).__name__}")
        if hasattr(env, "num_envs"):
            raise InputError("this is a vector of environments; pass a single one")
        yield env
        return
    gym = gymnasium()
    try:
        # Given the name, `make` would first warn of a newer version, which the error of `spec` names too.
        made = gym.make(gym.spec(env) if re.fullmatch(r"[^:]+-v\d+", env) else env, **options)
    except InputError:
        raise
    except Exception as error:  # an environment may refuse its options in any way
        reason = " ".join(str(error).partition(" was raised from")[0].split())
        reason = f"it knows no {reason}" if isinstance(error, KeyError) else reason
        raise InputError(f"cannot make the environment {env!r}: {reason[:300]}") from None
    with made:
        try:
            yield made
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"cannot run the environment {env!r}: {error}") from None


def require_interface(env: Any) -> None:
    """What can be told without running it. `reset` and `step` check the rest."""
    if not isinstance(env.action_space, gymnasium().Space):
        raise _other_interface("its spaces must be those of gymnasium.spaces")
    try:
        inspect.signature(env.reset).bind(seed=0)
    except TypeError:
        raise _other_interface("its reset must take a seed") from None


def reset(env: Any, seed: int | None = None) -> Any:
    """The first state of an episode."""
    match env.reset(seed=seed):
        case (state, _):
            return state
    raise _other_interface("its reset must return (state, info)")


def step(env: Any, action: Any) -> tuple[Any, float, bool, bool]:
    """The next state, the reward, whether the episode has terminated, and whether it is cut short."""
    match env.step(action):
        case (state, reward, terminated, truncated, _):
            return state, float(reward), bool(terminated), bool(truncated)
    raise _other_interface("its step must return (state, reward, terminated, truncated, info)")


def _other_interface(fault: str) -> InputError:
    return InputError(f"this is not a Gymnasium environment: {fault}; update one of the old Gym, or wrap it by shimmy")


def layers_of(env: Any) -> list[Any]:
    """Its wrappers from the outside in, and last the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium().Wrapper) else [env]


def time_limit(env: Any) -> float:
    timers = (layer for layer in layers_of(env) if isinstance(layer, gymnasium().wrappers.TimeLimit))
    return min((timer._max_episode_steps for timer in timers), default=math.inf)


def step_limit(env: Any, max_steps: int | None) -> int:
    """An episode must end somehow."""
    limit = min(time_limit(env), max_steps or math.inf)
    return _STEPS_WITHOUT_A_LIMIT if limit == math.inf else int(min(limit, 2**62))
