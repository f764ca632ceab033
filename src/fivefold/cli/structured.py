"""What `train`, `evaluate` and `predict` write for a structured target."""

import gzip
from typing import TYPE_CHECKING, Any

from fivefold.cli import output, scores
from fivefold.cli.output import aligned, figure
from fivefold.core.errors import InputError
from fivefold.data.options import ReadOptions

if TYPE_CHECKING:
    from fivefold.model.special.structured import StructuredModel

_UNITS = {"tagging": "sentences", "parsing": "sentences", "transduction": "pairs"}
_MOST_TARGETS_SHOWN = 30


def title(model: "StructuredModel", preposition: str, n_rows: int) -> str:
    from fivefold.base.columns import list_some

    targets = list_some(model.target if isinstance(model.target, list) else [model.target])
    return f"Predicting {targets} ({model.task}) {preposition} {n_rows:,} {_UNITS.get(model.task, 'rows')}"


def training_lines(model: "StructuredModel") -> list[str]:
    from fivefold.model.evaluation import Evaluation

    lines, trials = [title(model, "from", model.rows)], model.leaderboard
    if "target" in trials[0]:
        rows = [
            (one["target"], one["name"], one["metric"], figure(one["score"])) for one in trials[:_MOST_TARGETS_SHOWN]
        ]
        lines += ["", "Each one's best in cross-validation", *aligned(("target", "model", "metric", "score"), rows)]
        lines += [f"  and {len(trials) - len(rows):,} more"] * (len(rows) < len(trials))
    elif trials[0]["folds"]:
        rows = [(one["name"], figure(one["score"]), f"{one['seconds']:.2f}", _settings(one)) for one in trials]
        lines += [
            "",
            "Leaderboard, in cross-validation",
            *aligned(("model", model.metric, "seconds", "settings"), rows),
        ]
    if model.test:
        lines += [
            "",
            "Test, on data that played no part in choosing or fitting it",
            *scores.lines(Evaluation(model.test)),
        ]
    return lines


def _settings(trial: dict[str, Any]) -> str:
    return " ".join(f"{name}={value}" for name, value in trial["parameters"].items()) or "the defaults"


def is_conll_wanted(model: Any, out: str | None) -> bool:
    """A model of sentences writes it unless `out` names a table."""
    if not hasattr(model, "_as_conll"):
        return False
    from fivefold.data.sequences import named_as_columns, named_as_conllu

    return out is None or named_as_conllu(out) or named_as_columns(out)


def write_conll(model: Any, data: str, reading: ReadOptions, out: str | None) -> int:
    """Returns the number of sentences."""
    from fivefold.data.files import replacing
    from fivefold.data.sequences import named_as_conllu

    if (out or "").lower().endswith((".bz2", ".xz", ".zip")):
        raise InputError(f"cannot write {out!r}: of the packed forms, only .gz is written")
    rows = model._read(data, reading)
    content = model._as_conll(rows, None if out is None else named_as_conllu(out)).encode()
    if out is None:
        output.print_bytes(content)
    else:
        with replacing(out) as file:
            file.write(gzip.compress(content) if out.lower().endswith(".gz") else content)
    return rows.n_rows
