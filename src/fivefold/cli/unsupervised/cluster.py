"""`fivefold cluster`."""

from typing import TYPE_CHECKING, Any, Literal

from fivefold.cli import output
from fivefold.cli.flags import require
from fivefold.cli.parameters import Reading, Seed, Weight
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
from fivefold.data.options import DETECT

if TYPE_CHECKING:
    from fivefold.unsupervised.clustering import Clusters

_MOST_CLUSTERS, _MOST_TRIED = 1000, 100
_BAR = 30
_STRENGTHS = {"apart": "well apart", "overlapping": "they overlap", "weak": "no natural groups"}


def cluster(
    data: TableData,
    /,
    *,
    k: int | None = None,
    max_k: int = 10,
    method: Literal["auto", "k-means", "k-medians", "k-modes", "k-prototypes"] = "auto",
    restarts: int = 10,
    batch_size: int | None = None,
    weight: Weight = None,
    no_scale: NoScale = False,
    seed: Seed = 0,
    columns: Chosen = ALL_COLUMNS,
    results: Results = TERMINAL_ONLY,
    reading: Reading = DETECT,
) -> None:
    """Part the rows into groups, and say what sets each apart.

    Parameters
    ----------
    k
        How many; by default the number with the best silhouette.
    max_k
        The most to try.
    method
        By default k-means for numbers, k-modes for categories and k-prototypes for both.
    restarts
        Starts to take the best of.
    batch_size
        For k-means: learn from random batches of so many rows.
    """
    job = Job(cluster, locals())
    require("k", k, 1, _MOST_CLUSTERS)
    require("max-k", max_k, 2, _MOST_TRIED)
    require("restarts", restarts, 1, 1000)
    require("batch-size", batch_size, 1)
    import numpy as np

    from fivefold.model.truth import read_weights
    from fivefold.report.page.unsupervised.clusters import clusters_page
    from fivefold.unsupervised.clustering import Settings, find_clusters

    study = columns.study(data, reading, weight)
    weights = None if weight is None else read_weights(study.typed.select([weight])[0], np.ones(study.n_rows, bool))
    found = find_clusters(study, Settings(k, max_k, method, restarts, batch_size, not no_scale, seed), weights)
    job.finish(
        found.model,
        lambda: with_results(
            results.out, study, found.model._answers_for(study.cells).rename({"prediction": "cluster"})
        ),
        lambda run: clusters_page(found, run, not no_scale),
        result := _result(found),
        _lines(found, result),
    )


def _result(found: "Clusters") -> dict[str, Any]:
    from fivefold.report.page.language import Language
    from fivefold.report.page.unsupervised.clusters import trait_text

    say, study = Language("en"), found.study
    clusters = [
        {
            "cluster": number,
            "rows": size,
            "traits": [{"column": study.names[one.place], "text": trait_text(study, one, say)} for one in traits],
        }
        for number, (size, traits) in enumerate(zip(found.sizes, found.traits, strict=True))
    ]
    about = {"method": found.method, "columns": study.names, "k": len(clusters), "silhouette": found.silhouette}
    trials = {
        "trials": [dict(zip(("k", "error", "silhouette"), trial, strict=False)) for trial in found.trials],
        "elbow": found.elbow,
    }
    return about | trials | {"clusters": clusters, "agreement": found.agreement or None}


def _lines(found: "Clusters", result: dict[str, Any]) -> list[str]:
    from fivefold.data.formats.source import counted
    from fivefold.report.page.language import percent
    from fivefold.report.page.unsupervised.clusters import strength_of

    study, how = found.study, f"{found.method} on {counted(len(found.study.names), 'column')}"
    lines = [f"{counted(result['k'], 'cluster')} of {study.n_rows:,} rows, by {how}"]
    if found.silhouette is not None:
        lines.append(f"Silhouette {found.silhouette:.2f}: {_STRENGTHS[strength_of(found.silhouette)]}")
    if found.agreement and study.label is not None:
        rand, information = found.agreement.values()
        lines.append(
            f"Against {study.label.name!r}: adjusted Rand {rand:.2f}, normalised mutual information {information:.2f}"
        )
    if len(found.trials) > 1:
        rows = [
            [
                str(k),
                "-" if silhouette is None else f"{silhouette:.3f}",
                f"{error:4.0%} {'#' * round(_BAR * error)}",
                ", ".join(["chosen"] * (k == result["k"]) + ["elbow"] * (k == found.elbow)),
            ]
            for k, error, silhouette, _ in found.trials
        ]
        lines += ["", *output.aligned(("k", "silhouette", "error left", ""), rows)]
    for one in result["clusters"]:
        lines += [
            "",
            f"Cluster {one['cluster']}: {counted(one['rows'], 'row')} ({percent(one['rows'] / study.n_rows)})",
        ]
        lines += [f"  {trait['text']}" for trait in one["traits"]]
    return lines
