"""The routes."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

import fivefold
from fivefold.core.errors import InputError
from fivefold.data.applying import spelt_table
from fivefold.data.formats.source import Source
from fivefold.data.options import DETECT
from fivefold.deploy.database import StorageError
from fivefold.deploy.monitor.findings import NO_SUMMARY
from fivefold.deploy.monitor.log import DEFAULT_WINDOW
from fivefold.deploy.monitor.traffic import label_spellings, read_labels
from fivefold.deploy.server import bodies, counters, tensors
from fivefold.deploy.server.answers import as_json
from fivefold.deploy.server.dashboard import dashboard_page
from fivefold.deploy.server.guard import HEALTH_ROUTES, Guard
from fivefold.deploy.server.openapi import description
from fivefold.deploy.server.predicting import body_of, infer, predict
from fivefold.deploy.server.quick_route import QuickRoute
from fivefold.deploy.server.refusals import Refusal, require_rows, status_of
from fivefold.deploy.server.served import Served
from fivefold.deploy.server.settings import Settings, token
from fivefold.deploy.server.special import SpecialServed
from fivefold.deploy.server.worker import Worker

_MOST_UNKNOWN_NAMED = 100


def make_app() -> ASGIApp:
    if not (logger := logging.getLogger("fivefold")).handlers:  # as in a process that uvicorn started
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    worker = Worker(Settings.inherited())
    for served in worker.roster.served.values():
        counters.start_counting(served)
    bodies.table_of_csv(b"a,b\n1,2\n", "", {}, [])  # so that no request waits for the reader's imports
    routes = [Route(path, partial(endpoint, worker), methods=methods.split()) for methods, path, endpoint in ROUTES]
    handlers = dict.fromkeys((InputError, HTTPException, ClientDisconnect), _error)
    app = Starlette(routes=routes, exception_handlers=handlers, lifespan=worker.lifespan)
    return Guard(QuickRoute(app, worker), token())


def _json(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(as_json(content), status, headers, "application/json")


async def _error(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": f"{error.detail}; /openapi.json lists the routes"}, error.status_code, error.headers)
    return _json({"error": str(error)}, status_of(error))


def _served(worker: Worker, request: Request) -> Served | SpecialServed:
    return worker.find(request.path_params["name"], request.path_params.get("version"))


def _monitored(worker: Worker, request: Request) -> Served:
    if isinstance(served := _served(worker, request), SpecialServed):
        raise Refusal(409, f"{served.name!r} is a model of {served.model.task}, whose rows are not logged or monitored")
    return served


async def _health(_worker: Worker, _request: Request) -> Response:
    """The port opens only once the models are warm."""
    return _json({"live": True, "ready": True})


async def _about_the_server(_worker: Worker, _request: Request) -> Response:
    return _json({"name": "fivefold", "version": fivefold.__version__, "extensions": ["binary_tensor_data"]})


async def _metadata(worker: Worker, request: Request) -> Response:
    return _json(tensors.describe(_served(worker, request)))


async def _ready(worker: Worker, request: Request) -> Response:
    return _json({"name": _served(worker, request).name, "ready": True})


async def _models(worker: Worker, _request: Request) -> Response:
    def about(served: Served | SpecialServed) -> dict[str, Any]:
        return {
            "name": served.name,
            "version": served.number,
            **served.about,
            "columns": [{"name": name, "kind": kind} for name, kind in served.kinds.items()],
            "error": worker.roster.failures.get(served.name),
        }

    return _json({"models": [about(served) for served in worker.roster.served.values()]})


async def _openapi(worker: Worker, _request: Request) -> Response:
    return _json(description(list(worker.roster.served.values()), bool(token())))


async def _metrics(worker: Worker, _request: Request) -> Response:
    def monitored() -> Any:
        for served in worker.roster.served.values():
            with suppress(StorageError):  # the counts matter most when the disk fails
                if isinstance(served, Served):
                    yield served, worker.findings(served)

    return Response(await run_in_threadpool(counters.exposition, monitored()), media_type=CONTENT_TYPE_LATEST)


async def _monitor(worker: Worker, request: Request) -> Response:
    served, last = _monitored(worker, request), request.query_params.get("last", str(DEFAULT_WINDOW))
    if not (last.isascii() and last.isdigit() and len(last) < 10):
        raise InputError("last must be a number of rows, such as 1000")
    findings = await run_in_threadpool(worker.findings, served, int(last))
    warnings = [NO_SUMMARY] if served.model._summary is None else []
    warnings += [] if worker.recorder.is_on else ["the log is off, so no new predictions are checked"]
    return _json({"model": served.name, "version": served.number, **findings.as_json(), "warnings": warnings})


async def _labels(worker: Worker, request: Request) -> Response:
    served, content_type, warnings = _monitored(worker, request), request.headers.get("content-type", ""), list[str]()

    def join(body: bytes) -> Response:
        if bodies.is_json(content_type, body):
            content = bodies.parsed(body)
            rows = bodies.rows_in(content, "rows" if isinstance(content, dict) and "rows" in content else "labels")
            columns = bodies.columns_of(rows, ["id", "label", served.model.target])
            if rows and not columns:
                raise InputError('each label must be like {"id": "9bc699dab191-0", "label": "Yes"}; these are empty')
            table = spelt_table(Source(columns), label_spellings(served.model), DETECT, warnings.append)
        else:
            table = bodies.table_of_csv(body, content_type, label_spellings(served.model), warnings)
        require_rows(table.n_rows)
        ids, labels = read_labels(served.model, table, warnings.append) if table.n_rows else ([], [])
        unknown = worker.label(served, ids, labels)
        warnings.extend([f"{len(unknown):,} of {len(ids):,} ids are not in the log"] if unknown else [])
        return _json(
            {"joined": len(ids) - len(unknown), "unknown": unknown[:_MOST_UNKNOWN_NAMED], "warnings": warnings}
        )

    async with AsyncExitStack() as stack:
        return await run_in_threadpool(join, await body_of(request, worker, stack))


async def _dashboard(worker: Worker, request: Request) -> Response:
    query, tried = request.query_params, None
    if request.method == "POST":
        async with AsyncExitStack() as stack:
            form = (await body_of(request, worker, stack)).decode(errors="replace")
            tried = await run_in_threadpool(lambda: dict(parse_qsl(form, keep_blank_values=True)))
    served = worker.find(query.get("model") or next(iter(worker.roster.served), ""))
    page = await run_in_threadpool(dashboard_page, worker, served, "zh" if query.get("lang") == "zh" else "en", tried)
    headers = {"Content-Security-Policy": "frame-ancestors 'none'", "Cache-Control": "no-store"}
    return Response(page.encode(errors="backslashreplace"), headers=headers, media_type="text/html")


_V2_MODELS = ("/v2/models/{name}", "/v2/models/{name}/versions/{version}")

ROUTES: list[tuple[str, str, Callable[[Worker, Request], Awaitable[Response]]]] = [
    ("POST", "/models/{name}/predict", predict),
    ("POST", "/models/{name}/labels", _labels),
    ("GET", "/models/{name}/monitor", _monitor),
    ("GET", "/models", _models),
    ("GET", "/v2", _about_the_server),
    ("GET", "/metrics", _metrics),
    ("GET", "/openapi.json", _openapi),
    ("GET POST", "/", _dashboard),
    *(("GET", path, _health) for path in HEALTH_ROUTES),
    *(("POST", f"{path}/infer", infer) for path in _V2_MODELS),
    *(("GET", path, _metadata) for path in _V2_MODELS),
    *(("GET", f"{path}/ready", _ready) for path in _V2_MODELS),
]
