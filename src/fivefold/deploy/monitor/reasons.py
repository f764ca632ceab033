"""The monitor's findings in words."""

from fivefold.deploy.monitor.drift import Change, ColumnDrift, OutputDrift
from fivefold.model.trained import Model
from fivefold.report.page.language import Language, in_words, name_of, percent
from fivefold.report.wording import kind_of_dates, number, value_text


def of_column(model: Model, found: ColumnDrift, say: Language) -> str | None:
    return say("between-clauses").join(_of_change(model, found, change, say) for change in found.changes) or None


def of_outputs(model: Model, moved: OutputDrift, say: Language) -> str | None:
    return mean_prediction(model, moved, say) if moved.drifted else None


def mean_prediction(model: Model, moved: OutputDrift, say: Language) -> str:
    if model._classes is None:
        return say("drift-mean", now=number(moved.now), then=number(moved.then))
    label = name_of(model._classes.tolist()[moved.place])
    return say("drift-probability", label=label, now=percent(moved.now), then=percent(moved.then))


def shown_kind(model: Model, place: int, kind: str) -> str:
    if kind != "date" or model._summary is None:
        return kind
    return kind_of_dates(model._summary.marks[place])


def level_text(model: Model, place: int, code: float, say: Language) -> str:
    return name_of(in_words(model._columns.schema.categories[place][int(code)], say))


def _of_change(model: Model, found: ColumnDrift, change: Change, say: Language) -> str:
    kind, then, now = shown_kind(model, found.place, found.column.kind), change.then, change.now
    if change.what == "category" and change.mark is not None:
        key, value = "category", level_text(model, found.place, change.mark, say)
    elif change.what == "category":
        key, value = "rare", ""
    elif change.what == "numbers":
        way = "down" if now > then else "up"
        then, now = (then, now) if way == "down" else (1 - then, 1 - now)
        bound = ("under", "at-most", "at-least", "over")[2 * (way == "up") + change.inclusive]
        key = f"{kind}-{way}" if kind in ("date", "text") else "number"
        value = say(f"{'date' if kind == 'date' else 'number'}-{bound}", value=value_text(kind, change.mark))
    else:
        key, value = change.what, ""
    return say(f"drift-{key}", value=value, now=percent(now), then=percent(then))
