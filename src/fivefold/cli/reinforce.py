"""`fivefold reinforce`."""

import json as json_text
import logging
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.flags import as_flags, require
from fivefold.cli.parameters import Json, Lang, Report, Seed
from fivefold.core.errors import InputError

if TYPE_CHECKING:
    from fivefold.learners.reinforcement.agent import Evaluation
    from fivefold.learners.reinforcement.grids import Cell

_log = logging.getLogger(__name__)

_LINES_OF_THE_CURVE, _POINTS_IN_JSON = 10, 100
_WORDS = (
    dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(("false", "no", "off"), "false") | {"none": "null"}
)


def reinforce(
    env: Annotated[str, Parameter(help="A Gymnasium environment with discrete actions, such as FrozenLake-v1.")],
    /,
    *,
    agent: Annotated[Literal["q-learning", "sarsa", "value-iteration"], Parameter(alias="--method")] = "q-learning",
    episodes: int | None = None,
    option: list[str] | None = None,
    discount: float = 0.99,
    learning_rate: float | None = None,
    epsilon: float | None = None,
    trace_decay: float | None = None,
    max_steps: int | None = None,
    test_episodes: int = 100,
    seed: Seed = 0,
    save: Annotated[str | None, Parameter(alias="--out")] = None,
    report: Report = None,
    lang: Lang = "en",
    json: Json = False,
) -> None:
    """Train an agent by rewards, and test its greedy policy.

    Parameters
    ----------
    agent
        value-iteration needs an environment that lists its transitions.
    episodes
        Of training; by default 100,000 if the transitions are listed, 20,000 for other discrete states, and otherwise
        1,000.
    option
        An argument of the environment, such as is_slippery=false or map_name=8x8. Repeat for more.
    discount
        What a reward is worth for each step that it comes later.
    learning_rate
        The first step size; it falls as training goes on.
    epsilon
        The first chance of a random action; it falls likewise.
    trace_decay
        The lambda of the eligibility traces, from 0 to 1.
    max_steps
        Cut an episode short after so many.
    test_episodes
        How many to test on.
    save
        A file for the agent, such as agent.ffm, which fivefold.load opens.
    """
    given = dict(locals())
    from fivefold.data.files import require_writable
    from fivefold.learners.reinforcement.agent import MOST_EPISODES
    from fivefold.learners.reinforcement.control import QLearning, Sarsa
    from fivefold.learners.reinforcement.environments import opened
    from fivefold.learners.reinforcement.grids import grid_of
    from fivefold.learners.reinforcement.value_iteration import ValueIteration
    from fivefold.model import file
    from fivefold.report.page.language import Language
    from fivefold.report.page.reinforcement import agent_page, stretches
    from fivefold.report.page.unsupervised.common import Run
    from fivefold.report.writing import check_report, write_page

    require("seed", seed, 0, 2**32 - 2)
    require("test-episodes", test_episodes, 2, MOST_EPISODES)
    if save is not None:
        require_writable(save, [], "--save")
    check_report(report, lang, [save])
    names = "learning_rate", "epsilon", "trace_decay", "max_steps"
    settings = {name: given[name] for name in names if given[name] is not None}
    if (is_solved := agent == "value-iteration") and (settings or episodes is not None):
        raise InputError(
            f"value-iteration runs no episodes; leave --{[*settings, 'episodes'][0].replace('_', '-')} out"
        )
    kind = ValueIteration if is_solved else QLearning if agent == "q-learning" else Sarsa
    learner: Any = kind(discount=discount, **settings, **({} if is_solved else {"random_state": seed}))
    with opened(env, _as_arguments(option or [])) as world:
        with as_flags(*names, "discount", "episodes"):
            learner.fit(world, episodes)
        test, grid = learner.evaluate(world, test_episodes, seed + 1), grid_of(world, learner)
    returns = None if is_solved else learner.learning_curve_
    if save is not None:
        file.save(learner, save)
        _log.info(f"Saved the agent as {save}")
    if report is not None:
        options = {name: given[name] for name in given if name not in ("env", "save", "report", "lang", "json")}
        options = {name: value for name, value in options.items() if value != (reinforce.__kwdefaults__ or {})[name]}
        run = Run("reinforce", {"data": env, **options}, list(output.warnings_said), Language(lang))
        write_page(report, agent_page(agent, returns, test, grid, run))
        _log.info(f"Saved the report as {report}")
    curve = [] if returns is None else stretches(returns, _POINTS_IN_JSON if json else _LINES_OF_THE_CURVE)
    if json:
        about = {
            "task": "reinforce",
            "env": env,
            "agent": agent,
            "method": agent,
            "episodes": curve[-1][0] if curve else 0,
            "steps": getattr(learner, "n_steps_", 0),
        }
        output.print_json(about | _as_json(curve, test, grid) | {"model": save, "warnings": output.warnings_said})
    else:
        output.release_messages()
        spent = (
            f"{len(returns):,} episodes, {learner.n_steps_:,} steps"
            if returns is not None
            else f"{learner.n_iter_:,} sweeps"
        )
        output.print_lines(f"{agent} on {env}: {spent}", *_lines(curve, test, grid))


def _as_arguments(options: list[str]) -> dict[str, Any]:
    """A value is JSON, or a word for true, false or none, or else text. As text, "no" would count as true."""
    arguments = {}
    for option in options:
        name, sign, text = (part.strip() for part in option.partition("="))
        if not (sign and name.isidentifier()):
            raise InputError(f"--option takes name=value, such as is_slippery=false, not {option!r}")
        try:
            arguments[name] = json_text.loads(_WORDS.get(text.lower()) or text.replace("'", '"'))
        except ValueError:
            arguments[name] = text
    return arguments


def _as_json(curve: list[tuple[int, float]], test: "Evaluation", grid: "list[list[Cell]] | None") -> dict[str, Any]:
    tested = {"value": test.value, "low": test.low, "high": test.high}
    return {
        "curve": [{"episode": last, "return": mean} for last, mean in curve],
        "return": tested | {"episodes": len(test.returns), "cut_short": test.n_cut_short},
        "policy": grid and [[cell.mark for cell in row] for row in grid],
        "values": grid and [[cell.value for cell in row] for row in grid],
    }


def _lines(curve: list[tuple[int, float]], test: "Evaluation", grid: "list[list[Cell]] | None") -> list[str]:
    from fivefold.report.page.reinforcement import value_labels

    rows = [(f"{last:,}", output.figure(mean)) for last, mean in curve]
    lines = ["", *output.aligned(("to episode", "mean return while learning"), rows)] if curve else []
    if grid:
        marks = ["  " + " ".join(cell.mark for cell in row) for row in grid]
        labels = value_labels(grid)
        width = max(len(label) for row in labels for label in row)
        values = ["  " + " ".join((label or "-").rjust(width) for label in row) for row in labels]
        lines += ["", "Policy", *marks, "", "Values", *values]
    value, low, high = map(output.figure, test[:3])
    lines += [
        "",
        f"The greedy policy returns {value} (95% interval {low} to {high}) over {len(test.returns):,} episodes",
    ]
    return lines + [f"The limit on steps ended {test.n_cut_short:,} of them"] * bool(test.n_cut_short)
