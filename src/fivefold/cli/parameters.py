"""Parameters that several commands share."""

from typing import Annotated

from cyclopts import Parameter

from fivefold.data.options import ReadOptions

Data = Annotated[
    str,
    Parameter(
        help="A table (CSV, Excel, Parquet, JSON, ARFF or SVMlight); a folder of pictures, recordings or text files; "
        "- for standard input; or an example: iris, breast-cancer, digits or diabetes.",
    ),
]
ModelFile = Annotated[str, Parameter(help="A model file; or churn:3 or churn, in the store.")]
StoreFolder = Annotated[str | None, Parameter(help="The store's folder; by default FIVEFOLD_STORE, or else .fivefold.")]
Reading = Annotated[ReadOptions, Parameter(name="*", group="Reading")]
Json = Annotated[bool, Parameter(help="Print the result as one JSON object.", show_default=False)]
Positive = Annotated[
    str | None,
    Parameter(help="Of two classes, the one that matters; by default the one that says yes, or else the rarer."),
]
Cost = Annotated[
    str | None,
    Parameter(
        help="The price of a missed positive and of a false alarm, as fn=20,fp=1. train sets its threshold by it."
    ),
]
Report = Annotated[str | None, Parameter(help="Also write a report with charts: one HTML file, such as report.html.")]
Lang = Annotated[str, Parameter(help="The report's language: en (English) or zh (Chinese).")]
Cluster = Annotated[
    str | None,
    Parameter(help="Work on a Dask cluster: local, for processes on this machine, or a scheduler's address."),
]
Seed = Annotated[int, Parameter(help="For whatever is drawn at random.")]
Weight = Annotated[str | None, Parameter(help="A column that says how much each row counts.")]
Ignore = Annotated[list[str] | None, Parameter(help="A column to leave out. Repeat for more.")]
Keep = Annotated[
    list[str] | None, Parameter(help="A column of the data to copy into the output, such as an id. Repeat for more.")
]
