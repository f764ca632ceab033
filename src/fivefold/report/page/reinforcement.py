"""The page of `reinforce`."""

import numpy as np

from fivefold.learners.reinforcement.agent import Evaluation
from fivefold.learners.reinforcement.grids import Cell
from fivefold.metrics._inputs import Floats
from fivefold.report.page.blocks import Board, Figure, Section, Tile, Verdict
from fivefold.report.page.language import Language, count
from fivefold.report.page.plots import Plot, axis_for, histogram
from fivefold.report.page.unsupervised.common import Run
from fivefold.report.wording import number

_POINTS_OF_THE_CURVE = 100


def stretches(returns: Floats, most: int) -> list[tuple[int, float]]:
    """The last episode of each of some equal stretches, and its mean return."""
    parts = np.array_split(returns, min(most, len(returns)))
    return list(zip(np.cumsum(list(map(len, parts))).tolist(), (float(part.mean()) for part in parts), strict=True))


def value_labels(grid: list[list[Cell]]) -> list[list[str]]:
    """Short, and with the same decimals."""
    largest = max((abs(cell.value) for row in grid for cell in row if cell.value is not None), default=0)
    form = ".2f" if largest < 2 else ".1f" if largest < 10 else ".0f" if largest < 1e4 else ".0e"
    return [["" if cell.value is None else format(cell.value, f"z{form}") for cell in row] for row in grid]


def agent_page(name: str, returns: Floats | None, test: Evaluation, grid: list[list[Cell]] | None, run: Run) -> str:
    """`returns` are those of training; None for an agent that needed none."""
    say = run.say
    tiles = [
        Tile(
            say("greedy-return"), number(test.value), [say("return-ends", low=number(test.low), high=number(test.high))]
        )
    ]
    tiles += [] if returns is None else [Tile(say("episodes-trained"), count(len(returns)))]
    lead = say.sentences(
        say(f"agent-{name}"),
        say("agent-tested", n=len(test.returns)),
        say("agent-cut-short", n=test.n_cut_short) * bool(test.n_cut_short),
    )
    verdict = Verdict("good", say("headline-return", value=number(test.value)), [lead], tiles, [])
    figures = [] if returns is None else [Figure(say("returns-title"), say("returns-guide"), _curve(returns, say))]
    figures.append(Figure(say("tested-title"), say("tested-guide"), histogram(test.returns, say("return"), say)))
    if grid:
        figures.append(Figure(say("policy-title"), say("policy-guide"), _board(grid), wide=True))
    return run.page(verdict, [Section("agent", "", figures)])


def _curve(returns: Floats, say: Language) -> Plot:
    x, y = np.transpose(stretches(returns, _POINTS_OF_THE_CURVE))
    plot = Plot(axis_for([0, x[-1]], say("episode"), say), axis_for(y, say("return"), say, upright=True))
    return plot.line(x, y) if len(x) > 1 else plot.dots(x, y)


def _board(grid: list[list[Cell]]) -> Board:
    values = [cell.value for row in grid for cell in row if cell.value is not None] or [0]

    def shade(cell: Cell) -> float | None:
        return None if cell.value is None else round((cell.value - min(values)) / (max(values) - min(values) or 1), 2)

    rows = zip(grid, value_labels(grid), strict=True)
    return Board([[(cell.mark, label, shade(cell)) for cell, label in zip(*row, strict=True)] for row in rows])
