"""`fivefold evaluate`."""

from fivefold.cli import output
from fivefold.cli.opening import open_model
from fivefold.cli.parameters import Data, Encoding, Json, ModelFile, Separator


def evaluate(
    model: ModelFile, data: Data, /, *, encoding: Encoding = None, separator: Separator = None, json: Json = False
) -> None:
    """Score a model on rows that hold the target, beside the baseline."""
    from fivefold.data.reading import as_table

    trained = open_model(model)
    table = as_table(data, encoding, separator)
    scores = trained.evaluate(table)
    if json:
        about = {"task": trained.task, "target": trained.target, "metric": trained.metric, "positive": trained.positive}
        output.print_json({**about, "rows": table.n_rows, "warnings": output.warnings_said, "test": scores})
    else:
        title = f"Predicting {trained.target!r} ({trained.task}) for {table.n_rows:,} rows"
        output.print_lines(title, *output.score_lines(scores, trained.positive))
