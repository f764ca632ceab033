"""Checking what `serve` was asked, and running uvicorn until a signal stops it."""

import ipaddress
import logging
import os
import signal
import socket
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec

from fivefold.core.errors import InputError
from fivefold.deploy.server.settings import DRAIN_SECONDS, Settings, token

_log = logging.getLogger(__name__)

_MOST_WORKERS = 64
# The counts are in mapped files. On a full disk, writing to a new page of one would end the process.
_SHARED_MEMORY = "/dev/shm"


def run_server(settings: Settings, host: str, port: int) -> None:
    if absent := [name for name in ("starlette", "uvicorn", "prometheus_client") if find_spec(name) is None]:
        raise InputError(f'serve needs the serve extra ({absent[0]}); in a clone of fivefold: pip install ".[serve]"')
    if not 1 <= settings.workers <= _MOST_WORKERS:
        raise InputError(f"--workers must be from 1 to {_MOST_WORKERS}, not {settings.workers}")
    address, port = _free_address(host, port)

    import uvicorn

    from fivefold.deploy.server.roster import Roster

    names = ", ".join(str(served.located) for served in Roster(settings).served.values())  # refuses what cannot load
    settings.export()
    stopped = threading.Event()
    threading.Thread(target=_announce, args=(address, port, names, stopped), daemon=True).start()
    # uvicorn drains and then raises the signal again, which would skip the clean-up and look like a failure.
    signal.signal(signal.SIGTERM, lambda *_: _leave())
    in_memory = _SHARED_MEMORY if os.access(_SHARED_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="fivefold-metrics-", dir=in_memory) as folder, suppress(_Terminated):
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # so that any worker can give the counts of all
        uvicorn.run(
            "fivefold.deploy.server.app:make_app",
            factory=True,
            host=address,
            port=port,
            workers=settings.workers,
            lifespan="on",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
            timeout_worker_healthcheck=60,
        )
    stopped.set()


class _Terminated(SystemExit):
    pass


def _leave() -> None:
    raise _Terminated


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Port 0 stands for any free one."""
    if not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535, not {port}")
    try:
        family, *_, (address, *_) = min(socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise InputError(f"--host {host!r} is no address of this machine; try 127.0.0.1") from None
    if not ipaddress.ip_address(address).is_loopback and not token():
        raise InputError(f"other machines can reach --host {host}, so set FIVEFOLD_TOKEN to a secret for them to send")
    try:
        with socket.create_server((str(address), port), family=family) as probe:
            return str(address), probe.getsockname()[1]
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {host}, port {port}: {reason}; choose another --host or --port") from None


def _announce(address: str, port: int, names: str, stopped: threading.Event) -> None:
    """The port opens only once a worker is warm."""
    own = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    while not stopped.wait(0.02):
        with suppress(OSError), socket.create_connection((own, port), timeout=1):
            _log.info(f"Serving {names} at http://{f'[{address}]' if ':' in address else address}:{port}/")
            return
