"""`fivefold predict`."""

import gzip
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from fivefold.cli import output
from fivefold.cli.parameters import Cluster, Data, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.base.columns import Table

_log = logging.getLogger(__name__)


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: str | None = None,
    keep: list[str] | None = None,
    explain: int | None = None,
    cluster: Cluster = None,
    store: StoreFolder = None,
    reading: Reading = DETECT,
) -> None:
    """Write a prediction for each row, with the probability of each class.

    Parameters
    ----------
    out
        A .csv, .tsv, .parquet, .json or .jsonl file; by default CSV on standard output. A tagger or a parser
        writes CoNLL there, or to a .conllu or .conll file.
    keep
        A column of the data to copy into the output, such as an id. Repeat for more.
    explain
        Add this many reasons for each prediction: the columns that move it most, with their values.
    """
    from fivefold.data import sequences, writing
    from fivefold.data.files import require_writable
    from fivefold.data.sources import FILE
    from fivefold.deploy.locating import locate
    from fivefold.model.predictions import prediction_table
    from fivefold.model.special.base import SpecialModel

    reasons = None
    if explain is not None:
        from fivefold.model.explanation.tables import reason_columns

        if explain < 0:
            raise InputError(f"--explain takes a number of reasons, such as 3, not {explain}")
        reasons = partial(reason_columns, count=explain) if explain else None
    if out is not None:
        require_writable(out, [model, data])
    if out is not None and not (sequences.named_as_conllu(out) or sequences.named_as_columns(out)):
        writing.format_for(out)
    found = locate(model, store)
    trained = found.load() if reasons else found.load_any()
    if files := _files_to_stream(trained, data, cluster, out):
        return _stream(
            files, partial(_pieces, trained, keep or [], reasons, reading, writing.has_types(out)), cluster, out
        )
    if isinstance(trained, SpecialModel):
        kept = trained._labels_of(rows := trained._read(data, reading))
    else:
        kept, rows = [FILE] * trained._reader.takes_as_files(data), trained._reader.read(data, reading)
    if trained.task in ("tagging", "parsing") and _wrote_conll(trained, rows, keep, out):
        return
    table = prediction_table(trained, rows, list(dict.fromkeys([*kept, *(keep or [])])), reasons)
    if isinstance(trained, SpecialModel) and not writing.has_types(out):
        table = writing.lists_as_text(table)
    if out is None:
        output.print_bytes(writing.as_csv(table))
    else:
        writing.write_table(table, out)
        _log.info(f"Wrote {table.height:,} predictions to {out}")


def _files_to_stream(model: Any, data: str, cluster: str | None, out: str | None) -> list[str] | None:
    """A query's rows are ranked together, so a ranker's file is not cut into pieces."""
    from fivefold.data import parts
    from fivefold.data.files import require_writable

    reads_tables = getattr(getattr(model, "_reader", None), "media", "none") is None
    is_long = parts.is_long_file(data) and model.task != "ranking"
    files = (parts.parts_of(data) or [data] * is_long) if reads_tables else None
    if files and model.task == "ranking":
        raise InputError("a query's rows are ranked together, and parts might divide them; give one file at a time")
    if cluster is not None and not (reads_tables and parts.parts_of(data)):
        raise InputError("--cluster is for a folder or a glob of a table's parts; leave it out")
    if files and out is not None:
        require_writable(out, files)
    return files


def _pieces(model: Any, keep: list[str], reasons: Any, reading: Reading, has_types: bool, path: str) -> Iterator[Any]:
    from fivefold.model.streaming import predicted_pieces

    return predicted_pieces(path, model, keep, reasons, reading, has_types, warn_user)


def _stream(files: list[str], pieces_of: Callable[[str], Iterator[Any]], cluster: str | None, out: str | None) -> None:
    from fivefold.data.spooling import write_pieces

    by_file: Iterable[Any] = map(pieces_of, files)
    with ExitStack() as stack:
        if cluster is not None:
            from fivefold.distributed.applying import map_on

            by_file = stack.enter_context(closing(map_on(cluster, lambda path: list(pieces_of(path)), files)))
        stack.enter_context(output.first_warnings_only())
        n_rows = write_pieces(chain.from_iterable(by_file), out, output.print_bytes)
    _log.info(f"Wrote {n_rows:,} predictions to {out or 'standard output'}")


def _wrote_conll(model: Any, rows: "Table", keep: list[str] | None, out: str | None) -> bool:
    """Unless a table is asked for."""
    from fivefold.data import sequences
    from fivefold.data.files import replacing

    is_conllu = None if out is None else sequences.named_as_conllu(out)
    if keep or not (out is None or is_conllu or sequences.named_as_columns(out)):
        return False
    content = model._as_conll(rows, is_conllu).encode()
    if out is None:
        output.print_bytes(content)
        return True
    if out.lower().endswith((".bz2", ".xz", ".zip")):
        raise InputError(f"cannot write {out!r}: of the packed forms, only .gz is written")
    with replacing(out) as file:
        file.write(gzip.compress(content) if out.lower().endswith(".gz") else content)
    _log.info(f"Wrote {rows.n_rows:,} sentences to {out}")
    return True
