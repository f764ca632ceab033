"""`fivefold predict`."""

import logging

from fivefold.cli import output
from fivefold.cli.opening import open_model
from fivefold.cli.parameters import Data, ModelFile, Reading
from fivefold.data.options import DETECT

_log = logging.getLogger(__name__)


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: str | None = None,
    keep: list[str] | None = None,
    reading: Reading = DETECT,
) -> None:
    """Write a prediction for each row, with the probability of each class.

    Parameters
    ----------
    out
        A .csv, .tsv, .parquet, .json or .jsonl file; by default CSV on standard output.
    keep
        A column of the data to copy into the output, such as an id. Repeat for more.
    """
    from fivefold.data import writing
    from fivefold.data.files import require_writable
    from fivefold.data.sources import FILE
    from fivefold.model.predictions import prediction_table

    if out is not None:
        require_writable(out, [model, data])
        writing.format_for(out)
    trained = open_model(model)
    kept = [FILE] * trained._reader.takes_as_files(data) + (keep or [])
    table = prediction_table(trained, trained._reader.read(data, reading), kept)
    if out is None:
        output.print_bytes(writing.as_csv(table))
    else:
        writing.write_table(table, out)
        _log.info(f"Wrote {table.height:,} predictions to {out}")
