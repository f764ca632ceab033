"""X at the door. Some messages hold the phrases that scikit-learn's estimator checks look for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fivefold.base import cells
from fivefold.base.columns import Column, Table
from fivefold.core.errors import InputError
from fivefold.core.threads import blocks

FLOAT_TYPES = (np.dtype(np.float64), np.dtype(np.float32))
_MAX_DENSIFIED_BYTES = 2 * 2**30
_CELLS_A_TILE, _WIDTH_OF_A_TILE = 2**16, 256


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns")


def framed(X: Any) -> Any:
    """Dicts and lazy frames as a `Table`, so that their columns go by name as a frame's do; anything else as it is."""
    first = X[0] if isinstance(X, list | tuple) and X else X
    is_lazy = hasattr(type(X), "collect")
    return Table.of(X) if is_lazy or (isinstance(first, Mapping) and not sparse.issparse(first)) else X


def column_names(X: Any) -> list[str] | None:
    """A frame's column names, if any of them is text. Numbers alone are only positions."""
    if isinstance(X, Table):
        return X.names if X.named else None
    names = list(getattr(X, "column_names" if hasattr(type(X), "column_names") else "columns", ()))
    return [str(name) for name in names] if any(isinstance(name, str) for name in names) else None


def as_table(X: Any) -> Table:
    table = Table.of(X)
    _require_cells((table.n_rows, len(table.columns)))
    return Table(table.columns, table.n_rows, named=column_names(X) is not None)


def table_with_categories(X: Any) -> Table | None:
    """`X` as a table if it holds anything but numbers, and so needs a schema."""
    if sparse.issparse(X) or _is_plain_frame(X) or (not is_frame(X) and _as_array(X).dtype.kind not in "OUS"):
        return None
    table = as_table(X)
    return None if all(column.stored_as == "number" for column in table.columns) else table


def as_matrix(X: Any, names: Sequence[str] | None = None) -> Any:
    """`X` as a C-ordered or CSR matrix of float32 or float64, uncopied if it is one. `names` picks from a frame."""
    if sparse.issparse(X):
        return _as_csr(X)
    if is_frame(X) and not (_is_plain_frame(X) and (names is None or column_names(X) == list(names))):
        table = as_table(X)
        columns = table.select(names) if names is not None and table.named else table.columns
        X = np.array([column.numbers() for column in columns]).T
    array = _as_array(X)
    _require_real_matrix(array)
    if array.dtype in FLOAT_TYPES and array.size > _CELLS_A_TILE and array.flags.fnc:
        return _copy_by_tiles(array)
    try:
        return np.ascontiguousarray(array, array.dtype if array.dtype in FLOAT_TYPES else np.float64)
    except (TypeError, ValueError):  # cell by cell, which reads every kind of missing value and names a bad cell
        return np.column_stack([column.numbers() for column in Table.of(array).columns])


def _copy_by_tiles(array: NDArray[np.floating]) -> NDArray[np.floating]:
    """A C-ordered copy of a Fortran-ordered matrix. Row by row, a wide one would miss the cache at every cell."""
    result = np.empty(array.shape, array.dtype)
    for rows in blocks(len(array), _CELLS_A_TILE // min(array.shape[1], _WIDTH_OF_A_TILE)):
        for columns in blocks(array.shape[1], _WIDTH_OF_A_TILE):
            result[rows, columns] = array[rows, columns]
    return result


def _is_plain_frame(X: Any) -> bool:
    """Whether NumPy can take this frame whole, which is quicker than column by column."""
    dtypes = getattr(X, "dtypes", [None])
    return is_frame(X) and all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _as_array(X: Any) -> NDArray[Any]:
    try:
        return np.asarray(X)
    except ValueError:
        raise InputError("the rows of X differ in length") from None


def _require_real_matrix(X: Any) -> None:
    if X.dtype.kind == "c":
        raise InputError("Complex data not supported in X")
    if X.ndim != 2:
        raise InputError(
            f"X must be a 2D array, not {X.ndim}D. Reshape your data with X.reshape(-1, 1) if it is one column, "
            "or X.reshape(1, -1) if it is one row"
        )
    _require_cells(X.shape)


def _require_cells(shape: tuple[int, ...]) -> None:
    for length, what in zip(shape, ("sample", "feature"), strict=True):
        if length == 0:
            raise InputError(f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required.")


def _as_csr(X: Any) -> Any:
    _require_real_matrix(X)
    X = sparse.csr_array(X, dtype=X.dtype if X.dtype in FLOAT_TYPES else np.float64)
    try:
        X.check_format(full_check=True)  # kernels trust the indices
    except ValueError as error:
        raise InputError(f"X is a malformed sparse matrix: {error}") from None
    if not (X.has_canonical_format and all(part.flags.c_contiguous for part in (X.data, X.indices, X.indptr))):
        X = X.copy()
        X.sum_duplicates()
    return X


def densify(X: Any, learner: str) -> NDArray[np.floating]:
    require_room_to_densify(X, X.shape[1], learner)
    return X.toarray()


def require_room_to_densify(X: Any, n_columns: int, learner: str) -> None:
    size = X.shape[0] * n_columns * X.dtype.itemsize
    if size > _MAX_DENSIFIED_BYTES:
        raise InputError(
            f"{learner} makes sparse input dense, and {X.shape[0]:,} by {n_columns:,} would take "
            f"{size / 2**30:.1f} GB (the limit is {_MAX_DENSIFIED_BYTES >> 30}); use a linear model or fewer columns, "
            "or pass X.toarray()"
        )


def require_finite(X: Any, learner: str, names: Sequence[str] | None = None) -> None:
    values = X if isinstance(X, np.ndarray) else X.data
    # The extremes show NaN and infinity without a temporary the size of X.
    telling = values if values.size < 2**20 else np.array([values.min(), values.max()])
    if np.count_nonzero(np.isfinite(telling)) == telling.size:  # on one row, `all` takes three times as long
        return
    first = int(np.argmin(np.isfinite(values)))
    column = first % X.shape[1] if values is X else int(X.indices[first])
    raise InputError(
        f"column {column if names is None else names[column]!r} of X contains NaN or infinity, which {learner} "
        "cannot take; fill those cells, or use a tree learner"
    )


def boolean_columns(X: Any) -> list[int]:
    """Those that hold only true, false and gaps. With a gap, pandas keeps them as objects."""
    X = framed(X)
    if sparse.issparse(X) or _is_plain_frame(X) or (not is_frame(X) and _as_array(X).dtype.kind not in "bOU"):
        return []

    def is_boolean(column: Column) -> bool:
        type_name = str(column.data.dtype).lower()
        if type_name != "object":
            return type_name.startswith("bool")
        only_truths = all(isinstance(cell, bool | np.bool_) or cells.is_missing(cell) for cell in column.data)
        return only_truths and column.kind != "empty"

    return [index for index, column in enumerate(Table.of(X).columns) if is_boolean(column)]


def categorical_mask(chosen: Any, n_columns: int, names: Sequence[str] | None) -> NDArray[np.bool_]:
    """The columns that `categorical_features` lists: by flag, index or name."""
    mask = np.zeros(n_columns, bool)
    if chosen is None or isinstance(chosen, str) or not len(chosen):
        return mask
    chosen = np.asarray(chosen)
    if chosen.dtype == bool:
        if len(chosen) != n_columns:
            raise InputError(f"categorical_features has {len(chosen)} flags, but X has {n_columns} columns")
        return chosen.copy()
    positions: dict[Any, int] = {name: index for index, name in enumerate(() if names is None else names)}
    for column in chosen.tolist():
        index = positions.get(column, column)
        if not (isinstance(index, int) and 0 <= index < n_columns):
            raise InputError(f"categorical_features lists {column!r}, which is not one of X's {n_columns} columns")
        mask[index] = True
    return mask
