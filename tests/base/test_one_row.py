import numpy as np
import pandas as pd
import pytest

from fivefold.base.columns import Table

FRAME = pd.DataFrame(
    {
        "large": [2**60 + 1, 3],
        "single": np.float32([0.1, np.nan]),
        "truth": [True, False],
        "text": pd.array(["a", None], "string"),
        "mixed": np.array([1, "b"], object),
    }
)


@pytest.mark.parametrize("names", [list(FRAME), ["large", "single"]])
@pytest.mark.parametrize("row", [0, 1])
def test_one_row_of_a_pandas_frame_is_read_as_it_is_among_others(names, row):
    for alone, among in zip(Table.of(FRAME[names].iloc[[row]]).columns, Table.of(FRAME[names]).columns, strict=True):
        assert (alone.name, alone.stored_as) == (among.name, among.stored_as)
        code = among.distinct.codes[row]
        assert alone.distinct.values == ([among.distinct.values[code]] if code >= 0 else [])
