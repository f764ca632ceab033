"""The leaderboard as a table: printed at the end, and redrawn in a terminal while the search runs."""

import logging
import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any

from fivefold.cli.output import aligned, figure

if TYPE_CHECKING:
    from rich.console import Console
    from rich.live import Live

Row = dict[str, Any]

_SECONDS_BETWEEN_DRAWINGS = 0.25


def leaderboard_lines(leaderboard: Sequence[Row], metric: str, ensemble: Row | None = None) -> list[str]:
    """Each learner's best trial, with the weight of all its trials in the ensemble; then its failures, if any."""
    by_name: dict[str, list[Row]] = {}
    for trial in leaderboard:
        by_name.setdefault(trial["name"], []).append(trial)
    rows = [("ensemble", figure(ensemble["score"]), "", "", "", f"of {ensemble['members']} trials")] if ensemble else []
    for name, trials in by_name.items():
        best, weight = trials[0], sum(trial["weight"] for trial in trials)
        score, share = "~" * best["dropped"] + figure(best["score"]), f"{weight:.0%}" if weight else ""
        rows.append((name, score, f"{best['seconds']:.2f}", str(len(trials)), share, _settings(best)))
    for name, trials in by_name.items():
        if not trials[0]["error"] and (failed := [trial for trial in trials if trial["error"]]):
            rows.append((name, figure(None), f"{failed[0]['seconds']:.2f}", str(len(failed)), "", _settings(failed[0])))
    return aligned(("model", metric, "seconds", "trials", "weight", "settings"), rows)


def _settings(trial: Row) -> str:
    if trial["error"]:
        return f"failed: {trial['error']}"
    settings = trial["parameters"] | {name: trial[name] for name in ("features", "transform") if trial[name]}
    return " ".join(f"{name}={value}" for name, value in settings.items())


class _Redrawing(logging.Filter):
    """Takes the records that carry a leaderboard, and clears the table before any other line is printed."""

    def __init__(self, console: "Console") -> None:
        super().__init__()
        self._console = console
        self._live: Live | None = None
        self._drawn = -math.inf

    def filter(self, record: logging.LogRecord) -> bool:
        from rich.live import Live
        from rich.text import Text

        if not hasattr(record, "leaderboard"):
            self.clear()
            return record.levelno >= logging.INFO
        if record.levelno >= logging.INFO or monotonic() - self._drawn > _SECONDS_BETWEEN_DRAWINGS:
            rows, self._drawn = record.leaderboard(), monotonic()
            lines = [
                f"Trials so far: {len(rows)}. Ctrl-C stops and saves.",
                *leaderboard_lines(rows, vars(record)["metric"]),
            ]
            table = Text("\n".join(lines), no_wrap=True, overflow="crop")
            if self._live is None:
                options = {"transient": True, "auto_refresh": False, "redirect_stdout": False}
                self._live = Live(console=self._console, **options)  # type: ignore[arg-type]
                self._live.start()
            self._live.update(table, refresh=True)
        return False

    def clear(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


@contextmanager
def live_leaderboard() -> Iterator[None]:
    """In a terminal it takes the place of the trials' lines of progress."""
    from rich.console import Console

    console, logger = Console(stderr=True, markup=False, highlight=False), logging.getLogger("fivefold")
    if not (sys.stderr.isatty() and console.is_interactive):
        yield
        return
    redrawing, level = _Redrawing(console), logger.level
    logger.setLevel(logging.DEBUG)
    for handler in logger.handlers:
        handler.addFilter(redrawing)
    try:
        yield
    finally:
        redrawing.clear()
        logger.setLevel(level)
        for handler in logger.handlers:
            handler.removeFilter(redrawing)
