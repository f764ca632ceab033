"""`fivefold train`."""

import logging
import textwrap
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal

from fivefold.base.catalog import StructuredTask, Task
from fivefold.cli import output, scores, structured
from fivefold.cli.leaderboard import leaderboard_lines, live_leaderboard
from fivefold.cli.parameters import Cluster, Cost, Data, Json, Lang, Positive, Reading, Report, StoreFolder
from fivefold.cli.startup import import_the_search
from fivefold.core import deadline
from fivefold.core.errors import InputError
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.deploy.store.store import Version
    from fivefold.model.trained import Model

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
    ignore: list[str] | None = None,
    weight: str | None = None,
    positive: Positive = None,
    cost: Cost = None,
    seed: int = 0,
    exportable: bool = False,
    semi_supervised: bool = False,
    to_label: str | None = None,
    out: str | None = None,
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
    ignore
        A column to leave out. Repeat for more.
    weight
        A column that says how much each row counts.
    seed
        For the splits, the search and the learners.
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
    )
    with live_leaderboard():
        model, was_interrupted = run(request, started, 0.0 if report is None else _share_of_report(request.seconds))
    version = destination.save(model)
    places = [str(place) for place in (destination.file, version) if place]
    if checkpoint and not was_interrupted:
        remove_checkpoint(checkpoint)
    if to_label is not None:
        _write_to_label(model, data, reading, to_label)
    if report is not None:
        _write_report(model, report, lang, started + request.seconds, places[0])
    is_plain = model._kind == "model"
    if json:
        output.print_json(
            _summary(model, places[0], version, monotonic() - began) | (_details(model) if is_plain else {})
        )
    else:
        output.print_lines(
            *(_results(model) if is_plain else structured.training_lines(model)),
            "",
            f"Saved the model as {', and in the store as '.join(places)}",
        )
    if report is not None:
        output.say(f"Saved the report as {report}")
    if was_interrupted:
        # A line of progress brings out the warnings that are held back, which an interruption would drop.
        logging.getLogger(__name__).info(
            "To go on with the search, repeat the command with --resume" if is_plain else "The search was cut short"
        )
        raise KeyboardInterrupt


def _check_to_label(path: str, semi_supervised: bool, data: str, others: list[str | None]) -> None:
    from fivefold.data.files import is_stream, require_writable, same_file
    from fivefold.data.writing import format_for

    if not semi_supervised:
        raise InputError("--to-label goes with --semi-supervised; add that")
    if data == "-" or is_stream(Path(data).expanduser()):
        raise InputError("--to-label reads the data a second time; save it as a file")
    if any(same_file(path, other) for other in others if other is not None):
        raise InputError(f"--to-label {path!r} is in use; choose another file")
    require_writable(path, [data], "--to-label")
    format_for(path)


def _write_to_label(model: "Model", data: str, reading: Reading, path: str) -> None:
    from fivefold.data.writing import write_table

    rows = model.rows_to_label(model._reader.read(data, reading, warn=lambda _: None))
    write_table(rows, path)
    logging.getLogger(__name__).info(f"Wrote the {rows.height:,} rows most worth labelling to {path}")


def _share_of_report(seconds: float) -> float:
    reserved = min(max(_REPORT_SHARE * seconds, _LEAST_REPORT_SECONDS), _MOST_REPORT_SECONDS)
    return min(reserved / seconds, _MOST_REPORT_SHARE)


def _write_report(model: "Model", path: str, lang: str, end: float, out: str) -> None:
    try:
        with deadline.within(end - deadline.now() - _CLOSING_SECONDS):
            model.report(path, lang=lang)
    except InputError as error:
        raise InputError(f"{error}; the model is saved as {out}, and evaluate --report can report on it") from None


def _summary(model: "Model", out: str, version: "Version | None", seconds: float) -> dict[str, Any]:
    return {
        "task": model.task,
        "target": model.target,
        "metric": model.metric,
        "rows": model.rows,
        "seconds": round(seconds, 3),
        "model": out,
        "name": version and version.name,
        "version": version and version.version,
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
