"""What a model keeps of its training data, so that later rows can be compared with it. It holds no rows."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from fivefold.base.columns import Column, Table
from fivefold.base.schema import Schema
from fivefold.core.step import Predictor, Step
from fivefold.core.threads import usable_cores
from fivefold.data.features.inputs import InputColumns, Inputs
from fivefold.data.sampling import Rows, part_of, some_rows

Floats = NDArray[np.float64]

N_MARKS = 31  # so that the quartiles are among them
MOST_PREDICTED = 1000  # rows

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2000, 50_000, 2_000_000


@dataclass(eq=False)
class Summary(Step):
    """The arrays have a row for each of the schema's columns, and then for each free text, which counts as its length.

    A column's marks are its quantiles, or the codes of its commonest categories; NaN where there are no more.
    """

    _kind: ClassVar[str] = "summary"
    _version: ClassVar[int] = 1

    fingerprint: str  # of the values that were learnt from, whatever file held them
    rows: int  # that were counted: all, or a sample
    marks: Floats
    below: Floats  # how many rows are less than each mark; 0 for categories
    equal: Floats
    missing: Floats
    novelty: Floats  # the share of like rows that will hold a new category
    constants: Schema  # the columns that the model leaves out, because they had one value or none
    constant_values: Floats  # as that schema encodes them; not finite for a column that had none
    n_predicted: int
    output_means: Floats  # of the model's predictions for so many training rows
    output_spreads: Floats

    @classmethod
    def learn(
        cls,
        columns: InputColumns,
        X: Inputs,
        y: NDArray[Any],
        rows: Rows,
        constants: Sequence[Column],
        model: Predictor,
    ) -> "Summary":
        some = rows[some_rows(len(rows), int(np.clip(_MOST_CELLS // X.width, _FEWEST_ROWS, _MOST_ROWS)))]
        ordered = np.ascontiguousarray(as_cells(X[some]).T)
        ordered.sort(axis=1)
        missing, novelty = np.isnan(ordered).sum(axis=1), np.zeros(X.width)
        marks, below, equal = np.full((X.width, N_MARKS), np.nan), *np.zeros((2, X.width, N_MARKS))
        for place, is_category in enumerate(columns.schema.categorical + [False] * len(X.texts)):
            present = ordered[place, : len(some) - missing[place]]
            if is_category:
                counts = np.bincount(present.astype(np.intp))
                codes = np.argsort(-counts, kind="stable")[: min(N_MARKS, np.count_nonzero(counts))]
                marks[place, : len(codes)], equal[place, : len(codes)] = codes, counts[codes]
                novelty[place] = _share_of_singletons(X.X[rows, place])
            elif len(present):
                marks[place] = present[np.arange(1, N_MARKS + 1) * len(present) // (N_MARKS + 1)]
                below[place] = np.searchsorted(present, marks[place])
                equal[place] = np.searchsorted(present, marks[place], "right") - below[place]
        first = Table([part_of(column, rows[:1]) for column in constants], 1)
        schema = Schema.learn(first)
        outputs = model.predict(X[rows[some_rows(len(rows), MOST_PREDICTED)]], usable_cores())
        counted = marks, below, equal, missing.astype(np.float64), novelty
        predicted = len(outputs), outputs.mean(axis=0), outputs.std(axis=0)
        return cls(_fingerprint(columns, X, y), len(some), *counted, schema, schema.encode(first)[0], *predicted)

    def _check(self) -> None:
        self._require_array("marks", np.float64, (None, N_MARKS))
        self._require(isinstance(self.constants, Schema) and isinstance(self.fingerprint, str), "a missing part")
        self._require(self.rows > 0 and self.n_predicted > 0, "no rows")
        self._require_array("output_means", np.float64, (None,))
        shapes = dict.fromkeys(("below", "equal"), self.marks.shape)
        shapes |= dict.fromkeys(("missing", "novelty"), self.marks.shape[:1])
        shapes |= {"constant_values": (len(self.constants.names),), "output_spreads": self.output_means.shape}
        for name, shape in shapes.items():
            self._require_array(name, np.float64, shape)


def as_cells(inputs: Inputs) -> Floats:
    """The matrix that a summary is of. An empty text is a missing one."""
    return np.column_stack([inputs.X, *(np.where(text.lengths, text.lengths, np.nan) for text in inputs.texts)])


def _share_of_singletons(codes: Floats) -> float:
    """Good's (1953) estimate of the chance that the next row holds a value not seen so far."""
    return float((np.bincount(codes[~np.isnan(codes)].astype(np.intp)) == 1).sum() / len(codes))


def _fingerprint(columns: InputColumns, X: Inputs, y: NDArray[Any]) -> str:
    """It tells tables apart, and is no defence against a forger: a hash of every cell could take seconds."""
    arrays = X.X, y, *(array for text in X.texts for array in text)
    sums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays]
    return hashlib.sha256(ascii((columns.names, columns.schema.categories, len(y), sums)).encode()).hexdigest()[:16]
