"""`fivefold train`."""

import logging
import textwrap
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from fivefold.base.catalog import StructuredTask, Task
from fivefold.cli import output, scores, structured
from fivefold.cli.leaderboard import leaderboard_lines, live_leaderboard
from fivefold.cli.parameters import (
    Cluster,
    Cost,
    Data,
    Ignore,
    Json,
    Lang,
    Positive,
    Reading,
    Report,
    Seed,
    StoreFolder,
    Weight,
)
from fivefold.cli.startup import import_the_search
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.cli.destination import Saved
    from fivefold.model.trained import Model

_log = logging.getLogger(__name__)

_ROWS_TO_LABEL, _SHARE_TO_CHOOSE_THEM = 100, 0.1  # of --time
# Of --time the report gets a share, within these bounds, and never more than the larger share.
_REPORT_SHARE, _MOST_REPORT_SHARE = 0.15, 0.3
_LEAST_REPORT_SECONDS, _MOST_REPORT_SECONDS = 1.5, 5.0
_CLOSING_SECONDS = 0.4  # to fill the templates, write the page and exit


def train(
    data: Data,
    /,
    *,
    target: list[str] | None = None,
    time: float | None = None,
    trials: int | None = None,
    task: Literal[Task, StructuredTask] | None = None,
    metric: str | None = None,
    models: str | None = None,
    grid: str | None = None,
    folds: int = 5,
    holdout: float | None = None,
    test: str | None = None,
    group: str | None = None,
    order_by: str | None = None,
    ignore: Ignore = None,
    weight: Weight = None,
    positive: Positive = None,
    cost: Cost = None,
    seed: Seed = 0,
    exportable: bool = False,
    semi_supervised: bool = False,
    to_label: str | None = None,
    out: Annotated[str | None, Parameter(alias="--save")] = None,
    name: str | None = None,
    store: StoreFolder = None,
    report: Report = None,
    lang: Lang = "en",
    cluster: Cluster = None,
    resume: bool = False,
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Find the best model for a table, test it and save it.

    Parameters
    ----------
    target
        The column to predict; repeat for several. Folders, the examples, CoNLL files and SVMlight with qid know theirs.
    time
        Seconds for the whole command; 60 unless --trials or --grid is given.
    trials
        How many settings to try. Without --time, the same seed gives the same model.
    task
        Inferred from the target or the kind of file unless given. multilabel is for a column of tag lists.
    metric
        What to choose by: log_loss (default), brier, roc_auc, average_precision, accuracy, balanced_accuracy,
        precision, recall, f1, mcc, cost; rmse (default), mse, mae, r2. A structured target has its own, which
        its test lists.
    models
        The learners to try, such as boosting,forest; `fivefold algorithms` lists them.
    grid
        A JSON or TOML file of settings to try in every combination: {"boosting": {"learning_rate": [0.03, 0.1]}}.
    folds
        Folds of cross-validation.
    holdout
        The share of rows set aside for the test; 0.2 unless --test is given.
    test
        A file to test on instead. The model never learns from it.
    group
        A column, such as a customer, whose rows stay on one side of every split. For ranking, the query.
    order_by
        A column of dates or numbers: learn from earlier rows and test on later ones.
    exportable
        Keep to what export can write as ONNX: trees, linear models and MLPs, and no free text.
    semi_supervised
        Also learn from the rows whose target is empty, and say whether they helped.
    to_label
        A file, such as next.csv, for the 100 rows without a target that are most worth labelling.
    out
        The model file. Without this, --name or --store, the model goes both beside the data and to the store.
    name
        Save it in the store as the next version of this name; by default the data's name.
    resume
        Go on from the finished trials of a search that was killed or interrupted; give the same data and options.
    """
    started, began = deadline.now(), monotonic()
    import_the_search()
    from fivefold.cli.destination import Destination
    from fivefold.data.writing import write_table
    from fivefold.report.writing import check_report
    from fivefold.search.checkpoint import remove_checkpoint
    from fivefold.search.request import Request
    from fivefold.search.training import run

    destination = Destination.of(data, [path for path in (data, test, grid) if path is not None], out, name, store)
    checkpoint = destination.checkpoint
    check_report(report, lang, [data, test, grid, destination.file, checkpoint, to_label])
    if to_label is not None:
        _check_to_label(to_label, semi_supervised, data, [test, grid, destination.file])
    request = Request(
        data,
        target,
        time=time,
        trials=trials,
        task=task,
        metric=metric,
        models=models,
        grid=grid,
        folds=folds,
        holdout=holdout,
        test=test,
        group=group,
        order_by=order_by,
        ignore=ignore or (),
        weight=weight,
        positive=positive,
        cost=cost,
        seed=seed,
        exportable=exportable,
        semi_supervised=semi_supervised,
        cluster=cluster,
        checkpoint=checkpoint,
        resume=resume,
        reading=vars(reading),
        n_to_label=0 if to_label is None else _ROWS_TO_LABEL,
    )
    for_later = 0.0 if report is None else _share_of_report(request.seconds)
    for_later += 0.0 if to_label is None else _SHARE_TO_CHOOSE_THEM
    with live_leaderboard():
        model, was_interrupted, worth_labelling = run(request, started, for_later)
    saved = destination.save(model)
    if checkpoint and not was_interrupted:
        remove_checkpoint(checkpoint)
    if to_label is not None and worth_labelling is not None:
        write_table(worth_labelling, to_label)
        _log.info(f"Wrote the {worth_labelling.height:,} rows most worth labelling to {to_label}")
    if report is not None:
        _write_report(model, report, lang, started + request.seconds, saved)
    is_plain = model._kind == "model"
    if json:
        output.print_json(_summary(model, saved, monotonic() - began) | (_details(model) if is_plain else {}))
    else:
        lines = _results(model) if is_plain else structured.training_lines(model)
        output.print_lines(*lines, "", f"Saved the model as {saved}")
    if report is not None:
        output.say(f"Saved the report as {report}")
    if was_interrupted:
        # A line of progress brings out the warnings that are held back, which an interruption would drop.
        _log.info(
            "To go on with the search, repeat the command with --resume" if is_plain else "The search was cut short"
        )
        raise KeyboardInterrupt


def _check_to_label(path: str, semi_supervised: bool, data: str, others: list[str | None]) -> None:
    from fivefold.data.files import require_writable, same_file
    from fivefold.data.writing import format_for

    if not semi_supervised:
        raise InputError("--to-label goes with --semi-supervised; add that")
    if any(same_file(path, other) for other in others if other is not None):
        raise InputError(f"--to-label {path!r} is in use; choose another file")
    require_writable(path, [data], "--to-label")
    format_for(path)


def _share_of_report(seconds: float) -> float:
    reserved = min(max(_REPORT_SHARE * seconds, _LEAST_REPORT_SECONDS), _MOST_REPORT_SECONDS)
    return min(reserved / seconds, _MOST_REPORT_SHARE)


def _write_report(model: "Model", path: str, lang: str, end: float, saved: "Saved") -> None:
    try:
        with deadline.within(end - deadline.now() - _CLOSING_SECONDS):
            model.report(path, lang=lang)
    except InputError as error:
        raise InputError(
            f"{error}; the model is saved as {saved.reference}, and evaluate --report can report on it"
        ) from None


def _summary(model: "Model", saved: "Saved", seconds: float) -> dict[str, Any]:
    return {
        "task": model.task,
        "target": model.target,
        "metric": model.metric,
        "rows": model.rows,
        "seconds": round(seconds, 3),
        **saved.as_json(),
        "warnings": model.warnings,
        "leaderboard": model.leaderboard,
        "test": model.test,
    }


def _details(model: "Model") -> dict[str, Any]:
    return {
        "positive": model.positive,
        "threshold": model.threshold,
        "cost": model.cost,
        "ensemble": model.ensemble,
        "semi_supervised": model.semi_supervised,
        **scores.as_json(model.test),
    }


def _results(model: "Model") -> list[str]:
    lines = [
        f"Predicting {model.target!r} ({model.task}) from {model.rows:,} rows",
        "",
        "Leaderboard: each learner's best trial in cross-validation",
        *leaderboard_lines(model.leaderboard, model.metric, model.ensemble),
    ]
    if any(line.split()[1].startswith("~") for line in lines[4:]):
        lines.append("  ~ marks an estimate, for a trial that was dropped after its first folds.")
    if model.semi_supervised:
        from fivefold.report.page.contest import unlabelled_sentence
        from fivefold.report.page.language import Language

        lines += ["", *textwrap.wrap(unlabelled_sentence(model, Language("en")), 100)]
    if model.test:
        lines += ["", f"Test: {model._name}, on rows that played no part in choosing or fitting it"]
        lines += scores.lines(model.test)
    return lines + scores.rule_lines(model, model.positive, model.cost)
