"""`fivefold reduce`."""

import math
from typing import TYPE_CHECKING

from fivefold.cli import output
from fivefold.cli.parameters import Reading, Seed
from fivefold.cli.unsupervised.common import (
    ALL_COLUMNS,
    TERMINAL_ONLY,
    Chosen,
    Job,
    NoScale,
    Results,
    TableData,
    with_results,
)
from fivefold.core.errors import InputError
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.unsupervised.reducing import Components

_MOST_LISTED, _MOST_NAMED = 20, 4


def reduce(
    data: TableData,
    /,
    *,
    components: float = 0.9,
    whiten: bool = False,
    no_scale: NoScale = False,
    seed: Seed = 0,
    columns: Chosen = ALL_COLUMNS,
    results: Results = TERMINAL_ONLY,
    reading: Reading = DETECT,
) -> None:
    """Turn the columns into a few principal components, and say what each is made of.

    Parameters
    ----------
    components
        How many, such as 2; or the share of the variance to keep, such as 0.95.
    whiten
        Scale each to a variance of 1.
    """
    job = Job(reduce, locals())
    if not (0 < components < 1 or (1 <= components < math.inf and components % 1 == 0)):
        raise InputError(f"--components must be a count such as 2, or a share such as 0.95, not {components:g}")
    from fivefold.report.page.unsupervised.components import components_page
    from fivefold.unsupervised.reducing import find_components

    study = columns.study(data, reading)
    found = find_components(study, components, whiten, not no_scale, seed)
    listed = [
        {"name": f"pc{at + 1}", "share": share, "loadings": dict(found.main_loadings(at))}
        for at, share in enumerate(found.shares.tolist())
    ]
    unused = [name for name in study.written.names if name not in study.names or name in study.ids]
    job.finish(
        found.model,
        lambda: with_results(results.out, study, found.model._answers_for(study.cells), unused),
        lambda run: components_page(found, run),
        {
            "columns": study.names,
            "share": float(found.shares.sum()),
            "variance_lost": found.variance_lost,
            "components": listed,
        },
        _lines(found),
    )


def _lines(found: "Components") -> list[str]:
    from fivefold.data.formats.source import counted
    from fivefold.report.page.language import name_of, signed

    def made_of(at: int) -> str:
        own = found.main_loadings(at)[:_MOST_NAMED]
        return ", ".join(
            f"{text} {name_of(name)}"
            for (name, _), text in zip(own, signed(value for _, value in own) if own else (), strict=True)
        )

    shares, study = found.shares, found.study
    rows = [
        [f"pc{at + 1}", f"{share:.1%}", f"{shares[: at + 1].sum():.1%}", made_of(at)]
        for at, share in enumerate(shares[:_MOST_LISTED])
    ]
    of_columns = counted(len(study.names), "column")
    title = f"{shares.sum():.1%} of the variance of {of_columns} is in {counted(len(shares), 'component')}"
    more = [f"  and {len(shares) - _MOST_LISTED:,} more; --json has them all"] * (len(shares) > _MOST_LISTED)
    return [title, *output.aligned(("", "share", "so far", "largest loadings"), rows), *more]
