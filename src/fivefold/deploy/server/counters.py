"""Traffic and latency over all the workers, and the monitor's figures, for Prometheus and the dashboard.

Labels hold the names of served models and of their columns, and never a value from a request.
"""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from prometheus_client import Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from fivefold.deploy.monitor.findings import Findings
from fivefold.deploy.server.served import AnyServed, Served

_BOUNDS = [digit * 10.0**power for power in range(-4, 2) for digit in (1, 2.5, 5)]
_KEYS = ["model", "version"]
_MOST_COLUMNS = 200  # of a model's, those that drifted first

_REQUESTS = Counter("fivefold_requests", "Requests for predictions.", [*_KEYS, "status"], registry=None)
_ROWS = Counter("fivefold_predictions", "Rows predicted.", _KEYS, registry=None)
_SECONDS = Histogram("fivefold_request_seconds", "Time to answer.", _KEYS, buckets=_BOUNDS, registry=None)
LOST_ROWS = Counter("fivefold_log_lost_rows", "Rows that could not be written to the log.", registry=None)


class Traffic(NamedTuple):
    requests: int
    refused: int
    rows: int
    median: float  # the bound of its bucket, in seconds
    tail: float  # likewise, of the 99th percentile


def start_counting(served: AnyServed) -> None:
    """From 0, so that no request has to make the files of the counts."""
    _series(served.name, served.number, 200)


def count_requests(served: AnyServed, status: int, n_rows: int, seconds: list[float]) -> None:
    requests, rows, times = _series(served.name, served.number, status)
    requests.inc(len(seconds))
    rows.inc(n_rows)
    for each in seconds:
        times.observe(each)


@cache
def _series(name: str, number: int | None, status: int) -> tuple[Counter, Counter, Histogram]:
    keys = name, number or ""
    return _REQUESTS.labels(*keys, status), _ROWS.labels(*keys), _SECONDS.labels(*keys)


def traffic_by_version(name: str) -> dict[str, Traffic]:
    totals: defaultdict[str, Tally[Any]] = defaultdict(Tally)
    for family in MultiProcessCollector(None).collect():
        for sample in family.samples:
            if sample.labels.get("model") == name:
                own = totals[sample.labels["version"]]
                own[float(sample.labels["le"]) if "le" in sample.labels else sample.name] += int(sample.value)
                own["refused"] += int(sample.value) if sample.labels.get("status", "200") != "200" else 0

    def traffic(own: Tally[Any]) -> Traffic:
        bounds = [*sorted(key for key in own if isinstance(key, float)), float("inf")]
        quantiles = (next((it for it in bounds if own[it] >= share * own[bounds[-1]]), 0.0) for share in (0.5, 0.99))
        return Traffic(own["fivefold_requests_total"], own["refused"], own["fivefold_predictions_total"], *quantiles)

    return {version: traffic(own) for version, own in totals.items() if own["fivefold_requests_total"]}


class _Scrape(NamedTuple):
    monitored: Iterable[tuple[Served, Findings]]

    def collect(self) -> Iterator[Any]:
        yield from MultiProcessCollector(None).collect()
        gauges = {
            name: GaugeMetricFamily(f"fivefold_{name}", meaning, labels=[*_KEYS, *more])
            for name, meaning, *more in (
                ("monitored_rows", "The latest rows of the log, which drift is judged on."),
                ("drift", "1 if a column or the predictions have drifted."),
                ("predictions_drifted", "1 if the mean prediction has shifted."),
                ("column_drifted", "1 if the column has drifted.", "column"),
                ("column_distance", "How far the column is from training, from 0 to 1.", "column"),
                ("labelled_rows", "Logged predictions that have a label."),
                ("live_score", "The score on those.", "metric"),
                ("test_score", "The score in the test at training.", "metric"),
            )
        }
        for served, findings in self.monitored:
            for name, value, *labels in _figures(findings):
                if value is not None:
                    gauges[name].add_metric([served.name, str(served.number or ""), *labels], float(value))
        yield from gauges.values()


def _figures(findings: Findings) -> Iterator[tuple[Any, ...]]:
    yield "monitored_rows", findings.rows
    yield "drift", findings.drift
    yield "predictions_drifted", findings.outputs and findings.outputs.drifted
    for found in sorted(findings.columns, key=lambda found: not found.changes)[:_MOST_COLUMNS]:
        yield "column_drifted", bool(found.changes), found.column.name
        yield "column_distance", found.distance, found.column.name
    live = findings.performance
    yield "labelled_rows", live.rows if live else 0
    for name, scores in (("live_score", live.scores if live else {}), ("test_score", findings.model.test)):
        yield from ((name, score["value"], metric) for metric, score in scores.items())


def exposition(monitored: Iterable[tuple[Served, Findings]]) -> bytes:
    return generate_latest(_Scrape(monitored))
