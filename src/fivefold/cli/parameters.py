"""Parameters that several commands share."""

from typing import Annotated

from cyclopts import Parameter

Data = Annotated[str, Parameter(help="A CSV or Parquet file, or an example: iris, breast-cancer, digits or diabetes.")]
ModelFile = Annotated[str, Parameter(help="A model file that train saved.")]
Encoding = Annotated[str | None, Parameter(help="The data's encoding, such as gb18030, if it is detected wrongly.")]
Separator = Annotated[str | None, Parameter(help="The character between cells, or tab, if it is detected wrongly.")]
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
