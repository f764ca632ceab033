"""python -m benchmarks.serving CSV TARGET: one worker beside FastAPI and LightGBM. It needs wrk, and Linux."""

import argparse
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fivefold as ff

LEAST_RATE, LEAST_RATIO, MOST_SECONDS_TO_SWAP, MOST_GROWTH = 2000, 5, 2, 1.05

_SCRIPT = """
local requests, n = {}, 0
function init()
  for body in io.lines("bodies") do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request() n = n % #requests + 1; return requests[n] end
"""


class Server(NamedTuple):
    url: str
    pid: int

    def ask(self, body: bytes) -> bytes:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url, body) as response:
            return response.read()

    def megabytes(self) -> float:
        return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1000


@contextmanager
def running(words: str, **environment: str) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    line = [sys.executable, "-m", *words.split(), "--port", str(port)]
    with subprocess.Popen(line, env=os.environ | environment, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}/models/model/predict", process.pid)
        finally:
            process.terminate()


def start_load(server: Server, folder: Path, seconds: int, connections: int = 32) -> subprocess.Popen:
    line = f"wrk -t1 -c{connections} -d{seconds}s --latency -s load.lua {server.url}"
    return subprocess.Popen(line.split(), cwd=folder, stdout=subprocess.PIPE, text=True)


def rate_of(load: subprocess.Popen, what: str) -> float:
    """0 if any request failed."""
    said = load.communicate()[0]
    rate, faults = float(re.search(r"Requests/sec:\s*(\S+)", said)[1]), re.findall("Non-2xx.*|Socket errors.*", said)
    median, tail = (re.search(rf" {share}%\s+(\S+)", said)[1] for share in (50, 99))
    print(f"{what}: {rate:,.0f} requests a second; median {median}, 99% {tail}; {faults or 'none failed'}", flush=True)
    return 0 if faults else rate


def promotions_hold(server: Server, store: ff.Store, folder: Path, body: bytes) -> bool:
    load, delays = start_load(server, folder, 20), []
    for turn in range(20):
        live, started = store.promote(f"model:{2 - turn % 2}"), time.monotonic()
        while json.loads(server.ask(body))["version"] != live.version:
            time.sleep(0.01)
        delays.append(time.monotonic() - started)
    was_loaded = load.poll() is None
    print(f"20 promotions took effect within {max(delays):.2f} s each")
    return bool(rate_of(load, "meanwhile")) and was_loaded and max(delays) < MOST_SECONDS_TO_SWAP


def time_beside_a_batch(server: Server, body: bytes, large: bytes) -> None:
    batch, waits, began = threading.Thread(target=server.ask, args=(large,)), [], time.monotonic()
    batch.start()
    while batch.is_alive():
        started = time.monotonic()
        server.ask(body)
        waits.append(1000 * (time.monotonic() - started))
        time.sleep(0.01)
    print(f"100,000 rows ({len(large) / 1e6:.0f} MB) took {time.monotonic() - began:.1f} s;", end=" ")
    print(f"meanwhile one row took a median of {np.median(waits):.0f} ms, and at most {max(waits):.0f}", flush=True)


def memory_is_flat(server: Server, folder: Path, minutes: int) -> bool:
    load, sizes = start_load(server, folder, 60 * minutes), []
    for _ in range(minutes):
        time.sleep(59.9)
        sizes.append(server.megabytes())
    log = sum(path.stat().st_size for path in folder.glob("store/predictions*")) / 1e6
    print(f"MB after each minute: {', '.join(f'{size:.0f}' for size in sizes)}; the log has {log:.0f} MB")
    return bool(rate_of(load, f"{minutes} minutes")) and max(sizes) <= MOST_GROWTH * sizes[0]


def holds(data: Path, target: str, minutes: int, folder: Path) -> bool:
    store, table = ff.Store(folder / "store"), ff.read_table(data)
    for seed in (0, 1):
        model = ff.train(data, target, models="boosting", trials=1, seed=seed)
        store.add(model, "model")
    store.promote("model:1")
    table = table.select(*model._columns.names, target)
    table.write_parquet(folder / "table.parquet")
    rows = table.drop(target).sample(100_000, with_replacement=True, seed=0).to_dicts()
    bodies = [json.dumps({"rows": [row]}).encode() for row in rows[:5000]]
    (folder / "bodies").write_bytes(b"\n".join(bodies))
    (folder / "load.lua").write_text(_SCRIPT)
    peer = "uvicorn benchmarks.serving.peer:make_app --factory --no-access-log"
    with (
        running(f"fivefold serve --store {store.path}") as ours,
        running(peer, TABLE=str(folder / "table.parquet"), TARGET=target) as theirs,
    ):
        rates = [
            [rate_of(start_load(server, folder, 8), name) for name, server in (("fivefold", ours), ("FastAPI", theirs))]
            for _ in range(3)
        ]
        own, other = np.median(rates, axis=0)
        print(f"medians: {own:,.0f} against {other:,.0f}, {own / other:.1f} times as many")
        for name, server in (("fivefold", ours), ("FastAPI", theirs)):
            rate_of(start_load(server, folder, 4, connections=1), f"{name} on one connection")
        results = [own >= LEAST_RATE, own >= LEAST_RATIO * other, promotions_hold(ours, store, folder, bodies[0])]
        results.append(not minutes or memory_is_flat(ours, folder, minutes))
        time_beside_a_batch(ours, bodies[0], json.dumps({"rows": rows}).encode())
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.serving", description=__doc__)
    parser.add_argument("table", type=Path, help="of numbers and categories, with classes for a target")
    parser.add_argument("target")
    parser.add_argument("--minutes", type=int, default=10, help="of watching the memory")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return int(not holds(given.table, given.target, given.minutes, Path(scratch)))


if __name__ == "__main__":
    sys.exit(main())
