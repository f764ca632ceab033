"""The page about a table, from `profile`."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fivefold.base.columns import Table as Rows
from fivefold.data.features.inputs import InputColumns
from fivefold.data.profiling.profile import Profile, Profiled
from fivefold.data.profiling.target import class_codes
from fivefold.data.profiling.view import worth_showing
from fivefold.data.sampling import part_of, some_rows
from fivefold.model.evaluation import Truth
from fivefold.model.evidence import MOST_ROWS
from fivefold.report.page.blocks import Figure, Section, Spark, Table, Tile, Verdict
from fivefold.report.page.cautions import cautions_of
from fivefold.report.page.data import data_section
from fivefold.report.page.features import features_of, target_feature
from fivefold.report.page.language import Language, count, file_name, in_words, name_of, names_of, percent
from fivefold.report.page.rendering import render_page
from fivefold.report.page.repeating import repeat_profile
from fivefold.report.page.sheet import Sheet
from fivefold.report.wording import short_names
from fivefold.search.target import positive_class

_MOST_CELLS, _FEWEST_ROWS = 5_000_000, 1000


def profile_page(profiled: Profiled, options: Mapping[str, Any], lang: str) -> str:
    say, profile = Language(lang), profiled.profile
    missing = {column["name"]: column["missing"] for column in profile.columns}
    sections = [
        data_section(_sheet(profiled), say, missing, profile.classes),
        Section("columns", "", [columns_figure(profile, say)]),
        repeat_profile(options, say),
    ]
    title = say("title-profile", name=file_name(options["data"], say))
    return render_page([say("kind-profile")], title, profile_verdict(profile, say), sections, say)


def profile_verdict(profile: Profile, say: Language) -> Verdict:
    cautions, columns = cautions_of(profile.warnings, say), profile.columns
    kinds = Counter(column["kind"] for column in columns).most_common()
    told = say("between-items").join(say(f"count-of-{kind}", n=n) for kind, n in kinds)
    paragraph = [say("profile-size", rows=profile.rows, columns=len(columns), kinds=told)]
    if profile.target is None:
        paragraph.append(say("profile-no-target"))
    elif profile.classes is None:
        paragraph.append(say("profile-numbers", target=name_of(profile.target)))
    else:
        (label, size), total = next(iter(profile.classes.items())), sum(profile.classes.values())
        about = {"n": len(profile.classes), "label": name_of(label), "share": percent(size / total)}
        paragraph.append(say("profile-classes", target=name_of(profile.target), **about))
    tiles = [
        Tile(say("rows"), count(profile.rows)),
        Tile(say("columns"), count(len(columns))),
        Tile(say("cells-missing"), percent(sum(column["missing"] for column in columns) / len(columns))),
        Tile(say("findings"), count(len(profile.warnings))),
    ]
    if any(caution.grave for caution in cautions):
        return Verdict("bad", say("headline-grave"), [say.sentences(*paragraph)], tiles, cautions)
    headline = say("headline-findings", n=len(profile.warnings)) if cautions else say("headline-clean")
    return Verdict("doubtful" if cautions else "good", headline, [say.sentences(*paragraph)], tiles, cautions)


def columns_figure(profile: Profile, say: Language) -> Figure:
    shown = worth_showing(profile)
    rows = [
        [
            name,
            say(f"kind-{column['kind']}"),
            percent(column["missing"]) if column["missing"] else "",
            "" if column["distinct"] is None else count(column["distinct"]),
            _values(column, profile, say),
        ]
        for name, column in zip(names_of(column["name"] for column in shown), shown, strict=True)
    ]
    header = [say("column"), say("kind"), say("missing-share"), say("distinct"), say("values")]
    note = say("columns-part", n=len(shown), all=len(profile.columns)) * (len(shown) < len(profile.columns))
    return Figure(say("columns-title"), say("columns-guide"), Table(header, rows, [2, 3], True), note=note, wide=True)


def _values(column: dict[str, Any], profile: Profile, say: Language) -> Spark | str:
    statistics, commonest = column["statistics"], column["commonest"] or []
    if column["histogram"]:
        low, median, high = (_statistic(statistics[name]) for name in ("min", "median", "max"))
        counts = column["histogram"]["counts"]
        return Spark(say("range-note", range=say.span(low, high), median=median), [n / max(counts) for n in counts])
    values = [level["value"] for level in commonest[:3]]
    if column["name"] != profile.target:
        values = [in_words(value, say) for value in values]
    if column["kind"] != "category":
        return name_of(values[0]) if values else ""
    names, present = short_names(values), profile.rows - column["missing_count"]
    shares = (f"{name} {percent(level['count'] / present)}" for name, level in zip(names, commonest, strict=False))
    return say("between-items").join(shares)


def _statistic(value: float | str) -> str:
    if isinstance(value, str):
        return value.replace("T", " ")
    return f"{value:{',' if abs(value) >= 1e4 else ''}.0f}" if 1e3 <= abs(value) < 1e15 else f"{value:.4g}"


def _sheet(profiled: Profiled) -> Sheet:
    """A sample of the rows that have a target, read as `train` would."""
    profile, table, roles = profiled
    known, y, classes = np.arange(table.n_rows), None, None
    if profile.target is not None:
        (column,) = table.select([profile.target])
        classes, y = (None, column.numbers()) if profile.classes is None else class_codes(column)
        known = np.flatnonzero(np.isfinite(y) if classes is None else y >= 0)
    rows = known[some_rows(len(known), int(np.clip(_MOST_CELLS // len(table.columns), _FEWEST_ROWS, MOST_ROWS)))]
    parts = [part_of(column, rows) for column in table.columns if column.name != profile.target]
    columns = InputColumns.learn(parts, roles)
    features = features_of(columns, columns.read(Rows(parts, len(rows))))
    sheet = Sheet(features, len(rows), len(known), computed=len(table.columns) > len(profile.columns))
    if profile.target is not None and y is not None:
        sheet.target, sheet.truth = (
            target_feature(profile.target, y[rows], classes),
            Truth(y[rows], np.ones(len(rows)), None),
        )
        if classes is not None and len(classes) == 2:
            sheet.positive = positive_class(None, "binary", np.array(classes, object), y[known])
    return sheet
