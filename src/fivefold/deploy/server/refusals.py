"""Requests that get a status of their own. Any other `InputError` is a 422."""

from fivefold.core.errors import InputError
from fivefold.deploy.database import StorageError
from fivefold.deploy.server.settings import MOST_CELLS, MOST_ROWS


class Refusal(InputError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def status_of(error: Exception) -> int:
    if isinstance(error, Refusal):
        return error.status
    return 503 if isinstance(error, StorageError) else 422 if isinstance(error, InputError) else 400


def require_rows(n_rows: int, width: int = 1) -> None:
    if n_rows > (most := min(MOST_ROWS, max(MOST_CELLS // width, 1))):
        raise Refusal(413, f"there are {n_rows:,} rows, and the limit is {most:,}; send them in several requests")
