"""`fivefold evaluate`."""

from fivefold.cli import output, scores
from fivefold.cli.opening import open_model
from fivefold.cli.parameters import Cost, Data, Json, ModelFile, Positive, Reading
from fivefold.data.options import DETECT


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    positive: Positive = None,
    cost: Cost = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Score a model on rows that hold the target, beside the baseline."""
    trained = open_model(model)
    rule = trained._rule.scored_for(positive, cost, trained.task, trained._classes)
    label = None if rule.positive is None else trained.classes_.tolist()[rule.positive]
    prices = None if rule.costs is None else rule.costs._asdict()
    table = trained._reader.read(data, reading, labelled=True)
    evaluation = trained.evaluate(table, positive=positive, cost=cost)
    if json:
        about = {"task": trained.task, "target": trained.target, "metric": trained.metric, "positive": label}
        about |= {"threshold": trained.threshold, "cost": prices, "rows": table.n_rows}
        output.print_json({**about, "warnings": output.warnings_said, **scores.as_json(evaluation)})
    else:
        title = f"Predicting {trained.target!r} ({trained.task}) for {table.n_rows:,} row{'s' * (table.n_rows > 1)}"
        output.print_lines(title, *scores.lines(evaluation), *scores.rule_lines(trained, label, prices))
