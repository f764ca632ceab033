"""A row to start from, for the dashboard's form and the description of the routes."""

import math
from typing import Any

from fivefold.deploy.monitor.reasons import shown_kind
from fivefold.model.summary import N_MARKS
from fivefold.model.trained import Model
from fivefold.report.wording import value_text


def example_row(model: Model) -> dict[str, Any]:
    """Each column's median or commonest category; None where the model does not tell."""
    schema, row = model._columns.schema, dict.fromkeys(model._columns.names)
    for place, (name, kind) in enumerate(zip(schema.names, schema.kinds, strict=True) if model._summary else ()):
        assert model._summary is not None
        mark = float(model._summary.marks[place, 0 if kind == "category" else N_MARKS // 2])
        if not math.isnan(mark) and kind == "category":
            row[name] = schema.categories[place][int(mark)]
        elif not math.isnan(mark) and kind == "date":  # a duration of over a day can only be sent as a date
            row[name] = value_text("clock" if shown_kind(model, place, kind) == "clock" else kind, mark)
        elif not math.isnan(mark):
            row[name] = mark
    return row
