"""Filling the templates. Everything that goes in is escaped."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fivefold.report.page.blocks import Section, Spark, Verdict
from fivefold.report.page.language import Language, count, percent
from fivefold.report.wording import columns, number


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fivefold.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"rows": count, "percent": percent, "number": number, "columns": columns}
    environment.tests["spark"] = lambda cell: isinstance(cell, Spark)
    return environment


def render(template: str, say: Language, **values: Any) -> str:
    return _environment().get_template(template).render(say=say, **values)


def render_page(kind: str, title: str, verdict: Verdict, sections: Iterable[Section | None], say: Language) -> str:
    return render("page.html", say, kind=kind, title=title, verdict=verdict, sections=list(filter(None, sections)))
