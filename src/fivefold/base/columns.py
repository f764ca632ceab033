"""One view of a column, whichever library holds it. It imports neither pandas nor polars for a table of the other."""

import copy
import difflib
import os
import re
import sys
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fivefold.base import cells
from fivefold.core.errors import InputError

Kind = Literal["number", "category", "date", "empty"]


class Distinct(NamedTuple):
    values: list[Any]  # those that are not missing, in no particular order
    codes: NDArray[np.intp]  # each row's index into `values`, or -1


class Column(ABC):
    remark: str | None = None  # on cells that were lost in giving it a type

    def __init__(self, name: str, data: Any) -> None:
        self.name = name
        self.data = data

    def __len__(self) -> int:
        return len(self.data)

    @property
    @abstractmethod
    def stored_as(self) -> Literal["number", "date", "category", "other"]:
        """What the type alone says; `other` is text or Python objects."""

    @abstractmethod
    def _floats(self) -> NDArray[np.float64]:
        """A column stored as numbers, or as dates in seconds, with NaN where missing."""

    @abstractmethod
    def _factorize(self) -> tuple[list[Any], NDArray[np.intp]]:
        """The distinct cells, which may include missing ones, and each row's index or -1."""

    @cached_property
    def distinct(self) -> Distinct:
        values, codes = self._factorize()
        if self.stored_as == "other":
            for value in values:
                self._require_scalar(value)
        present = [not cells.is_missing(value) for value in values]
        if all(present):
            return Distinct(values, codes)
        flags = np.array([*present, False])
        renumbered = np.where(flags, np.cumsum(flags) - 1, -1)
        return Distinct([value for value, keep in zip(values, present, strict=True) if keep], renumbered[codes])

    @cached_property
    def kind(self) -> Kind:
        stored_as = self.stored_as
        if stored_as == "number" or stored_as == "date":
            return "empty" if np.isnan(self._floats()).all() else stored_as
        values = self.distinct.values
        if not values:
            return "empty"
        if stored_as == "other" and all(map(cells.is_number, values)):
            return "number"
        return "date" if stored_as == "other" and all(map(cells.is_date, values)) else "category"

    def numbers(self) -> NDArray[np.float64]:
        """The column as numbers, NaN where missing; possibly a view of the user's data."""
        return self._floats() if self.stored_as == "number" else self._convert(cells.as_number, "a number")

    def seconds(self) -> NDArray[np.float64]:
        if self.stored_as == "date":
            return self._floats()
        return self._convert(cells.as_seconds, "a date such as 2024-01-31")

    def _convert(self, convert: Callable[[Any], float | None], wanted: str) -> NDArray[np.float64]:
        values, codes = self.distinct
        converted = [convert(value) for value in values]
        if None in converted:
            refused = np.array([number is None for number in converted] + [False])[codes]
            row = int(refused.argmax())
            fault = f"column {self.name!r}, row {row + 1}: {quote(values[codes[row]])} is not {wanted}"
            raise CellValueError(fault, "correct the cell or leave it empty")
        return np.array([*converted, np.nan])[codes]

    def _require_scalar(self, value: Any) -> None:
        if isinstance(value, str | bytes) or cells.is_number(value) or cells.is_date(value):
            return
        if isinstance(value, complex | np.complexfloating):
            raise InputError(f"Complex data not supported: column {self.name!r}")
        if value is not None and type(value).__name__ != "NAType":
            raise CellTypeError(self.name, type(value).__name__)


class CellValueError(InputError):
    """A cell is not the number or the date that its column needs. The arguments are the fault and the advice."""

    def __str__(self) -> str:
        return "; ".join(self.args)


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """Replace the advice about a bad cell, where the likelier mistake is the choice of column."""
    try:
        yield
    except CellValueError as error:
        raise CellValueError(error.args[0], advice) from None


class CellTypeError(InputError, TypeError):
    """A cell is neither a number nor text. The wording is float()'s, which scikit-learn's checks look for."""

    def __init__(self, column: str, type_name: str) -> None:
        super().__init__(column, type_name)

    def __str__(self) -> str:
        column, type_name = self.args
        return f"column {column!r}: float() argument must be a string or a real number, not {type_name!r}"


class _NumpyColumn(Column):
    @property
    def stored_as(self) -> Literal["number", "date", "other"]:
        return "number" if self.data.dtype.kind in "biuf" else "date" if self.data.dtype.kind in "mM" else "other"

    def _floats(self) -> NDArray[np.float64]:
        return cells.array_as_seconds(self.data) if self.stored_as == "date" else np.asarray(self.data, np.float64)

    def _factorize(self) -> tuple[list[Any], NDArray[np.intp]]:
        if self.stored_as != "other":
            values, codes = np.unique(self.data, return_inverse=True)
            return list(values) if self.stored_as == "date" else values.tolist(), codes
        seen: dict[Any, int] = {}
        try:
            codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in self.data.tolist()), np.intp, len(self))
        except TypeError:
            for cell in self.data:
                self._require_scalar(cell)
            raise
        return list(seen), codes


class _PandasColumn(Column):
    @property
    def stored_as(self) -> Literal["number", "date", "category", "other"]:
        dtype = self.data.dtype
        if dtype.name == "category":
            return "category"
        return "number" if dtype.kind in "biuf" else "date" if dtype.kind in "mM" else "other"

    def _floats(self) -> NDArray[np.float64]:
        if self.stored_as == "number":
            return self.data.to_numpy(dtype=np.float64, na_value=np.nan)
        return cells.array_as_seconds(self.data.to_numpy(dtype=f"{self.data.dtype.kind}8[us]"))

    def _factorize(self) -> tuple[list[Any], NDArray[np.intp]]:
        codes, values = self.data.factorize()
        return values.tolist(), codes


class _PolarsColumn(Column):
    @property
    def stored_as(self) -> Literal["number", "date", "category", "other"]:
        import polars as pl

        dtype = self.data.dtype
        if dtype.is_numeric() or dtype == pl.Boolean:
            return "number"
        return "date" if dtype.is_temporal() else "category" if dtype in (pl.Categorical, pl.Enum) else "other"

    def numbers(self) -> NDArray[np.float64]:
        import polars as pl

        if self.data.dtype != pl.String or _is_forked():
            return super().numbers()
        # Plain numbers are parsed in bulk, and only the other cells one by one.
        parsed = self.data.cast(pl.Float64, strict=False)
        if parsed.null_count() == self.data.null_count():
            return parsed.to_numpy()
        rest = _PolarsColumn(self.name, pl.select(pl.when(parsed.is_null()).then(self.data)).to_series())
        return np.where(parsed.is_null().to_numpy(), Column.numbers(rest), parsed.to_numpy())

    def _floats(self) -> NDArray[np.float64]:
        import polars as pl

        if self.stored_as == "number":
            return (self.data if self.data.dtype == pl.Float64 else self.data.cast(pl.Float64)).to_numpy()
        return cells.array_as_seconds(
            (self.data.cast(pl.Duration) if self.data.dtype == pl.Time else self.data).to_numpy()
        )

    def _factorize(self) -> tuple[list[Any], NDArray[np.intp]]:
        import polars as pl

        data = self.data.cast(pl.String) if self.stored_as == "category" else self.data
        if data.dtype.is_nested():
            raise CellTypeError(self.name, "dict" if data.dtype == pl.Struct else "list")
        if data.dtype in (pl.Object, pl.Null, pl.Binary) or len(data) <= _FEW_ROWS or _is_forked():
            return _NumpyColumn(self.name, _objects(data.to_list()))._factorize()
        values = data.drop_nulls().unique().sort()
        if data.dtype == pl.String:
            codes = data.cast(pl.Enum(values)).to_physical()
        else:
            codes = data.rank("dense").cast(pl.Int64) - 1
        return values.to_list(), codes.cast(pl.Int64).fill_null(-1).to_numpy()


_FEW_ROWS = 500  # below this a Python loop is quicker than polars' fixed costs
_FIRST_PROCESS = os.getpid()


def _is_forked() -> bool:
    """polars' threads do not survive a fork, so in a child its sorts and queries may wait for ever."""
    return os.getpid() != _FIRST_PROCESS


class Table:
    """The columns of a frame, a matrix, a list of rows, a list of dicts or a dict of lists."""

    def __init__(self, columns: Sequence[Column], n_rows: int, named: bool = True) -> None:
        self.columns = list(columns)
        self.n_rows = n_rows
        self.named = named  # if not, the names are x0, x1, ...

    @classmethod
    def of(cls, table: Any) -> "Table":
        if isinstance(table, Table):
            return table
        pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
        if pandas and isinstance(table, pandas.DataFrame):
            return cls(_columns_of_pandas(table), len(table))
        if polars and isinstance(table, polars.DataFrame):
            # The series go nameless, because polars takes a name such as `^a.*$` for a pattern.
            return cls([_PolarsColumn(series.name, series.alias("")) for series in table.get_columns()], table.height)
        if hasattr(table, "toarray"):  # before dicts, since one sparse format is a dict
            raise InputError("expected a table, not a sparse matrix; use toarray(), or an estimator such as Ridge")
        if isinstance(table, Mapping):
            return cls._of_dict(table)
        if isinstance(table, list | tuple) and table and all(isinstance(row, Mapping) for row in table):
            names = dict.fromkeys(name for row in table for name in row)
            return cls._of_dict({name: [row.get(name) for row in table] for name in names})
        if not isinstance(table, np.ndarray | list | tuple):
            import narwhals

            frame = narwhals.from_native(table, pass_through=True)
            if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
                return cls.of((frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame).to_polars())
        matrix = np.asarray(table) if hasattr(table, "__array__") else np.array(table, dtype=object)
        if matrix.ndim != 2:
            given = f"a {matrix.ndim}D {type(table).__name__}" if matrix.ndim else quote(table)
            advice = "so that each row is a list of its cells"
            if pandas and isinstance(table, pandas.Series):
                advice = "with frame.iloc[[i]] for one row, or frame[[name]] for one column"
            raise InputError(
                f"expected a table, as a frame or as rows of equal length, not {given}. Reshape your data {advice}"
            )
        return cls([_NumpyColumn(f"x{j}", matrix[:, j]) for j in range(matrix.shape[1])], len(matrix), named=False)

    @classmethod
    def _of_dict(cls, table: Mapping[Any, Any]) -> "Table":
        """A list for each column, a dict by row for each column (as pandas' `to_dict` gives), or one row."""
        if all(isinstance(data, Mapping) for data in table.values()):
            rows = dict.fromkeys(row for data in table.values() for row in data)
            table = {name: [data.get(row) for row in rows] for name, data in table.items()}
        columns = [_NumpyColumn(str(name), _as_vector(data)) for name, data in table.items()]
        if len(lengths := {len(column) for column in columns}) > 1:
            raise InputError(f"the columns differ in length, from {min(lengths)} to {max(lengths)} rows")
        return cls(columns, max(lengths, default=0))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def named_as(self, names: Sequence[str]) -> "Table":
        """A bare matrix, with these names for its columns."""
        if len(self.columns) != len(names):
            wanted = f"{len(names)}: {list_some(names, 8)}"
            raise InputError(f"the data has {len(self.columns)} columns, but the model takes {wanted}")
        columns = [copy.copy(column) for column in self.columns]
        for column, name in zip(columns, names, strict=True):
            column.name = name
        return Table(columns, self.n_rows)

    def has(self, name: str) -> bool:
        return name.strip() in map(str.strip, self.names)

    def select(self, names: Sequence[str], role: str = "column") -> list[Column]:
        """These columns in this order, or an error that names what is absent and the nearest name."""
        counts = Counter(self.names)
        if any(name not in counts for name in names):  # spaces around a name, as after each comma, do not count
            by_stripped = {name.strip(): name for name in counts}
            names = [name if name in counts else by_stripped.get(name.strip(), name) for name in names]
        if absent := [name for name in names if name not in counts]:
            others = [name for name in counts if name not in names]
            several = len(absent) > 1
            problem = f"{role}{'s' * several} {list_some(absent)} {'are' if several else 'is'} not in the data"
            if all(part.strip() in counts for part in re.split("[,，、]", absent[0])):
                raise InputError(f"{problem}; name one column at a time, and repeat the option for more")
            if guess := nearest(absent[0], others):
                raise InputError(f"{problem}; did you mean {guess!r}?")
            raise InputError(f"{problem}, which has {list_some(list(counts), 8) or 'no columns'}")
        if repeated := [name for name in names if counts[name] > 1]:
            raise InputError(f"more than one column is named {repeated[0]!r}; give each its own name")
        by_name = {column.name: column for column in self.columns}
        return [by_name[name] for name in names]


def _columns_of_pandas(frame: Any) -> list[Column]:
    pandas = sys.modules["pandas"]

    def is_plain(dtype: Any) -> bool:
        return isinstance(dtype, pandas.StringDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "biufO")

    def column(name: str, series: Any) -> Column:
        if isinstance(series.dtype, np.dtype):
            return _NumpyColumn(name, series.to_numpy())
        return _PandasColumn(name, series.dt.start_time if isinstance(series.dtype, pandas.PeriodDtype) else series)

    # For one row, making a Series of each column would take longer than predicting.
    if len(frame) == 1 and all(map(is_plain, dtypes := frame.dtypes.tolist())):
        return [
            _NumpyColumn(str(name), cell.astype(dtype if isinstance(dtype, np.dtype) else object))
            for name, cell, dtype in zip(frame.columns.tolist(), frame.to_numpy(object).T, dtypes, strict=True)
        ]
    return [column(str(name), series) for name, series in frame.items()]


def _as_vector(data: Any) -> NDArray[Any]:
    if type(data) is np.ndarray and data.ndim == 1:
        return data
    return _objects(data if np.iterable(data) and not isinstance(data, str | bytes | Mapping) else [data])


def _objects(values: Iterable[Any]) -> NDArray[np.object_]:
    return np.fromiter(values, dtype=object)


def nearest(name: str, names: Iterable[str]) -> str | None:
    """The name that was probably meant."""
    by_key = {other.strip().casefold(): other for other in names}
    close = difflib.get_close_matches(name.strip().casefold(), by_key, n=1, cutoff=0.6)
    return by_key[close[0]] if close else None


def quote(value: Any) -> str:
    """A cell for a message: quoted, on one line, and cut if long."""
    text = cells.as_text(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def list_some(values: Sequence[Any], limit: int = 5) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(map(quote, values[:limit])) + more
