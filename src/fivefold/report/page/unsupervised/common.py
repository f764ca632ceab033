"""What these pages share: their frame, the table's values in words, and the rows as a map."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.data.features.space import Floats, Space
from fivefold.data.sampling import Rows, fixed_random, some_rows
from fivefold.learners.decomposition.pca import PCA
from fivefold.report.page.blocks import COLOURS, Figure, Key, Section, Tile, Verdict
from fivefold.report.page.cautions import cautions_of
from fivefold.report.page.language import Language, count, file_name, name_of, percent
from fivefold.report.page.plots import Axis, Plot, Scale, axis_for, core_of
from fivefold.report.page.rendering import render_page
from fivefold.report.page.repeating import repeat_command
from fivefold.report.wording import kind_of_dates, number, value_text
from fivefold.unsupervised.study import Study

MANY_COLOURS = (*COLOURS, "c6", "c7", "c8", "c9")
MOST_DOTS = 2000


class Run(NamedTuple):
    command: str
    options: Mapping[str, Any]  # those that were given
    warnings: list[str]
    say: Language

    def page(self, verdict: Verdict, sections: Sequence[Section | None]) -> str:
        say = self.say
        title = say(f"title-{self.command}", name=file_name(self.options["data"], say))
        verdict = verdict._replace(cautions=cautions_of(self.warnings, say))
        repeat = repeat_command(self.command, self.options, say)
        return render_page([say(f"kind-{self.command}")], title, verdict, [*sections, repeat], say)


def size_tiles(study: Study, say: Language) -> list[Tile]:
    return [Tile(say("rows"), count(study.n_rows)), Tile(say("columns-used"), count(len(study.names)))]


def column_name(study: Study, place: int, say: Language) -> str:
    name = name_of(study.names[place])
    return say("length-of", name=name) if study.kinds[place] == "text" else name


def _kind(study: Study, place: int) -> str:
    return kind_of_dates(study.cells[:, place]) if study.kinds[place] == "date" else "number"


def scale_of(study: Study, place: int) -> Scale:
    return "date" if _kind(study, place) == "date" else "number"


def amount(study: Study, place: int, value: float) -> str:
    """A mean or the like, with enough digits to tell it within its column."""
    kind, spread = _kind(study, place), float(np.nanstd(study.cells[:, place]))
    if kind != "number":
        return value_text(kind, value // 86_400 * 86_400 if kind == "date" and spread > 10 * 86_400 else value)
    if not 0 < spread < 1e12 or spread < 1e-6:
        return number(value)
    decimals = max(0, 1 - int(np.floor(np.log10(spread)))) if value % 1 else 0
    return f"{round(value, decimals) + 0.0:{',' * (abs(value) >= 1e4)}.{decimals}f}"


def part_note(n_shown: int, n_all: int, say: Language) -> str:
    return say("first-of", n=n_shown, all=n_all) * (n_shown < n_all)


def keys_for(labels: Sequence[str], say: Language) -> tuple[NDArray[np.str_], list[Key]]:
    """A style for each label, and the legend. Past the colours, the rest are grey."""
    n_grey = max(0, len(labels) - len(MANY_COLOURS))
    keys = list(map(Key, MANY_COLOURS, labels)) + [Key("rest", say("other-classes", n=n_grey))] * bool(n_grey)
    return np.array([*MANY_COLOURS, *["rest"] * n_grey]), keys


def map_of(
    study: Study, space: Space, styles: NDArray[np.str_], legend: list[Key], say: Language, rows: Rows | None = None
) -> Figure:
    """By the columns themselves if they are one or two numbers, and otherwise by the first two principal components."""
    is_whole, rows = rows is not None, some_rows(study.n_rows, MOST_DOTS) if rows is None else rows
    points = space.apply(study.cells[rows])
    if points.shape[1] == len(space.numbers) <= 2:
        places, guide = space.numbers.tolist(), "plane-guide"
        columns = list((points * space.scales + space.shifts).T)
        titles = [(column_name(study, place, say), scale_of(study, place)) for place in places]
    else:
        pca, guide = PCA(min(2, *points.shape), random_state=0).fit(points), "map-guide"
        columns, shares = list(pca.transform(points).T), map(percent, pca.explained_variance_ratio_.tolist())
        titles = [
            (say(f"component-{which}", share=share), "number")
            for which, share in zip(("first", "second"), shares, strict=False)
        ]
    plot = cloud_of(columns, titles, styles[rows], say, is_whole)
    note = say("dots-sampled", n=len(rows)) * (len(rows) < study.n_rows and not is_whole)
    return Figure(say("map-title"), say(guide if len(columns) > 1 else "line-guide"), plot, legend, note, wide=True)


def cloud_of(
    columns: list[Floats], titles: list[tuple[str, Any]], styles: Any, say: Language, with_tails: bool = False
) -> Plot:
    """Of two columns, or of one that is spread upwards at random."""
    axes = [
        axis_for(values if with_tails else core_of(values), title, say, scale, upright=bool(place))
        for place, (values, (title, scale)) in enumerate(zip(columns, titles, strict=True))
    ]
    if len(columns) == 1:
        columns, axes = [*columns, fixed_random().random(len(columns[0]))], [*axes, Axis(-0.1, 1.1, "", [])]
    return Plot(axes[0], axes[1]).cloud(columns[0], columns[1], styles)
