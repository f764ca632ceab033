"""`fivefold anomalies`."""

from typing import TYPE_CHECKING, Any, Literal

from fivefold.cli import output
from fivefold.cli.flags import require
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
    import polars as pl

    from fivefold.unsupervised.anomalies import Anomalies

_MOST_LISTED = 1000


def anomalies(
    data: TableData,
    /,
    *,
    method: Literal["isolation-forest", "lof", "one-class-svm"] = "isolation-forest",
    contamination: float = 0.01,
    top: int = 10,
    neighbors: int = 20,
    no_scale: NoScale = False,
    seed: Seed = 0,
    columns: Chosen = ALL_COLUMNS,
    results: Results = TERMINAL_ONLY,
    reading: Reading = DETECT,
) -> None:
    """Rank the rows by how odd they are, and name the columns that make them so.

    Parameters
    ----------
    method
        lof, the local outlier factor, also finds rows that are odd only beside their neighbours.
    contamination
        The share of the rows to flag.
    top
        How many of the oddest to list.
    neighbors
        For lof: how many each row is compared with.
    """
    job = Job(anomalies, locals())
    if not 0 < contamination <= 0.5:
        raise InputError(
            f"--contamination must be a share above 0 and at most 0.5, such as 0.01, not {contamination:g}"
        )
    require("top", top, 1, _MOST_LISTED)
    require("neighbors", neighbors, 1, 1000)
    from fivefold.report.page.unsupervised.anomalies import anomalies_page
    from fivefold.unsupervised.anomalies import Settings, find_anomalies

    study = columns.study(data, reading)
    found = find_anomalies(study, Settings(method, contamination, neighbors, top, not no_scale, seed))
    listed = _listed(found, top)
    result = {"method": method, "columns": study.names, "flagged": found.n_flagged, "threshold": found.model.threshold}
    job.finish(
        found.model,
        lambda: with_results(results.out, study, _ranked(found)),
        lambda run: anomalies_page(found, top, run),
        result | {"roc_auc": found.roc_auc, "anomalies": listed},
        _lines(found, listed),
    )


def _ranked(found: "Anomalies") -> "pl.DataFrame":
    import numpy as np
    import polars as pl

    return found.answers.rename({"prediction": "is_anomaly"}).insert_column(
        0, pl.Series("rank", np.argsort(found.order) + 1)
    )


def _listed(found: "Anomalies", top: int) -> list[dict[str, Any]]:
    from fivefold.report.page.language import Language
    from fivefold.report.page.unsupervised.anomalies import reason_text

    study, say = found.study, Language("en")
    return [
        {
            "row": row + 1,
            "score": found.answers["score"][row],
            "reasons": [
                {"column": study.names[one.place], "text": reason_text(study, one, row, say)}
                for one in found.reasons(row)
            ],
        }
        for row in found.order[:top].tolist()
    ]


def _lines(found: "Anomalies", listed: list[dict[str, Any]]) -> list[str]:
    from fivefold.data.formats.source import counted
    from fivefold.report.page.language import name_of
    from fivefold.report.page.unsupervised.anomalies import row_name

    how = f"{found.method} on {counted(len(found.study.names), 'column')}"
    study, threshold = found.study, output.figure(found.model.threshold)
    lines = [f"{found.n_flagged:,} of {study.n_rows:,} rows score above {threshold}, by {how}"]
    if found.roc_auc is not None and study.label is not None:
        lines.append(f"Against {study.label.name!r}: ROC AUC {found.roc_auc:.3f}")
    rows = [
        [
            f"{one['row']:,}",
            *[row_name(study, one["row"] - 1)] * bool(study.ids),
            output.figure(one["score"]),
            "; ".join(reason["text"] for reason in one["reasons"]),
        ]
        for one in listed
    ]
    return lines + output.aligned(("row", *map(name_of, study.ids[:1]), "score", "what makes it odd"), rows)
