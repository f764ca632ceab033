"""`fivefold density`."""

import math
from typing import Literal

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

Kernel = Literal["gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine", "biweight", "triweight"]

_RULES = {"bandwidth": ("cv", "scott", "silverman"), "width": ("auto", "scott", "fd", "sturges", "sqrt")}
_SPARSEST = 5


def density(
    data: TableData,
    /,
    *,
    method: Literal["kde", "histogram"] | None = None,
    kernel: Kernel | None = None,
    bandwidth: str | None = None,
    width: str | None = None,
    origin: float | None = None,
    no_scale: NoScale = False,
    seed: Seed = 0,
    columns: Chosen = ALL_COLUMNS,
    results: Results = TERMINAL_ONLY,
    reading: Reading = DETECT,
) -> None:
    """Estimate how likely each row is, and where each column peaks.

    Parameters
    ----------
    method
        By default kde, a kernel density; or histogram, if --width or --origin is given.
    kernel
        By default gaussian.
    bandwidth
        A number in the columns' own units; or cv (cross-validation, the default), scott or silverman.
    width
        Of the histogram's bins: a number; or auto (the default), scott, fd, sturges or sqrt.
    origin
        An edge of one of the bins.
    """
    job = Job(density, locals())
    of_bins, of_kernels = (width, origin) != (None, None), (kernel, bandwidth) != (None, None)
    method = method or ("histogram" if of_bins else "kde")
    if of_bins if method == "kde" else of_kernels:
        raise InputError("--kernel and --bandwidth are for kde, and --width and --origin for a histogram; choose one")
    if origin is not None and not math.isfinite(origin):
        raise InputError(f"--origin must be a number, not {origin}")
    size_name = "bandwidth" if method == "kde" else "width"
    size = _size(size_name, bandwidth if method == "kde" else width)
    from fivefold.data.formats.source import counted
    from fivefold.report.page.language import Language
    from fivefold.report.page.unsupervised.common import column_name
    from fivefold.report.page.unsupervised.densities import density_page, peaks_text
    from fivefold.unsupervised.densities import Settings, find_density

    study, say = columns.study(data, reading), Language("en")
    found = find_density(study, settings := Settings(method, kernel or "gaussian", size, origin, not no_scale, seed))
    answers = found.model._answers_for(study.cells).rename({"prediction": "density"})
    ranked = answers.with_row_index("row", 1).drop_nulls("density" if answers["density"].count() else "log_density")
    sparsest = ranked.sort("log_density", maintain_order=True)["row"][:_SPARSEST].to_list()
    rows = [
        [
            column_name(study, one.place, say),
            output.figure(found.sizes[study.names[one.place]]),
            peaks_text(study, one, say),
        ]
        for one in found.curves
    ]
    how = f"{settings.kernel} kernels" if method == "kde" else "a histogram"
    lines = [f"The density of {counted(len(study.names), 'column')} over {study.n_rows:,} rows, by {how}"]
    lines += output.aligned(("column", size_name, "peaks, the highest first"), rows)
    lines += [f"  and {len(found.sizes) - len(rows):,} more"] * (len(rows) < len(found.sizes))
    lines.append(f"The least likely rows, counted from 1: {', '.join(map(str, sparsest))}")
    peaks = {study.names[curve.place]: curve.peaks for curve in found.curves}
    result = {
        "method": method,
        "columns": study.names,
        size_name: found.sizes,
        "peaks": peaks,
        "least_likely": sparsest,
    }
    logs = answers["log_density"].to_numpy()
    job.finish(
        found.model,
        lambda: with_results(results.out, study, answers),
        lambda run: density_page(found, logs, run),
        result,
        lines,
    )


def _size(name: str, given: str | None) -> float | str:
    rules = _RULES[name]
    if given is None or given.lower() in rules:
        return (given or rules[0]).lower()
    try:
        if 0 < (size := float(given)) < math.inf:
            return size
    except ValueError:
        pass
    raise InputError(f"--{name} must be a positive number, or one of {', '.join(rules)}; not {given!r}")
