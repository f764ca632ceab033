"""Predictions on their way to the log. A request only queues them, and a full disk costs the log and not the answer."""

import itertools
import logging
import threading
from collections import deque
from collections.abc import Iterator

import numpy as np

from fivefold.core.errors import InputError
from fivefold.core.threads import blocks
from fivefold.deploy.monitor.log import PredictionLog, Run

_log = logging.getLogger(__name__)

_MOST_WAITING = 50_000  # runs; more can pile up only if the disk hangs
_LARGEST_RUN_BYTES = 2**17


class Recorder:
    def __init__(self, log: PredictionLog, most_bytes: float) -> None:
        self.log, self.is_on, self._most_bytes = log, most_bytes > 0, most_bytes
        self._waiting: deque[Run] = deque(maxlen=_MOST_WAITING)
        self._lock, self._complaint = threading.Lock(), ""

    def add(self, run: Run) -> None:
        if self.is_on and len(run.cells):
            self._waiting.append(run)

    def flush(self) -> int:
        """Returns how many rows were lost."""
        with self._lock:
            runs = [self._waiting.popleft() for _ in range(len(self._waiting))]
            try:
                if runs:
                    self.log.append(list(_rejoined(runs)), self._most_bytes)
                    self._complaint = ""  # so that the next failure is told too
            except InputError as error:
                if self._complaint != str(error):
                    _log.warning(f"warning: predictions are not being logged: {error}")
                self._complaint = str(error)
                return sum(len(run.cells) for run in runs)
            return 0


def _rejoined(runs: list[Run]) -> Iterator[Run]:
    """Consecutive rows of one model together, in runs small enough to be evicted one at a time."""
    runs = sorted(runs, key=lambda run: (run.token, run.first))
    before = itertools.accumulate((len(run.cells) for run in runs), initial=0)
    for _, pairs in itertools.groupby(
        zip(runs, before, strict=False), lambda two: (two[0].token, two[0].first - two[1])
    ):
        own = [run for run, _ in pairs]
        outputs, cells = np.concatenate([run.outputs for run in own]), np.concatenate([run.cells for run in own])
        for rows in blocks(len(cells), 1 + _LARGEST_RUN_BYTES // (cells[0].nbytes + outputs[0].nbytes)):
            yield own[0]._replace(first=own[0].first + rows.start, outputs=outputs[rows], cells=cells[rows])
