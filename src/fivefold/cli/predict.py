"""`fivefold predict`."""

import json as json_text
import logging
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from fivefold.cli import output, structured
from fivefold.cli.flags import require_parts_for
from fivefold.cli.parameters import Cluster, Data, Json, Keep, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    import polars as pl

    from fivefold.model.streaming import Predicting

_log = logging.getLogger(__name__)


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: str | None = None,
    keep: Keep = None,
    explain: int | None = None,
    cluster: Cluster = None,
    store: StoreFolder = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Write a prediction for each row, with the probability of each class.

    Parameters
    ----------
    out
        A .csv, .tsv, .parquet, .json or .jsonl file; by default CSV on standard output. A tagger or a parser
        writes CoNLL there, or to a .conllu or .conll file.
    explain
        Add this many reasons for each prediction: the columns that move it most, with their values.
    """
    from fivefold.data.files import require_writable
    from fivefold.data.parts import is_long_file, parts_of
    from fivefold.data.writing import format_for, has_types
    from fivefold.deploy.locating import locate
    from fivefold.model.streaming import Predicting

    reasons = _reasons(explain)
    if out is not None:
        require_writable(out, [model, data])
    found = locate(model, store)
    trained = found.load() if reasons else found.load_any()
    parts = parts_of(data) if trained._takes_pieces else None
    require_parts_for(cluster, parts)
    is_inline, result = json and out is None, dict[str, Any]()
    if not (keep or is_inline) and structured.is_conll_wanted(trained, out):
        n_rows = structured.write_conll(trained, data, reading, out)
    else:
        if out is not None:
            require_writable(out, parts or [])
            format_for(out)
        predicting = Predicting(trained, reading, keep or [], reasons, is_inline or has_types(out))
        files = parts or [data] * (trained._takes_pieces and is_long_file(data))
        if is_inline:
            result["predictions"] = _as_records(predicting, data, files, cluster)
            n_rows = len(result["predictions"])
        else:
            n_rows = _write_pieces(predicting, files, cluster, out) if files else _write(predicting.whole(data), out)
    if out is not None:
        _log.info(f"Wrote {n_rows:,} predictions to {out}")
    if json:
        output.print_json_of(found, {"task": trained.task, "rows": n_rows, "out": out, **result})


def _reasons(count: int | None) -> Any:
    if not count:
        return None
    if count < 0:
        raise InputError(f"--explain takes a number of reasons, such as 3, not {count}")
    from fivefold.model.explanation.tables import reason_columns

    return partial(reason_columns, count=count)


def _write(table: "pl.DataFrame", out: str | None) -> int:
    from fivefold.data.writing import as_csv, write_table

    if out is None:
        output.print_bytes(as_csv(table))
    else:
        write_table(table, out)
    return table.height


def _write_pieces(predicting: "Predicting", files: list[str], cluster: str | None, out: str | None) -> int:
    from fivefold.cli.pieces import predicted_pieces
    from fivefold.data.spooling import write_pieces

    with closing(predicted_pieces(predicting, files, cluster)) as pieces:
        return write_pieces(pieces, out, output.print_bytes)


def _as_records(predicting: "Predicting", data: str, files: list[str], cluster: str | None) -> list[dict[str, Any]]:
    """As --out would write them to a .json file."""
    from fivefold.cli.pieces import predicted_pieces

    tables: Iterable[pl.DataFrame] = predicted_pieces(predicting, files, cluster) if files else [predicting.whole(data)]
    return [record for table in tables for record in json_text.loads(table.write_json())]
