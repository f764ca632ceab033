"""`fivefold profile`."""

import sys
from typing import Annotated

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.parameters import Data, Json, Lang, Reading, Report
from fivefold.data.options import DETECT


def profile(
    data: Data,
    /,
    *,
    target: Annotated[str | None, Parameter(help="The column to predict, to check its balance and for leaks.")] = None,
    report: Report = None,
    lang: Lang = "en",
    reading: Reading = DETECT,
    json: Json = False,
) -> None:
    """Describe each column, and find what to mend before training."""
    from fivefold.report.writing import check_report, write_page

    check_report(report, lang, [data])
    from fivefold.data.profiling import view
    from fivefold.data.profiling.profile import profile_of

    profiled = profile_of(data, target, reading)
    found = profiled.profile
    if report is not None:
        from fivefold.report.page.of_profile import profile_page

        write_page(report, profile_page(profiled, {"data": data, "target": target, **vars(reading)}, lang))
    if json:
        classes = found.classes and [{"value": label, "count": count} for label, count in found.classes.items()]
        output.print_json(vars(found) | {"classes": classes})
    else:
        output.print_lines(
            *view.lines(found, bars=(sys.stdout.encoding or "utf").lower().startswith(("utf", "gb", "cp936")))
        )
    if report is not None:
        output.say(f"Saved the report as {report}")
