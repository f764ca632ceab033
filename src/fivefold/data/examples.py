"""The small tables that come with scikit-learn, by name. Each knows its target."""

from pathlib import Path
from typing import Any

import polars as pl

TARGETS = {"iris": "species", "breast-cancer": "diagnosis", "digits": "digit", "diabetes": "progression"}


def is_example(source: Any) -> bool:
    """A file of the same name comes first."""
    return isinstance(source, str) and source in TARGETS and not Path(source).is_file()


def load_example(name: str) -> pl.DataFrame:
    from sklearn import datasets

    if name == "diabetes":
        bunch = datasets.load_diabetes(scaled=False)
        target = bunch.target
    else:
        bunch = getattr(datasets, f"load_{name.replace('-', '_')}")()
        target = bunch.target_names[bunch.target]
    table = pl.DataFrame(bunch.data, schema=[str(column) for column in bunch.feature_names], orient="row")
    return table.with_columns(pl.Series(TARGETS[name], target))
