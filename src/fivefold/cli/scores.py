"""An evaluation as lines of text, or as JSON."""

from typing import TYPE_CHECKING, Any

from fivefold.cli.output import aligned, figure

if TYPE_CHECKING:
    from fivefold.model.evaluation import Confusion, Evaluation
    from fivefold.model.trained import Model

_MOST_CLASSES_SHOWN = 12
_LONGEST_LABEL = 16
_NEW_CLASSES = "(new classes)"


def as_json(scores: "Evaluation") -> dict[str, Any]:
    confusion = scores.confusion and {"labels": scores.confusion.labels, "counts": scores.confusion.counts.tolist()}
    return {"test": scores, "confusion": confusion}


def lines(scores: "Evaluation") -> list[str]:
    rows, remarks = [], []
    for name, score in scores.items():
        ours = _cells(score["value"], score["low"], score["high"])
        rows.append((name, *ours, *_cells(score["baseline"], score["baseline_low"], score["baseline_high"])))
        if "reason" in score:
            what = "is undefined" if score["value"] is None else "has no interval"
            remarks.append(f"  {name} {what}: {score['reason']}.")
        if "baseline_reason" in score:
            remarks.append(f"  The baseline's {name} is undefined: {score['baseline_reason']}.")
    table = aligned(("metric", "value", "95% interval", "baseline", "its interval"), rows) + remarks
    if scores.confusion is None:
        return table
    if len(scores.confusion.labels) > 2:
        table.append("  roc_auc, precision, recall and f1 are means over the classes.")
    return [*table, "", *_confusion_lines(scores.confusion)]


def rule_lines(model: "Model", positive: Any, cost: dict[str, float] | None) -> list[str]:
    if positive is None:
        return []
    said = [f"The positive class is {positive!r}."]
    if cost is not None:
        said.append(f"Missing one costs {cost['fn']:g} and a false alarm {cost['fp']:g}; cost is the mean for a row.")
    if model.threshold is not None:
        goal = "least cost" if model.cost else f"best {model.metric}"
        said.append(
            f"The model predicts {model.positive!r} from a probability of {model.threshold:.4g} up: "
            f"the threshold that gave the {goal} in cross-validation."
        )
    return ["", *said]


def _cells(value: float | None, low: float | None, high: float | None) -> tuple[str, str]:
    return "undefined" if value is None else figure(value), "" if low is None else f"{figure(low)} to {figure(high)}"


def _confusion_lines(confusion: "Confusion") -> list[str]:
    names, counts = [*map(_name, confusion.labels), _NEW_CLASSES], confusion.counts
    digits, what = (0, "rows") if counts.dtype.kind == "i" else (1, "weighted rows")
    if len(confusion.labels) <= _MOST_CLASSES_SHOWN:
        rows = [(name, *(f"{count:,.{digits}f}" for count in row)) for name, row in zip(names, counts, strict=False)]
        return [f"Confusion matrix, in {what}", *aligned(("true \\ predicted", *names[:-1]), rows)]
    mistakes = sorted((-counts[true, said], true, said) for true, said in zip(*counts.nonzero(), strict=True))
    rows = [(names[true], names[said], f"{-count:,.{digits}f}") for count, true, said in mistakes if true != said]
    title = f"Confusion matrix: the commonest of {len(rows):,} kinds of mistake (--json has it whole)"
    return [title, *aligned(("true", "predicted", what), rows[:10])] if rows else ["Confusion matrix: no mistakes"]


def _name(label: Any) -> str:
    """On one line, and cut in the middle, since long labels often differ only at their ends."""
    text = str(label) if str(label).isprintable() else repr(label)
    half = _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL + 3 else f"{text[:half]}...{text[-half:]}"
