"""The section on the search: the leaderboard, and how the best score fell as time passed."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fivefold.model.trained import Model
from fivefold.report.page.blocks import Bar, Bars, Figure, Key, Section, Table
from fivefold.report.page.language import Language, percent
from fivefold.report.page.plots import Plot, axis_for
from fivefold.report.page.scores import higher_is_better, interval_text, score_text

Trial = dict[str, Any]

_BASELINE = "baseline"
_MOST_LEARNERS, _MOST_TRIALS = 14, 10


def contest_section(model: Model, say: Language) -> Section:
    trials = [trial for trial in model.leaderboard if trial["score"] is not None and math.isfinite(trial["score"])]
    names = {trial["name"] for trial in model.leaderboard} - {_BASELINE}
    n_trials, n_failed = (
        sum(trial["name"] != _BASELINE for trial in model.leaderboard),
        sum(bool(trial["error"]) for trial in model.leaderboard),
    )
    lead = say.sentences(
        say("contest-lead", trials=n_trials, learners=len(names)),
        say("contest-failed", n=n_failed) * bool(n_failed),
        chosen_sentence(model, say),
        unlabelled_sentence(model, say),
    )
    figures = [_best_of_each(model, trials, say), _against_time(model.metric, trials, say)] if trials else []
    shown = [trial for at, trial in enumerate(model.leaderboard) if at < _MOST_TRIALS or trial.get("weight")]
    table = trial_table(shown, model.metric, say)
    note = say("trials-note", n=len(shown), all=len(model.leaderboard)) * (len(shown) < len(model.leaderboard))
    return Section("contest", lead, [*figures, Figure(say("trials-title"), say("trials-guide"), table, (), note, True)])


def chosen_sentence(model: Model, say: Language) -> str:
    if model.ensemble:
        return say("chosen-ensemble", n=model.ensemble["members"])
    return say("chosen-one", name=say.term("learner", model._name))


def unlabelled_sentence(model: Model, say: Language) -> str:
    if not (found := model.semi_supervised):
        return ""
    sampled = say("unlabelled-sampled", n=found["used"]) * (found["used"] < found["unlabelled"])
    if found["helped"] is None:
        return say.sentences(say("unlabelled-unjudged", n=found["unlabelled"]), sampled)
    rivals = {side: say.term("learner", found[side]["name"]) for side in ("with", "without")}
    scores = {f"score_{side}": score_text(model.metric, found[side]["score"], say) for side in ("with", "without")}
    return say.sentences(
        say(f"unlabelled-{'helped' if found['helped'] else 'idle'}", n=found["unlabelled"]),
        say("unlabelled-scores", metric=say.term("metric", model.metric), **rivals, **scores),
        say("unlabelled-unclear") * (not found["clear"]),
        sampled,
    )


def trial_table(trials: Sequence[Trial], metric: str, say: Language) -> Table:
    def cells(trial: Trial) -> dict[str, str]:
        settings = ", ".join(f"{name}={_setting(value)}" for name, value in trial["parameters"].items())
        score = "" if trial["error"] else score_text(metric, trial["score"], say)
        return {
            say("learner"): say.term("learner", trial["name"]),
            say.term("metric", metric): "≈" * bool(score and trial.get("dropped")) + score,
            say("interval"): interval_text(metric, trial, say),
            say("seconds"): f"{trial['seconds']:,.2f}",
            say("ensemble-share"): percent(trial["weight"]) if 0 < trial.get("weight", 0) < 1 - 1e-9 else "",
            say("settings"): say("failed", reason=trial["error"]) if trial["error"] else settings,
        }

    rows = [cells(trial) for trial in trials]
    header = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    figures = [at for at, name in enumerate(header) if at and name != say("settings")]
    return Table(header, [[row[name] for name in header] for row in rows], figures, stacked=True)


def _setting(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _limits(metric: str, trials: list[Trial]) -> tuple[float, float]:
    """A trial that did far worse than the baseline is drawn at the edge, or it would squeeze the rest together."""
    best = trials[0]["score"]
    baseline = next((trial["score"] for trial in trials if trial["name"] == _BASELINE), best)
    edge = baseline + (0.25 * abs(baseline - best) or abs(best) or 1) * (-1 if higher_is_better(metric) else 1)
    return (edge, math.inf) if higher_is_better(metric) else (-math.inf, edge)


def _best_of_each(model: Model, trials: list[Trial], say: Language) -> Figure:
    best = list({trial["name"]: trial for trial in reversed(trials)}.values())
    best.sort(key=trials.index)
    shown = [trial for at, trial in enumerate(best) if at < _MOST_LEARNERS or trial["name"] == _BASELINE]
    if model.ensemble:
        shown.insert(0, {"name": "ensemble"} | model.ensemble)
    limits, bars = _limits(model.metric, trials), []
    for at, trial in enumerate(shown):
        ends = None if trial.get("low") is None else tuple(np.clip([trial["low"], trial["high"]], *limits).tolist())
        text = "≈" * bool(trial.get("dropped")) + score_text(model.metric, trial["score"], say)
        style = "c1" if at == 0 else "rest" if trial["name"] == _BASELINE else "c0"
        bars.append(Bar(say.term("learner", trial["name"]), float(np.clip(trial["score"], *limits)), text, ends, style))
    guide = say(
        "leaderboard-guide" if any(bar.ends for bar in bars) else "leaderboard-plain-guide",
        metric=say.term("metric", model.metric),
        side=say("right" if higher_is_better(model.metric) else "left"),
    )
    note = say("dropped-note") * any(trial.get("dropped") for trial in shown)
    return Figure(say("leaderboard-title"), guide, Bars(bars, dots=True), note=note)


def _against_time(metric: str, trials: list[Trial], say: Language) -> Figure:
    """Files from before the search kept a clock tell only how long each trial took."""
    limits, trials = _limits(metric, trials), [trial for trial in trials if trial["name"] != _BASELINE] or trials
    clocked = all(trial.get("finished") is not None for trial in trials)
    x = np.array([trial["finished" if clocked else "seconds"] for trial in trials], np.float64)
    y = np.clip([trial["score"] for trial in trials], *limits)
    title = say("seconds-into-search" if clocked else "seconds-of-trial")
    plot = Plot(axis_for([0, x.max()], title, say), axis_for(y, say.term("metric", metric), say, upright=True))
    order = [at for at in np.argsort(x, kind="stable") if not trials[at].get("dropped")] or [0]
    best = (np.maximum if higher_is_better(metric) else np.minimum).accumulate(y[order])
    plot.line(np.append(np.repeat(x[order], 2)[1:], x.max()), np.repeat(best, 2), "c1").dots(x, y, "c0")
    guide = say(
        "time-guide" if clocked else "time-unclocked-guide",
        direction=say("higher" if higher_is_better(metric) else "lower"),
    )
    return Figure(say("time-title"), guide, plot, [Key("c0", say("a-trial")), Key("c1", say("best-so-far"))])
