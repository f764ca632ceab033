"""`fivefold models`: the store's commands."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, Parameter

from fivefold.cli import output, scores
from fivefold.cli.output import aligned, figure
from fivefold.cli.parameters import Data, Json, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.deploy.store.store import Store, Version

Name = Annotated[str, Parameter(help="A model's name in the store.")]
AnyName = Annotated[str | None, Parameter(help="A model's name in the store; by default all.")]
Reference = Annotated[str, Parameter(help="A version in the store, such as churn:3.")]


def models_app() -> App:
    app = App(name="models", help="List, compare, promote and remove the versions in the store.", version_flags=[])
    commands: list[Callable[..., None]] = [list_, show, compare, promote, rollback, history, remove, verify]
    for position, command in enumerate(commands):
        app.command(command, sort_key=position)
    return app


def _opened(folder: str | None) -> "Store":
    from fivefold.deploy.store.store import Store

    return Store(folder)


def _tell(json: bool, result: dict[str, Any], *lines: str) -> None:
    if json:
        output.print_json(result)
    else:
        output.print_lines(*lines)


def _time(text: str) -> str:
    return text.replace("T", " ").rstrip("Z")


def _as_typed(option: Any) -> str:
    return shlex.quote(",".join(map(str, option)) if isinstance(option, list) else str(option))


def list_(name: AnyName = None, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """List the versions, with their test scores."""

    def row(one: "Version") -> list[str]:
        score = figure(one.test.get(one.metric or "", {}).get("value"))
        return [
            str(one),
            "live" if one.live else "",
            _time(one.created),
            f"{one.rows:,}",
            one.metric or one.task,
            score,
        ]

    versions = (opened := _opened(store)).versions(name)
    table = aligned(("version", "state", "stored (UTC)", "rows", "metric", "test"), [row(one) for one in versions])
    lines = table if versions else [f"There is no model in the store {opened._shown}"]
    _tell(json, {"versions": [vars(one) for one in versions]}, *lines)


def show(model: Reference, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """Show a version's scores and options, and what it was trained on."""
    from fivefold.model.evaluation import Evaluation

    found = (opened := _opened(store)).find(model)
    options = " ".join(f"{name}={_as_typed(value)}" for name, value in found.options.items())
    job = f"is a model of {found.task}" if found.target is None else f"predicts {found.target!r} ({found.task})"
    lines = [
        f"{found}{' (live)' if found.live else ''} {job} from {found.rows:,} rows",
        f"  stored   {_time(found.created)} UTC, by fivefold {found.library}",
        f"  options  {options or 'not known'}",
        f"  data     {found.fingerprint or 'not known'}",
        f"  file     {opened._file_of(found)}",
    ]
    lines += ["", "Test", *scores.lines(Evaluation(found.test))] if found.test else []
    _tell(json, vars(found) | {"file": str(opened._file_of(found))}, *lines)


def compare(
    first: ModelFile,
    second: ModelFile,
    data: Data,
    /,
    *,
    store: StoreFolder = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Score two models on the same rows, which neither has learnt from, and say whether one is clearly better."""
    from fivefold.deploy.comparing import compare_models
    from fivefold.deploy.locating import locate

    found = {"first": locate(first, store), "second": locate(second, store)}
    if data == "-":
        raise InputError("each model reads the rows in its own way, so compare needs a file and not standard input")
    result = compare_models(found["first"].load(), found["second"].load(), data, reading, warn_user)
    names = {side: str(one) for side, one in found.items()}
    rows = [
        [
            metric,
            *(figure(one[key]) for key in ("first", "second", "difference")),
            f"{figure(one['low'])} to {figure(one['high'])}",
            names.get(one["better"], "neither clearly"),
        ]
        for metric, one in result["metrics"].items()
    ]
    table = aligned(("metric", *names.values(), "difference", "95% interval", "better"), rows)
    title = f"Predicting {result['target']!r} for the same {result['rows']:,} rows"
    _tell(json, names | result | {"warnings": output.warnings_said}, title, *table)


def promote(model: Reference, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """Make a version the live one. A running server follows."""
    live = _opened(store).promote(model)
    _tell(json, vars(live), f"{live} is live")


def rollback(name: Name, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """Go back to the version that was live before this one."""
    live = _opened(store).rollback(name)
    _tell(json, vars(live), f"{live} is live")


def history(name: AnyName = None, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """List what was added, promoted, rolled back and removed."""
    events = (opened := _opened(store)).history(name)
    rows = [[_time(event["time"]), event["action"], f"{event['name']}:{event['version']}"] for event in events]
    lines = aligned(("time (UTC)", "action", "version"), rows) if rows else [f"The store {opened._shown} is empty"]
    _tell(json, {"history": events}, *lines)


def remove(model: Reference, /, *, store: StoreFolder = None, json: Json = False) -> None:
    """Delete a version for good, unless it is live."""
    removed = _opened(store).remove(model)
    _tell(json, vars(removed), f"Removed {removed}")


def verify(*, store: StoreFolder = None, json: Json = False) -> None:
    """Check that the store is whole, and that every version loads."""
    if not (opened := _opened(store))._index.exists() and not opened.path.is_dir():
        raise InputError(f"there is no store {opened._shown}; name one with --store")
    problems, count = opened.verify(), len(opened.versions())
    lines = problems or [
        f"The store {opened._shown} is sound, and its {count:,} version{'s load' if count != 1 else ' loads'}"
    ]
    _tell(json, {"ok": not problems, "versions": count, "problems": problems}, *lines)
    if problems:
        raise InputError(f"the store {opened._shown} is damaged: {problems[0]}")
