"""`fivefold predict`."""

import logging
from functools import partial

from fivefold.cli import output
from fivefold.cli.parameters import Data, ModelFile, Reading, StoreFolder
from fivefold.core.errors import InputError
from fivefold.data.options import DETECT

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
        A .csv, .tsv, .parquet, .json or .jsonl file; by default CSV on standard output.
    keep
        A column of the data to copy into the output, such as an id. Repeat for more.
    explain
        Add this many reasons for each prediction: the columns that move it most, with their values.
    """
    from fivefold.data import writing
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
        writing.format_for(out)
    found = locate(model, store)
    if isinstance(trained := found.load() if reasons else found.load_any(), SpecialModel):
        kept = trained._labels_of(rows := trained._read(data, reading))
    else:
        kept, rows = [FILE] * trained._reader.takes_as_files(data), trained._reader.read(data, reading)
    table = prediction_table(trained, rows, list(dict.fromkeys([*kept, *(keep or [])])), reasons)
    if out is None:
        output.print_bytes(writing.as_csv(table))
    else:
        writing.write_table(table, out)
        _log.info(f"Wrote {table.height:,} predictions to {out}")
