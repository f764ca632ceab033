import polars as pl
import pytest

import fivefold as ff
from fivefold.data.spooling import write_pieces


def test_with_nowhere_to_keep_the_pieces_there_is_one_line(tmp_path):
    with pytest.raises(ff.InputError, match=r"cannot keep the results in .*absent"):
        write_pieces([pl.DataFrame({"a": [1]})], str(tmp_path / "absent" / "out.csv"), print)
