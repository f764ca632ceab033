"""The routes in OpenAPI 3.1. Each served model gets a path of its own, so that its columns can be spelt out."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import fivefold
from fivefold.deploy.server.guard import HEALTH_ROUTES
from fivefold.deploy.server.served import AnyServed
from fivefold.deploy.server.settings import MOST_ROWS
from fivefold.deploy.server.tensors import DATATYPES

Schema = dict[str, Any]

_TEXT, _NUMBER, _COUNT, _FLAG = ({"type": name} for name in ("string", "number", "integer", "boolean"))
_CELL = {"type": ["number", "string", "boolean", "null"]}
_CELLS = {"type": ["array", *_CELL["type"]], "items": _CELL}
_ANSWER = {"description": "A label or a number; for some tasks, a list or an object"}
_VERSION = {"type": ["integer", "null"], "description": "null for a model that is served from a file"}


def _object(optional: Schema | None = None, /, **required: Schema) -> Schema:
    return {"type": "object", "properties": required | (optional or {}), "required": list(required)}


def _list(items: Schema, **more: Any) -> Schema:
    return {"type": "array", "items": items, **more}


def _content(json: Schema | None, *other_types: str) -> Schema:
    types = {"application/json": json} if json else {}
    return {
        "content": {name: {"schema": schema} for name, schema in (types | dict.fromkeys(other_types, _TEXT)).items()}
    }


def _operation(summary: str, answer: Schema, body: Schema | None = None, *parameters: Schema) -> Schema:
    responses = {
        "200": {"description": "Done", **answer},
        "4XX": {"description": "Refused, with the reason in one line", **_content(_object(error=_TEXT))},
    }
    operation = {"summary": summary, "parameters": list(parameters), "responses": responses}
    return {"post": operation | {"requestBody": {"required": True, **body}}} if body else {"get": operation}


def _parameter(name: str, where: str, schema: Schema) -> Schema:
    return {"name": name, "in": where, "required": where == "path", "schema": schema}


def _prediction(row: Schema, *parameters: Schema) -> Schema:
    optional = {
        "probabilities": {"type": "object", "additionalProperties": _NUMBER},
        "lower": _NUMBER,
        "upper": _NUMBER,
    }
    one = _object(optional, id=_TEXT, prediction=_ANSWER, warnings=_list(_TEXT))
    answer = _object(model=_TEXT, version=_VERSION, warnings=_list(_TEXT), predictions=_list(one))
    body = _content(_object(rows=_list(row, maxItems=MOST_ROWS)), "text/csv")
    return _operation("Predict for rows", _content(answer, "text/csv"), body, *parameters)


def _row_of(served: AnyServed) -> Schema:
    cells = {name: (_CELLS if kind == "list" else _CELL) | {"description": kind} for name, kind in served.kinds.items()}
    return {"type": "object", "properties": cells, "required": list(cells), "examples": [served.example]}


def _inference_paths(name: Schema) -> Schema:
    about: dict[str, Schema] = {
        "name": _TEXT,
        "datatype": {"enum": list(DATATYPES)},
        "shape": _list(_COUNT, minItems=1, maxItems=2),
    }
    tensor = _object({"data": _list(_CELL), "parameters": {"type": "object"}}, **about)
    asked = _object({"id": _TEXT, "outputs": _list(_object(name=_TEXT))}, inputs=_list(tensor))
    answer = _content(
        _object({"model_version": _TEXT}, model_name=_TEXT, outputs=_list(tensor)), "application/octet-stream"
    )
    metadata = _object(name=_TEXT, platform=_TEXT, inputs=_list(_object(**about)), outputs=_list(_object(**about)))
    paths = {
        "/v2": _operation("About the server", _content(_object(name=_TEXT, version=_TEXT, extensions=_list(_TEXT))))
    }
    for path, given in (("", [name]), ("/versions/{version}", [name, _parameter("version", "path", _TEXT)])):
        path = f"/v2/models/{{name}}{path}"
        paths[path] = _operation("A model's inputs and outputs", _content(metadata), None, *given)
        paths[f"{path}/ready"] = _operation("Whether a model is served", _content(_object(ready=_FLAG)), None, *given)
        paths[f"{path}/infer"] = _operation("Predict, with a tensor for each column", answer, _content(asked), *given)
    return paths


def description(models: Sequence[AnyServed], has_token: bool) -> Schema:
    name = _parameter("name", "path", _TEXT | {"examples": [served.name for served in models]})
    labels = _content(_object(labels=_list(_object(id=_TEXT, label=_CELL), maxItems=MOST_ROWS)), "text/csv")
    joined = _content(_object(joined=_COUNT, unknown=_list(_TEXT), warnings=_list(_TEXT)))
    columns = _list(_object(name=_TEXT, drifted=_FLAG, reason={"type": ["string", "null"]}))
    parts = dict.fromkeys(("predictions", "performance"), {"type": ["object", "null"]})  # noqa: RUF024 (never changed)
    findings, last = _object(rows=_COUNT, drift=_FLAG, columns=columns, **parts), _COUNT | {"minimum": 1}
    listed = _object(
        name=_TEXT,
        version=_VERSION,
        task=_TEXT,
        target={"type": ["string", "null"]},
        columns=_list(_object(name=_TEXT, kind=_TEXT)),
    )
    page = _parameter("model", "query", _TEXT), _parameter("lang", "query", {"enum": ["en", "zh"]})
    paths = {
        **{f"/models/{quote(served.name)}/predict": _prediction(_row_of(served)) for served in models},
        "/models/{name}/predict": _prediction({"type": "object", "additionalProperties": _CELLS}, name),
        "/models/{name}/labels": _operation("Give the true outcomes of earlier predictions", joined, labels, name),
        "/models/{name}/monitor": _operation(
            "Drift and live scores", _content(findings), None, name, _parameter("last", "query", last)
        ),
        "/models": _operation("What is served", _content(_object(models=_list(listed)))),
        **_inference_paths(name),
        "/": _operation("The dashboard", _content(None, "text/html"), None, *page),
        "/metrics": _operation("Figures for Prometheus", _content(None, "text/plain")),
    }
    for path in HEALTH_ROUTES:
        paths[path] = _operation("Whether the server is up and warm", _content(_object(live=_FLAG, ready=_FLAG)))
        paths[path]["get"]["security"] = []
    return {
        "openapi": "3.1.0",
        "info": {"title": "fivefold", "version": fivefold.__version__},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}] if has_token else [],
    }
