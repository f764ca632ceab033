"""One process's share of the server: its models, and where each kind of work runs.

A few rows of JSON are answered in the event loop. Other bodies take turns on threads.
Two more threads follow the store and write the log.
"""

import asyncio
import gc
import logging
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from fivefold.base.columns import quote
from fivefold.core.errors import InputError
from fivefold.core.threads import usable_cores
from fivefold.deploy.monitor.findings import Findings
from fivefold.deploy.monitor.log import DEFAULT_WINDOW, PredictionLog, Run
from fivefold.deploy.monitor.traffic import findings_in_log
from fivefold.deploy.server.answers import Answers
from fivefold.deploy.server.counters import LOST_ROWS
from fivefold.deploy.server.recorder import Recorder
from fivefold.deploy.server.refusals import Refusal
from fivefold.deploy.server.roster import Roster
from fivefold.deploy.server.served import Batch, Served
from fivefold.deploy.server.settings import LARGEST_SMALL_BODY, LARGEST_UNCOUNTED_BODY, MOST_LARGE_REQUESTS, Settings
from fivefold.deploy.server.special import SpecialServed
from fivefold.model.summary import Floats

_log = logging.getLogger(__name__)

Result = TypeVar("Result")

_BEAT = 0.25  # seconds between looks at the store, and between writes to the log
_SWITCH_INTERVAL = 0.0005  # the longest that a large request's thread keeps the event loop waiting at a time


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.roster, self._n_workers = Roster(settings), settings.workers
        self.recorder = Recorder(PredictionLog(self.roster.store.path), settings.log_bytes)
        self._lanes, self._n_large = [ThreadPoolExecutor(1) for _ in range(3)], 0

    @asynccontextmanager
    async def lifespan(self, _app: Any) -> AsyncIterator[None]:
        sys.setswitchinterval(_SWITCH_INTERVAL)
        gc.freeze()  # so that no collection stops to walk through all the modules
        stop = threading.Event()
        for task in (self.roster.refresh, self._flush):
            threading.Thread(target=_repeat, args=(task, stop), daemon=True).start()
        yield
        stop.set()
        self._flush()

    def _flush(self) -> None:
        LOST_ROWS.inc(self.recorder.flush())

    def find(self, name: str, version: str | None = None) -> Served | SpecialServed:
        if (served := self.roster.served.get(name)) is None:
            raise Refusal(404, f"no model {quote(name)} is served here; /models lists those that are")
        if version not in (None, str(served.number)):
            raise Refusal(404, f"version {quote(version)} of {name!r} is not served here; leave the version out")
        return served

    @asynccontextmanager
    async def admitting_large(self) -> AsyncIterator[None]:
        """Entered as the body is read, so that the bodies in memory are bounded too."""
        if self._n_large >= MOST_LARGE_REQUESTS:
            raise Refusal(429, f"{MOST_LARGE_REQUESTS} large requests are waiting already; try again shortly")
        self._n_large += 1
        try:
            yield
        finally:
            self._n_large -= 1

    async def off_the_loop(self, work: Callable[[], Result], n_bytes: int) -> Result:
        """Bodies of three sizes have a thread each, so that none waits behind a far larger one."""
        lane = self._lanes[(n_bytes > LARGEST_SMALL_BODY) + (n_bytes > LARGEST_UNCOUNTED_BODY)]
        return await asyncio.get_running_loop().run_in_executor(lane, work)

    def answer(self, served: Served, batch: Batch) -> Answers:
        outputs = served.predict(batch.inputs, max(usable_cores() - 1, 1) if len(batch.cells) > 1000 else 1)
        served.require_finite(outputs, batch.cells)
        return Answers(outputs, self._record(served, outputs, batch.cells), batch.warnings, batch.row_warnings)

    def _record(self, served: Served, outputs: Floats, cells: Floats) -> int:
        first, n_outputs = served.take_numbers(len(cells)), served.model._predictor.n_outputs
        self.recorder.add(Run(served.name, served.digest, served.token, first, outputs[:, :n_outputs], cells))
        return first

    def findings(self, served: Served, last: int = DEFAULT_WINDOW) -> Findings:
        self._flush()
        return findings_in_log(self.recorder.log, served.model, served.name, served.digest, last)

    def label(self, served: Served, ids: list[str], labels: list[Any]) -> list[str]:
        """Returns the ids that are not in the log."""
        if not self.recorder.is_on:
            raise Refusal(409, "the log of predictions is off, so labels have nothing to join; serve without --no-log")
        self._flush()
        unknown = self.recorder.log.label(served.name, ids, labels)
        if unknown and self._n_workers > 1:  # another worker may be about to write them
            time.sleep(3 * _BEAT)
            unknown = self.recorder.log.label(served.name, ids, labels)
        return [ids[place] for place in unknown]


def _repeat(task: Callable[[], None], stop: threading.Event) -> None:
    complaint = ""
    while not stop.wait(_BEAT):
        try:
            task()
            complaint = ""
        except (InputError, OSError, MemoryError) as error:
            if complaint != (complaint := str(error)):
                _log.warning(f"warning: {error}")
