"""`fivefold predict`."""

import gzip
import logging
from functools import partial
from typing import TYPE_CHECKING, Any

from fivefold.cli import output
from fivefold.cli.parameters import Data, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError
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
    if isinstance(trained := found.load() if reasons else found.load_any(), SpecialModel):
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
