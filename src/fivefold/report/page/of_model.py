"""The page about a model, from `train`, `evaluate` and `Model.report`."""

from typing import Any

from fivefold.data.files import FilePath
from fivefold.model.trained import Model
from fivefold.report.page.blocks import Figure, Section
from fivefold.report.page.case import Case
from fivefold.report.page.classes import class_figures
from fivefold.report.page.contest import contest_section
from fivefold.report.page.data import data_section
from fivefold.report.page.language import Language, file_name
from fivefold.report.page.reasons import reasons_of
from fivefold.report.page.rendering import render_page
from fivefold.report.page.repeating import repeat_model
from fivefold.report.page.residuals import number_figures
from fivefold.report.page.scores import score_table
from fivefold.report.page.sliders import slider_section
from fivefold.report.page.verdict import model_verdict
from fivefold.report.page.weak_spots import weak_spots_section
from fivefold.report.writing import check_report, write_page


def report(model: Model, path: FilePath, rows: Any, lang: str) -> None:
    options = {} if model._evidence is None else model._evidence.options
    check_report(path, lang, [rows, options.get("data"), options.get("test")])
    write_page(path, model_page(Case.of_training(model) if rows is None else Case.of_rows(model, rows), lang))


def model_page(case: Case, lang: str) -> str:
    say = Language(lang)
    sections = [
        None if case.sheet is None else data_section(case.sheet, say),
        contest_section(case.model, say),
        _scores(case, say),
        slider_section(case, say),
        weak_spots_section(case, say),
    ]
    reasons = reasons_of(case, say)  # last, since it takes what time is left
    sections += [reasons.section, Section("rest", say("rest-lead"), []) if case.test is None else None]
    about = [say("kind-model" if case.given is None else "kind-evaluation"), file_name(case.options.get("data"), say)]
    title, verdict = say("title-model", target=case.target), model_verdict(case, say, reasons.main_columns)
    return render_page(about, title, verdict, [*sections, repeat_model(case, say)], say)


def _scores(case: Case, say: Language) -> Section | None:
    if not case.scores:
        return None
    note = say("means-note") * (case.model.task == "multiclass")
    table = Figure(say("measures-title"), say("measures-guide"), score_table(case.scores, say), note=note, wide=True)
    n_drawn = 0 if case.test is None else len(case.test.X)
    lead = say.sentences(
        say("scores-of-test" if case.given is None else "scores-of-given"),
        say("scores-refitted") * case.was_refitted,
        say("scores-sampled", n=n_drawn) * (n_drawn not in (0, case.n_scored)),
    )
    return Section("scores", lead, [table, *(class_figures if case.labels else number_figures)(case, say)])
