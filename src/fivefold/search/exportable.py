"""What `train --exportable` refuses or leaves out, so that its model can be written as ONNX."""

from collections.abc import Mapping, Sequence
from typing import Any

from fivefold.base import catalog
from fivefold.base.columns import list_some
from fivefold.core.errors import InputError, Warn
from fivefold.data.profiling.examination import USABLE
from fivefold.data.sources import is_folder


def require_exportable(data: Any, models: Sequence[str] | None, grid: Mapping[str, Any] | None) -> None:
    """Before the data is read. A name that no learner has is left for `choose_learners` to refuse."""
    if is_folder(data):
        raise InputError("--exportable takes a table; a model of pictures, recordings or text files cannot be exported")
    learners = [learner for learner in catalog.learners() if learner.tasks]
    if refused := sorted({one.name for one in learners if not one.exports} & set(grid or models or ())):
        choices = ", ".join(sorted({one.name for one in learners if one.exports}))
        raise InputError(
            f"{' and '.join(refused)} cannot be exported to ONNX; leave --exportable out, or choose from {choices}"
        )


def without_free_text(roles: Mapping[str, Any], warn: Warn) -> dict[str, Any]:
    texts = [name for name, role in roles.items() if role == "text"]
    if all(role == "text" or role not in USABLE for role in roles.values()):
        raise InputError(
            f"no column to learn from: there is only free text ({list_some(texts)}), which cannot be exported; "
            "leave --exportable out"
        )
    for name in texts:
        warn(f"column {name!r} is free text, which cannot be exported, so it is unused in training")
    return {**roles, **dict.fromkeys(texts, "ignore")}
