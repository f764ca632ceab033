"""The two routes that predict: ours, for JSON and CSV, and the Open Inference Protocol's."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from fivefold.core.errors import InputError
from fivefold.deploy.server import bodies, tensors
from fivefold.deploy.server.answers import Answers
from fivefold.deploy.server.counters import count_requests
from fivefold.deploy.server.refusals import Refusal, status_of
from fivefold.deploy.server.served import Served
from fivefold.deploy.server.settings import LARGEST_SMALL_BODY, LARGEST_UNCOUNTED_BODY, MOST_BODY_BYTES, MOST_SMALL_ROWS
from fivefold.deploy.server.special import SpecialServed
from fivefold.deploy.server.worker import Worker

Answered = tuple[Response, int]  # and its number of rows


async def body_of(request: Request, worker: Worker, stack: AsyncExitStack) -> bytes:
    """A large one holds its place among the worker's until `stack` closes."""
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Refusal(415, "the server does not unpack bodies; send it without Content-Encoding")
    pieces, size, declared, is_large = [], 0, int(request.headers.get("content-length", 0)), False
    too_large = partial(Refusal, 413, f"a body may have {MOST_BODY_BYTES // 2**20} MiB; send the rows in several")
    if declared > MOST_BODY_BYTES:
        raise too_large()
    async for piece in request.stream():
        pieces.append(piece)
        if (size := size + len(piece)) > MOST_BODY_BYTES:
            raise too_large()
        if size > LARGEST_UNCOUNTED_BODY and not is_large:
            is_large = True
            await stack.enter_async_context(worker.admitting_large())
    return b"".join(pieces)


async def _counted(
    worker: Worker,
    request: Request,
    answer: Callable[[Worker, Served | SpecialServed, Request, bytes], Awaitable[Answered]],
) -> Response:
    started, status, n_rows = time.perf_counter(), 500, 0
    served = worker.find(request.path_params["name"], request.path_params.get("version"))
    try:
        async with AsyncExitStack() as stack:
            response, n_rows = await answer(worker, served, request, await body_of(request, worker, stack))
        status = 200
        return response
    except (InputError, ClientDisconnect) as error:
        status = status_of(error)
        raise
    finally:
        count_requests(served, status, n_rows, [time.perf_counter() - started])


def _predict_special(served: SpecialServed, body: bytes, content_type: str, wants_csv: bool) -> Answered:
    warnings: list[str] = []
    answers = served.answer(served.table_of_body(body, content_type, warnings), warnings)
    if wants_csv:
        headers = bodies.warnings_as_headers(warnings)
        return Response(served.as_csv(answers), headers=headers, media_type="text/csv"), len(answers)
    return Response(served.as_json(answers, warnings), media_type="application/json"), len(answers)


async def _predict(worker: Worker, served: Served | SpecialServed, request: Request, body: bytes) -> Answered:
    content_type, wants_csv = request.headers.get("content-type", ""), "text/csv" in request.headers.get("accept", "")
    if isinstance(served, SpecialServed):
        return await worker.off_the_loop(partial(_predict_special, served, body, content_type, wants_csv), len(body))
    is_json = bodies.is_json(content_type, body)

    def written(answers: Answers) -> Answered:
        if wants_csv:
            content, headers = bodies.answers_as_csv(served, answers), bodies.warnings_as_headers(answers.warnings)
            return Response(content, headers=headers, media_type="text/csv"), len(answers.outputs)
        content = served.writer.whole(served.writer.rows(answers), answers.warnings)
        return Response(content, media_type="application/json"), len(answers.outputs)

    def the_usual_way() -> Answered:
        if is_json:
            return written(worker.answer(served, bodies.batch_of_rows(served, bodies.rows_in(bodies.parsed(body)))))
        warnings: list[str] = []
        table = bodies.table_of_csv(body, content_type, served.model._reader.spellings, warnings)
        return written(worker.answer(served, served.read(table, warnings)))

    if is_json and len(body) <= LARGEST_SMALL_BODY:
        rows = bodies.rows_in(bodies.parsed(body))
        if 0 < len(rows) <= MOST_SMALL_ROWS:
            batch = bodies.batch_of_rows(served, rows)
            served.quick_rows.learn(rows[0], batch.cells[0])
            return written(worker.answer(served, batch))
    return await worker.off_the_loop(the_usual_way, len(body))


async def _infer(worker: Worker, served: Served | SpecialServed, request: Request, body: bytes) -> Answered:
    def work() -> Answered:
        asked, warnings = tensors.read_inference(served, body, request.headers.get(tensors.HEADER)), list[str]()
        if isinstance(served, SpecialServed):
            table = served.answer(served.table_of(asked.columns, warnings), warnings)
            values_of, n_rows = partial(tensors.values_in, served, table), len(table)
        else:
            answers = worker.answer(served, served.read(served.table_of(asked.columns, warnings.append), warnings))
            values_of, n_rows = partial(tensors.values_of, served, answers), len(answers.outputs)
        content, header_length = tensors.write_inference(served, asked, values_of, warnings)
        if header_length is None:
            return Response(content, media_type="application/json"), n_rows
        headers = {tensors.HEADER: str(header_length)}
        return Response(content, headers=headers, media_type="application/octet-stream"), n_rows

    return await worker.off_the_loop(work, len(body))


async def predict(worker: Worker, request: Request) -> Response:
    return await _counted(worker, request, _predict)


async def infer(worker: Worker, request: Request) -> Response:
    return await _counted(worker, request, _infer)
