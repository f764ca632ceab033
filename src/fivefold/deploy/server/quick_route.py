"""A short cut for the commonest request, a few plain rows of JSON. Any other, or any that fails, goes on to the routes.

Requests that arrive together are predicted together, which costs little more than one. None waits for others.
"""

import asyncio
import json
import time
from contextlib import suppress

import numpy as np
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fivefold.data.features.inputs import Inputs
from fivefold.deploy.monitor.observing import numbers_in
from fivefold.deploy.server.counters import count_requests
from fivefold.deploy.server.served import Batch, Served
from fivefold.deploy.server.settings import LARGEST_SMALL_BODY, MOST_SMALL_ROWS
from fivefold.deploy.server.worker import Worker

Cells = list[list[float]]

_START, _END = "/models/", "/predict"


class QuickRoute:
    def __init__(self, app: ASGIApp, worker: Worker) -> None:
        self._app, self._worker = app, worker
        self._gathered: dict[Served, list[tuple[Cells, float, asyncio.Future[bytes | None]]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (served := self._served_for(scope)) is None:
            return await self._app(scope, receive, send)
        started, message = time.perf_counter(), await receive()
        if (cells := _cells_in(served, message)) and (body := await self._answer_soon(served, cells, started)):
            headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            return await send({"type": "http.response.body", "body": body})
        unread = [message]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self._app(scope, receive_again, send)

    def _served_for(self, scope: Scope) -> Served | None:
        if scope.get("method") != "POST" or not ((path := scope["path"]).startswith(_START) and path.endswith(_END)):
            return None
        for name, value in scope["headers"]:
            if name in (b"content-encoding", b"expect") or (name in (b"content-type", b"accept") and b"csv" in value):
                return None
        served = self._worker.roster.served.get(path[len(_START) : -len(_END)])
        return served if isinstance(served, Served) else None

    def _answer_soon(self, served: Served, cells: Cells, started: float) -> asyncio.Future[bytes | None]:
        loop = asyncio.get_running_loop()
        if served not in self._gathered:
            self._gathered[served] = []
            loop.call_soon(self._answer, served)
        self._gathered[served].append((cells, started, future := loop.create_future()))
        return future

    def _answer(self, served: Served) -> None:
        requests, rows, first = self._gathered.pop(served), None, 0
        with suppress(Exception):  # each then goes the usual way, where a failure reaches only the one that caused it
            cells = np.array([row for own, _, _ in requests for row in own])
            answers = self._worker.answer(served, Batch(cells, Inputs(numbers_in(cells, served.model), []), [], {}))
            rows, now = served.writer.rows(answers), time.perf_counter()
            count_requests(served, 200, len(rows), [now - started for _, started, _ in requests])
        for own, _, future in requests:
            if not future.done():
                future.set_result(served.writer.whole(rows[first : first + len(own)]) if rows else None)
            first += len(own)


def _cells_in(served: Served, message: Message) -> Cells | None:
    if message.get("more_body") or len(body := message.get("body", b"")) > LARGEST_SMALL_BODY:
        return None
    try:
        content = json.loads(body.decode())
    except (ValueError, RecursionError):
        return None
    rows = content.get("rows") if type(content) is dict else None
    return served.quick_rows.read(rows) if type(rows) is list and len(rows) <= MOST_SMALL_ROWS else None
