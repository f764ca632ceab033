"""Filling the templates. Everything that goes in is escaped."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import groupby
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fivefold.base.cells import display_width
from fivefold.report.page.blocks import Figure, Lines, Link, Section, Spark, Verdict
from fivefold.report.page.language import Language, count, percent


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fivefold.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": count, "percent": percent, "width": display_width}
    environment.tests["spark"] = lambda cell: isinstance(cell, Spark)
    environment.tests["lines"] = lambda cell: isinstance(cell, Lines)
    return environment


def render(template: str, say: Language, **values: Any) -> str:
    return _environment().get_template(template).render(say=say, **values)


def render_page(
    about: list[str],
    title: str,
    verdict: Verdict,
    sections: Iterable[Section | None],
    say: Language,
    links: Sequence[Link] = (),
) -> str:
    kind = " · ".join(filter(None, [*about, date.today().isoformat()]))
    laid_out = [section._replace(figures=_in_rows(section.figures)) for section in sections if section]
    return render("page.html", say, kind=kind, title=title, verdict=verdict, sections=laid_out, links=links)


def _in_rows(figures: list[Figure]) -> list[Figure]:
    """Narrow figures go in pairs. One that is left over, or has nothing to draw, gets a row to itself."""
    placed = []
    for is_narrow, run in groupby(figures, lambda figure: not figure.wide and figure.body is not None):
        own = list(run)
        n_paired = len(own) // 2 * 2 if is_narrow else 0
        placed += own[:n_paired] + [replace(figure, wide=True) for figure in own[n_paired:]]
    return placed
