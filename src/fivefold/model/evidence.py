"""What `train` saw, kept in memory for the report. It holds rows, so it is never saved or pickled."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.core.step import Predictor
from fivefold.data.features.inputs import Inputs
from fivefold.model.evaluation import Truth

MOST_ROWS = 50_000  # of a sample


class Sample(NamedTuple):
    """Some of the rows, drawn at random if they are many."""

    X: Inputs
    truth: Truth
    places: NDArray[np.intp]  # in the table that they came from, counted from 0

    def of_rows(self, rows: NDArray[Any]) -> "Sample":
        return Sample(self.X[rows], self.truth.of_rows(rows), self.places[rows])


class Evidence(NamedTuple):
    data: Sample  # of all the usable rows
    test: Sample  # empty if there was no test
    test_outputs: NDArray[np.float64]
    tested: Predictor  # gave those outputs, and never saw those rows
    options: dict[str, Any]  # those of `train` that were not left at their defaults; a frame stands as None
