"""The stated limits on a table, well above real use. Input past one is refused before it can exhaust the machine."""

from fivefold.core.errors import InputError

MOST_COLUMNS = 100_000
LONGEST_CELL = 1_000_000  # characters
DEEPEST_JSON = 100
MOST_UNPACKED_BYTES = 2 * 2**30
MOST_UNPACKED_CELLS = MOST_UNPACKED_BYTES // 8


def require_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns or more, and the limit is {MOST_COLUMNS:,}; keep fewer")


def require_shape(rows: int, columns: int) -> None:
    """For formats in which a small file can stand for a huge table."""
    require_columns(columns)
    if rows * columns > MOST_UNPACKED_CELLS:
        raise InputError(
            f"it unpacks to {rows:,} rows by {columns:,} columns, and the limit is {MOST_UNPACKED_CELLS:,} cells; "
            "keep fewer rows or columns"
        )


def require_unpacked_size(size: int) -> None:
    if size > MOST_UNPACKED_BYTES:
        raise InputError(
            f"its unpacked size is past the limit of {MOST_UNPACKED_BYTES / 2**30:g} GiB; unpack it, or save it as CSV"
        )


def cell_too_long(where: str) -> InputError:
    return InputError(
        f"{where} has a cell past the limit of {LONGEST_CELL:,} characters; shorten it, or close its quotation marks"
    )
