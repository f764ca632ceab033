"""`fivefold monitor`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.flags import require_parts_for
from fivefold.cli.parameters import Cluster, Json, Lang, ModelFile, Reading, Report, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import DETECT, ReadOptions

if TYPE_CHECKING:
    from fivefold.deploy.locating import Located
    from fivefold.deploy.monitor.findings import Findings

_GATE_FAILED = 3
_MOST_LISTED = 50


def monitor(
    model: ModelFile,
    data: Annotated[str | None, Parameter(help="Rows to check, as for predict; by default the served ones.")] = None,
    /,
    *,
    ignore: list[str] | None = None,
    last: int | None = None,
    labels: str | None = None,
    fail_on_drift: bool = False,
    report: Report = None,
    lang: Lang = "en",
    cluster: Cluster = None,
    store: StoreFolder = None,
    reading: Reading = DETECT,
    json: Json = False,
) -> int:
    """Check whether new rows have drifted from the training data, and score those whose outcome is known.

    Parameters
    ----------
    ignore
        A column that is expected to move, such as a date. Repeat for more.
    last
        How many of the latest served rows to check; 10,000 by default.
    labels
        A table of served predictions' ids and their true outcomes, to add to the log first.
    fail_on_drift
        Exit with status 3 if anything has drifted.
    """
    from fivefold.deploy.locating import locate
    from fivefold.deploy.monitor.findings import Findings
    from fivefold.report.writing import check_report, write_page

    if data is not None and (last is not None or labels is not None):
        raise InputError("--last and --labels are for served traffic; leave them out, or leave the data out")
    check_report(report, lang, [model, data, labels])
    found = locate(model, store)
    mapped: Any = map
    if cluster is not None:
        from fivefold.data.parts import parts_of
        from fivefold.distributed.applying import map_on

        require_parts_for(cluster, parts_of(data))
        mapped = partial(map_on, cluster)
    if data is None:
        findings = _of_traffic(found, store, last, labels, ignore or [], reading)
    else:
        findings = Findings.of_rows(found.load(), data, ignore or [], reading, mapped=mapped)
    if report is not None:
        from fivefold.deploy.monitor.page import monitor_page
        from fivefold.report.page.language import Language, file_name

        name = str(found.version or found.name)
        write_page(report, monitor_page(findings, name, file_name(data, Language(lang)), lang))
    if json:
        output.print_json_of(found, findings.as_json())
    else:
        output.print_lines(*_lines(findings.as_json(), str(found)))
    if report is not None:
        output.say(f"Saved the report as {report}")
    return _GATE_FAILED if fail_on_drift and findings.drift else 0


def _of_traffic(
    found: "Located", store: str | None, last: int | None, labels: str | None, ignore: list[str], reading: ReadOptions
) -> "Findings":
    from fivefold.data.reading import table_to_apply
    from fivefold.deploy.monitor.findings import NO_SUMMARY
    from fivefold.deploy.monitor.log import DEFAULT_WINDOW, PredictionLog
    from fivefold.deploy.monitor.traffic import findings_in_log, label_spellings, read_labels
    from fivefold.deploy.store.store import Store

    model, log = found.load(), PredictionLog(Store(store).path)
    asked = log, model, found.name, found.digest, DEFAULT_WINDOW if last is None else last, ignore
    if not (findings := findings_in_log(*asked)).rows:
        raise InputError(f"the log holds no predictions of {found}; serve it first, or give a file of rows to check")
    if model._summary is None:
        warn_user(NO_SUMMARY)
    if labels is None:
        return findings
    ids, values = read_labels(model, table_to_apply(labels, label_spellings(model), reading), warn_user)
    if len(unknown := log.label(found.name, ids, values)) == len(ids):
        raise InputError(f"no id in {labels!r}, such as {ids[0]!r:.60}, is in the log; use those that the server gave")
    if unknown:
        warn_user(f"{len(unknown):,} of {len(ids):,} ids are not in the log, such as {ids[unknown[0]]!r:.60}")
    return findings_in_log(*asked)


def _lines(result: dict[str, Any], name: str) -> list[str]:
    columns, moved, live = result["columns"], result["predictions"], result["performance"]
    drifted = [column for column in columns if column["drifted"]]
    lines = [f"Checked {result['rows']:,} row{'s' * (result['rows'] != 1)} against the training data of {name}"]
    if columns:
        lines.append(f"Drift in {len(drifted):,} of {len(columns):,} columns" if drifted else "No column has drifted")
    lines += [f"  {column['name']!r}: {column['reason']}" for column in drifted[:_MOST_LISTED]]
    lines += [f"  and {len(drifted) - _MOST_LISTED:,} more; --json has them all"] if len(drifted) > _MOST_LISTED else []
    if moved:
        lines.append(
            f"The predictions have shifted: {moved['reason']}" if moved["drifted"] else "The predictions are as usual"
        )
    if live:
        ends = "" if live["low"] is None else f" ({output.figure(live['low'])} to {output.figure(live['high'])})"
        tested = (
            ""
            if live["test"] is None
            else f", {'worse than' if live['worse'] else 'against'} {output.figure(live['test'])} in the test"
        )
        labelled = f"{live['rows']:,} labelled row{'s' * (live['rows'] != 1)}"
        lines.append(f"On {labelled}, {live['metric']} is {output.figure(live['value'])}{ends}{tested}")
    return lines
