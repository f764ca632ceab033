"""`python -m benchmarks.cluster [race|memory] [rows]`: boosting from Parquet, on two workers of one thread and 2 GB."""

import logging
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

_COLUMNS, _ROWS_OF_A_PART = [f"x{at}" for at in range(30)], 250_000
_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}


def _part(seed: int) -> Any:
    import pandas as pd

    random = np.random.default_rng(seed)
    X = random.standard_normal((_ROWS_OF_A_PART, len(_COLUMNS)), np.float32)
    odds = X[:, :10] @ np.linspace(1, 0.1, 10) + X[:, 10] * X[:, 11] + np.sin(2 * X[:, 12:16]).sum(axis=1)
    return pd.DataFrame(X, columns=_COLUMNS).assign(y=(odds + random.logistic(size=len(X)) > 0).astype(np.int8))


def _write(seed: int, folder: str) -> None:
    _part(seed).to_parquet(Path(folder, f"part-{seed}.parquet"), compression=None, use_dictionary=False)


def _peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


class _Traffic(logging.Handler):
    def emit(self, record: Any) -> None:
        if hasattr(record, "exchanges"):
            print(f"  a tree: {record.exchanges:.1f} exchanges, and {record.bytes / 1e6:.2f} MB from each worker")


def _timed(name: str, fit: Callable[[], Callable[[Any], Any]]) -> None:
    import fivefold as ff

    started = time.perf_counter()
    chances, seconds, test = fit(), time.perf_counter() - started, _part(10**6)
    print(
        f"{name:<24}{seconds:6.1f} s   log loss {ff.metrics.log_loss(test['y'], chances(test[_COLUMNS])):.5f}",
        flush=True,
    )


def main(kind: str = "race", rows: str | None = None) -> None:
    import dask.dataframe as dd
    import distributed

    import fivefold as ff

    n_parts = int(rows or (5_000_000 if kind == "race" else 20_000_000)) // _ROWS_OF_A_PART
    logging.getLogger("fivefold.distributed.boosting").addHandler(_Traffic())
    logging.getLogger("fivefold.distributed.boosting").setLevel(logging.DEBUG)
    model, workers = ff.GradientBoostingClassifier(early_stopping=False), {"n_workers": 2, "threads_per_worker": 1}
    with (
        tempfile.TemporaryDirectory() as folder,
        distributed.Client(**workers, memory_limit="2GB", **_LOOPBACK) as client,
    ):
        client.gather(client.map(_write, range(n_parts), folder=folder))
        table, before = dd.read_parquet(folder), client.run(os.getpid)
        ff.GradientBoostingClassifier(n_estimators=2).fit(table.partitions[:2][_COLUMNS], table.partitions[:2]["y"])
        print(f"{n_parts * _ROWS_OF_A_PART:,} rows; 100 trees of 31 leaves")
        _timed("fivefold, from the parts", lambda: model.fit(table[_COLUMNS], table["y"]).predict_proba)
        peaks = sorted(client.run(_peak_megabytes).values())
        print(
            f"peaks: client {_peak_megabytes()} MB, workers {peaks}; none restarted: {before == client.run(os.getpid)}"
        )
        if kind == "race":
            from xgboost import dask as xgboost

            del os.environ["OMP_NUM_THREADS"]  # which Dask has set, and which would hold the fit here to one thread
            whole = table.compute(scheduler="threads")
            X, y = np.ascontiguousarray(whole[_COLUMNS]), whole["y"].to_numpy()
            ff.GradientBoostingClassifier(n_estimators=2).fit(X[:100_000], y[:100_000])
            _timed(
                "fivefold, in memory",
                lambda: (lambda fit: lambda rows: fit.predict_proba(rows.to_numpy()))(model.fit(X, y)),
            )
            settings = {
                "objective": "binary:logistic",
                "max_leaves": 31,
                "max_depth": 0,
                "grow_policy": "lossguide",
                "eta": 0.1,
            }

            def rival() -> Any:
                held = table.persist()  # or its X and y would be cut differently
                matrix = xgboost.DaskQuantileDMatrix(client, held[_COLUMNS], held["y"])
                return xgboost.train(client, settings, matrix, 100)["booster"].inplace_predict

            _timed("XGBoost, from the parts", rival)


if __name__ == "__main__":
    main(*sys.argv[1:])
