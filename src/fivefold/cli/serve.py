"""`fivefold serve`."""

import math

from fivefold.cli.parameters import StoreFolder
from fivefold.core.errors import InputError


def serve(
    *models: str,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    log_size: float = 256,
    no_log: bool = False,
    store: StoreFolder = None,
) -> None:
    """Answer requests for predictions over HTTP, with a dashboard at /.

    Parameters
    ----------
    models
        Model files, or names or versions in the store. By default, every name in the store.
    host
        The address to listen on. Any but this machine's own needs a secret in FIVEFOLD_TOKEN.
    port
        0 takes any free one.
    workers
        How many processes answer.
    log_size
        Megabytes of predictions to keep for the monitor; the oldest make room.
    no_log
        Keep none.
    """
    from fivefold.deploy.server.running import run_server
    from fivefold.deploy.server.settings import Settings
    from fivefold.deploy.store.names import folder_of_store

    if not (log_size == 0 or 1 <= log_size < math.inf):
        raise InputError(f"--log-size must be 1 or more megabytes, or 0 for no log, not {log_size:g}")
    run_server(
        Settings(list(models), str(folder_of_store(store)), workers, 0 if no_log else log_size * 1e6), host, port
    )
