"""An agent's policy and values, laid out on an environment whose states are the cells of a grid."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fivefold.core.errors import InputError
from fivefold.learners.reinforcement.agent import Agent
from fivefold.learners.reinforcement.transitions import Transitions

_ARROWS = {(-1, 0): "↑", (1, 0): "↓", (0, -1): "←", (0, 1): "→"}
_MOST_CELLS_A_SIDE = 24


class Cell(NamedTuple):
    mark: str  # the action, as an arrow if it is a move; or what the cell is
    value: float | None  # None where the agent never acts


def grid_of(env: Any, agent: Agent) -> list[list[Cell]] | None:
    """None unless the environment has `nrow` and `ncol`, or a `shape`, and numbers its states row by row."""
    inner = env.unwrapped
    has_sides = hasattr(inner, "nrow") and hasattr(inner, "ncol")
    shape: Any = (inner.nrow, inner.ncol) if has_sides else getattr(inner, "shape", ())
    is_grid = isinstance(shape, tuple | list) and len(shape) == 2 and max(shape) <= _MOST_CELLS_A_SIDE
    if not (is_grid and agent._has_numbered_states and len(agent.values_) == shape[0] * shape[1]):
        return None
    actions, values = agent.policy_.tolist(), agent.values_.tolist()
    try:
        moves = Transitions.of(getattr(inner, "P", None))
    except InputError:
        cells = list(map(Cell, map(str, actions), values))
    else:
        cells = list(_marked_cells(inner, moves, shape[1], actions, values))
    return [cells[start : start + shape[1]] for start in range(0, len(cells), shape[1])]


def _marked_cells(env: Any, moves: Transitions, width: int, actions: list[int], values: list[float]) -> Iterator[Cell]:
    """An arrow where the agent acts. Elsewhere the map's own letter, or a mark for an end or a cell never stood on."""
    arrows, letters = _arrows(moves, width), np.ravel(getattr(env, "desc", ())).astype(str).tolist()
    firsts = np.flatnonzero(getattr(env, "initial_state_distrib", [1]))
    ends = set(moves.states[moves.ends == 1].tolist())
    acted_in = {*moves.states[moves.ends == 0].tolist(), *firsts} - ends
    for state, (action, value) in enumerate(zip(actions, values, strict=True)):
        if state in acted_in:
            yield Cell(arrows[action], value)
        else:
            yield Cell(letters[state] if len(letters) == len(actions) else "◎" if state in ends else "×", None)


def _arrows(moves: Transitions, width: int) -> list[str]:
    """Each action's, by the way that its moves of one cell go on the whole."""
    origins, actions = np.divmod(np.arange(len(moves.starts) - 1).repeat(np.diff(moves.starts)), moves.n_actions)
    shifts = np.subtract(np.divmod(moves.states, width), np.divmod(origins, width))
    weights = moves.chances * (np.abs(shifts).sum(axis=0) == 1)
    arrows = []
    for action in range(moves.n_actions):
        drift = shifts @ (weights * (actions == action))
        way = np.sign(drift) * (np.abs(drift) == np.abs(drift).max())
        arrows.append(_ARROWS.get(tuple(way.astype(int).tolist()), str(action)))
    return arrows
