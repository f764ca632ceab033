"""`fivefold evaluate`."""

from typing import TYPE_CHECKING

from fivefold.cli import output, scores, structured
from fivefold.cli.parameters import Cost, Data, Json, Lang, ModelFile, Positive, Reading, Report, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.deploy.locating import Located
    from fivefold.model.special.structured import StructuredModel


def evaluate(
    model: ModelFile,
    data: Data,
    /,
    *,
    positive: Positive = None,
    cost: Cost = None,
    report: Report = None,
    lang: Lang = "en",
    store: StoreFolder = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Score a model on rows that hold the target, beside the baseline."""
    from fivefold.core.threads import usable_cores
    from fivefold.deploy.locating import locate
    from fivefold.model.special.structured import StructuredModel
    from fivefold.report.writing import check_report, write_page

    check_report(report, lang, [model, data])
    if isinstance(trained := (found := locate(model, store)).load_any(), StructuredModel):
        if positive is not None or cost is not None:
            raise InputError(f"--positive and --cost do not apply to a model of {trained.task}; leave them out")
        return _evaluate_structured(found, trained, data, reading, report, lang, json)
    trained = found.require_plain(trained)
    rule = trained._rule.scored_for(positive, cost, trained.task, trained._classes)
    label = None if rule.positive is None else trained.classes_.tolist()[rule.positive]
    prices = None if rule.costs is None else rule.costs._asdict()
    table = trained._reader.read(data, reading, labelled=True)
    sample = trained._labelled(table)
    outputs = trained._predictor.predict(sample.X, usable_cores())
    evaluation = trained._scores(rule, sample.truth, outputs)
    if report is not None:
        from fivefold.report.page.case import Case, Given
        from fivefold.report.page.of_model import model_page

        options = {"model": found.path, "data": data, "positive": positive, "cost": cost, **vars(reading)}
        given = Given(table, len(outputs), list(output.warnings_said), options)
        write_page(report, model_page(Case.of_outputs(trained, rule, sample, outputs, evaluation, given), lang))
    if json:
        about = {"task": trained.task, "target": trained.target, "metric": trained.metric, "positive": label}
        about |= {"threshold": trained.threshold, "cost": prices, "rows": table.n_rows}
        output.print_json_of(found, about | scores.as_json(evaluation))
    else:
        title = f"Predicting {trained.target!r} ({trained.task}) for {table.n_rows:,} row{'s' * (table.n_rows > 1)}"
        output.print_lines(title, *scores.lines(evaluation), *scores.rule_lines(trained, label, prices))
    if report is not None:
        output.say(f"Saved the report as {report}")


def _evaluate_structured(
    found: "Located", model: "StructuredModel", data: str, reading: Reading, report: str | None, lang: str, json: bool
) -> None:
    table = model._read_labelled(data, reading)
    evaluation = model._evaluated(table, warn_user)
    if report is not None:
        from fivefold.report.page.structured import report as write_report

        write_report(model, report, evaluation, False, lang)
    if json:
        about = {"task": model.task, "target": model.target, "metric": model.metric, "rows": table.n_rows}
        output.print_json_of(found, about | {"test": evaluation})
    else:
        output.print_lines(structured.title(model, "for", table.n_rows), *scores.lines(evaluation))
    if report is not None:
        output.say(f"Saved the report as {report}")
