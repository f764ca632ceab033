"""`fivefold predict`."""

import logging

from fivefold.cli import output
from fivefold.cli.opening import open_model
from fivefold.cli.parameters import Data, Encoding, ModelFile, Separator

_log = logging.getLogger(__name__)


def predict(
    model: ModelFile,
    data: Data,
    /,
    *,
    out: str | None = None,
    keep: list[str] | None = None,
    encoding: Encoding = None,
    separator: Separator = None,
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
    from fivefold.data.reading import read_frame
    from fivefold.model.predictions import prediction_table

    if out is not None:
        require_writable(out, [model, data])
        writing.format_for(out)
    table = prediction_table(open_model(model), read_frame(data, encoding, separator, typed=False), keep or [])
    if out is None:
        output.print_bytes(writing.as_csv(table))
    else:
        writing.write_table(table, out)
        _log.info(f"Wrote {table.height:,} predictions to {out}")
