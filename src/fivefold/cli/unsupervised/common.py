"""What these commands share: choosing columns, and where their rows, model and report go."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from fivefold.cli import output
from fivefold.cli.flags import require
from fivefold.cli.parameters import Ignore, Json, Lang, Report, StoreFolder
from fivefold.core.errors import InputError, warn_user
from fivefold.data.options import ReadOptions

if TYPE_CHECKING:
    import polars as pl

    from fivefold.model.special.base import SpecialModel
    from fivefold.report.page.unsupervised.common import Run
    from fivefold.unsupervised.study import Study

_log = logging.getLogger(__name__)

TableData = Annotated[
    str,
    Parameter(
        help="A table (CSV, Excel, Parquet, JSON, ARFF or SVMlight); - for standard input; or an example: iris, "
        "breast-cancer, digits or diabetes."
    ),
]
NoScale = Annotated[
    bool,
    Parameter(help="Leave numbers in their own units; by default each column is standardised.", show_default=False),
]


@dataclass(frozen=True, kw_only=True)
class Columns:
    """
    Parameters
    ----------
    column
        A column to use; by default all but ids. Repeat for more.
    target
        A column of known labels: it is left out, and the result is compared with it.
    """

    column: list[str] | None = None
    ignore: Ignore = None
    target: str | None = None

    def study(self, data: str, reading: ReadOptions, also_ignored: str | None = None) -> "Study":
        from fivefold.unsupervised.study import Study

        ignored = [*(self.ignore or []), *([] if also_ignored is None else [also_ignored])]
        return Study.of(data, reading, self.column or [], ignored, self.target)


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """
    Parameters
    ----------
    out
        A .csv, .tsv, .parquet, .json or .jsonl file for the result of every row, or for the rules.
    save
        A file for the model, such as model.ffm, which predict and serve apply to new rows.
    name
        Save the model in the store, as the next version of this name.
    """

    out: str | None = None
    save: str | None = None
    name: str | None = None
    store: StoreFolder = None
    report: Report = None
    lang: Lang = "en"
    json: Json = False


ALL_COLUMNS, TERMINAL_ONLY = Columns(), Outputs()
Chosen = Annotated[Columns, Parameter(name="*", group="Columns")]
Results = Annotated[Outputs, Parameter(name="*", group="Results")]


class Job:
    """One run of a command. Making it checks every output, before the work starts."""

    def __init__(
        self, command: Callable[..., None], arguments: Mapping[str, Any], more_files: Mapping[str, str | None] = {}
    ) -> None:
        from fivefold.cli.destination import Destination
        from fivefold.data.files import require_writable, same_file
        from fivefold.data.writing import format_for
        from fivefold.report.writing import check_report

        self._name, self._outputs, data = command.__name__, arguments["results"], arguments["data"]
        self._options, outputs = _given(command, arguments), self._outputs
        require("seed", arguments.get("seed", 0), 0, 2**32 - 1)
        if (outputs.out or "").lower().endswith(".ffm"):
            raise InputError(f"--out writes rows; to keep the model, use --save {outputs.out}")
        files = {
            flag: path
            for flag, path in {"--out": outputs.out, **more_files, "--save": outputs.save}.items()
            if path is not None
        }
        for place, (flag, path) in enumerate(files.items()):
            if any(same_file(path, other) for other in list(files.values())[:place]):
                raise InputError(f"cannot write {path!r} twice; choose another file with {flag}")
            if flag != "--save":
                require_writable(path, [data], flag)
                format_for(path)
        self._destination: Destination | None = None
        if (outputs.save, outputs.name, outputs.store) != (None, None, None):
            self._destination = Destination.of(data, [data], outputs.save, outputs.name, outputs.store, "--save")
        check_report(outputs.report, outputs.lang, [data, *files.values()])

    def finish(
        self,
        model: "SpecialModel",
        rows: Callable[[], "pl.DataFrame"],
        page: Callable[["Run"], str],
        result: dict[str, Any],
        lines: list[str],
    ) -> None:
        """`result` is for --json, and `lines` for a reader."""
        from fivefold.cli.destination import Saved
        from fivefold.data.writing import write_table
        from fivefold.report.page.language import Language
        from fivefold.report.page.unsupervised.common import Run
        from fivefold.report.writing import write_page

        outputs, saved = self._outputs, Saved()
        model.warnings = list(output.warnings_said)
        if outputs.out is not None:
            write_table(table := rows(), outputs.out)
            _log.info(f"Wrote {table.height:,} rows to {outputs.out}")
        if self._destination is not None:
            saved = self._destination.save(model)
            _log.info(f"Saved the model as {saved}")
        if outputs.report is not None:
            write_page(outputs.report, page(Run(self._name, self._options, model.warnings, Language(outputs.lang))))
            _log.info(f"Saved the report as {outputs.report}")
        if outputs.json:
            written = {"out": outputs.out, **saved.as_json(), "warnings": output.warnings_said}
            output.print_json({"task": self._name, "rows": model.rows, **result, **written})
        else:
            output.release_messages()
            output.print_lines(*lines)


def _given(command: Callable[..., None], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The options that decide the result, where they are not the defaults."""
    given: dict[str, Any] = {}
    for name, parameter in signature(command).parameters.items():
        if name not in ("results", "itemsets") and (value := arguments[name]) != parameter.default:
            given |= vars(value) if name in ("columns", "reading") else {name: value}
    return given


def with_results(
    path: str | None, study: "Study", results: "pl.DataFrame", kept: list[str] | None = None
) -> "pl.DataFrame":
    """The table, or only the `kept` columns, and then the results. In a format of text, cells stay as written."""
    import polars as pl

    from fivefold.data.writing import has_types
    from fivefold.model.labelling import unused_name

    pairs = zip(study.written.columns, study.typed.columns, strict=True)
    given = [typed if has_types(path) and not typed.remark else written for written, typed in pairs]
    columns = [pl.Series(column.name, column.data) for column in given if kept is None or column.name in kept]
    taken = {column.name for column in columns}
    for result in results:
        if (name := unused_name(result.name, taken)) != result.name:
            warn_user(f"the data has a column {result.name!r} already, so the result is written as {name!r}")
        columns.append(result.alias(name))
        taken.add(name)
    return pl.DataFrame(columns)
