"""`fivefold explain`."""

import logging
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.parameters import Json, Keep, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.base.columns import Table
    from fivefold.model.trained import Model

_MOST_COLUMNS = 25
_METRICS = {"log_loss": "log loss", "rmse": "RMSE"}

_log = logging.getLogger(__name__)


def explain(
    model: ModelFile,
    data: Annotated[
        str | None,
        Parameter(help="Rows to explain, as for predict. With the target, each column's worth is measured too."),
    ] = None,
    /,
    *,
    out: str | None = None,
    keep: Keep = None,
    store: StoreFolder = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Show which columns drive a model's predictions, and which way.

    Parameters
    ----------
    out
        A .csv, .tsv, .parquet, .json or .jsonl file for every row's contributions; with no data, for each column's
        effect.
    """
    from fivefold.data import writing
    from fivefold.data.files import require_writable
    from fivefold.deploy.locating import locate
    from fivefold.model.explanation.overview import overview

    if keep and (data is None or out is None):
        raise InputError("--keep copies a column of the data into the --out file; give both, or leave it out")
    if out is not None:
        require_writable(out, [model] if data is None else [model, data])
        writing.format_for(out)
    trained = (located := locate(model, store)).load()
    table = None if data is None else trained._read(data, reading)
    if table is not None and not table.n_rows:
        raise InputError("the data has no rows to explain")
    by_row = None if out is None or table is None else _by_row(trained, table, data, keep or [])
    found = overview(trained, table, _warn_once)
    if out is not None:
        writing.write_table(_by_column(found) if by_row is None else by_row, out)
        _log.info(f"Wrote the {'columns' if by_row is None else 'rows'}' effects to {out}")
    if json:
        output.print_json_of(located, found | {"out": out})
    elif table is not None and table.n_rows == 1:
        output.print_lines(*_lines_of_one_row(trained, table, found))
    else:
        output.print_lines(*_lines(found))


def _warn_once(message: str) -> None:
    if message not in output.warnings_said:
        warn_user(message)


def _by_row(model: "Model", table: "Table", data: str | None, keep: list[str]) -> Any:
    from fivefold.model.explanation.tables import contribution_columns
    from fivefold.model.predictions import prediction_table

    return prediction_table(model, table, model._kept_unasked(data, table) + keep, contribution_columns)


def _by_column(found: dict[str, Any]) -> Any:
    import polars as pl

    rows = [(column["name"], column["effect"]) for column in found["columns"]]
    return pl.DataFrame(rows, {"column": pl.String, "effect": pl.Float64}, orient="row")


def _lines(found: dict[str, Any]) -> list[str]:
    from fivefold.model.explanation.tables import shown, shown_name

    columns, rows, some = found["columns"][:_MOST_COLUMNS], found["rows"], found["rows_explained"]
    what = "the prediction" if found["classes"] is None else "the probabilities"
    what = what if found["positive"] is None else f"the probability of {found['positive']!r}"
    table = {"column": [shown_name(column["name"]) for column in columns]}
    table["effect"] = [output.figure(column["effect"]) for column in columns]
    notes = [f"effect: how far the column moves {what}, on average."]
    if found["metric"]:
        figures = [[output.figure(value) for value in column["importance"].values()] for column in columns]
        table["importance"] = [value for value, _, _ in figures]
        table["95% interval"] = [f"{low} to {high}" for _, low, high in figures]
        notes.append(f"importance: the rise in {_METRICS[found['metric']]} when the column is shuffled.")
    if found["task"] != "multiclass" and any(column["dependence"] for column in columns):
        ends = [_ends(column["dependence"], found) for column in columns]
        table["lowest at"], table["highest at"] = ([shown(pair[side]) for pair in ends] for side in (0, 1))
        notes.append(f"lowest at, highest at: the values that take {what} furthest down and up.")
    if not rows:
        notes.append(
            "Give DATA to measure these on real rows" + ", and those marked -" * ("-" in table["effect"]) + "."
        )
    basis = "made-up rows of typical values" if not rows else f"{some:,} of " * (some < rows) + f"{rows:,} rows"
    title = f"What drives {found['target']!r} ({found['task']}), on {basis}"
    return [
        title,
        *output.aligned(list(table), list(zip(*table.values(), strict=True))),
        *_rest(found["columns"]),
        "",
        *notes,
    ]


def _ends(curve: dict[str, Any] | None, found: dict[str, Any]) -> tuple[Any, Any]:
    outputs = [] if curve is None else curve["outputs"]
    if found["classes"] is not None:
        outputs = [pair[found["classes"].index(found["positive"])] for pair in outputs]
    if curve is None or len(set(outputs)) < 2:
        return None, None
    # The reader makes Booleans of yes and no, however they were spelt.
    values = [("yes" if value else "no") if isinstance(value, bool) else value for value in curve["values"]]
    return values[outputs.index(min(outputs))], values[outputs.index(max(outputs))]


def _lines_of_one_row(model: "Model", table: "Table", found: dict[str, Any]) -> list[str]:
    import numpy as np

    from fivefold.model.explanation.tables import shown_cells, shown_name, signed, used_columns

    baseline = np.atleast_1d(found["baseline"])
    contributions = np.array([np.atleast_1d(column["contribution"]) for column in found["columns"]])
    outputs = model._predictor.predict(model._columns.read(table, warn=lambda _: None))
    chosen = int(model._rule.decide(outputs)[0])
    cells = dict(zip(model._columns.names, used_columns(model, table), strict=True))
    rows = []
    for place in np.argsort(-np.abs(contributions[:, chosen]), kind="stable")[:_MOST_COLUMNS]:
        name = found["columns"][place]["name"]
        rows.append([shown_name(name), *shown_cells(cells[name], np.arange(1)), signed(contributions[place, chosen])])
    result, start = output.figure(outputs[0, chosen]), output.figure(baseline[chosen])
    result = result if found["classes"] is None else f"{found['classes'][chosen]!r}, with probability {result}"
    title = f"{found['target']!r} is predicted to be {result}, from a baseline of {start}"
    return [title, *output.aligned(["column", "value", "contribution"], rows), *_rest(found["columns"])]


def _rest(columns: list[Any]) -> list[str]:
    return [f"  and {len(columns) - _MOST_COLUMNS:,} more, which --json lists"] * (len(columns) > _MOST_COLUMNS)
