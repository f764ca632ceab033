import pytest

import fivefold as ff
from fivefold.base.columns import Table
from fivefold.data import sequences


def test_a_full_stop_that_is_a_tag_does_not_make_columns_of_a_text():
    read = sequences.sentences_in("show flights .\nlist fares .\n", "raw.txt", ["VB", "NNS", "."], str.split)
    assert [one.tokens for one in read] == [["show", "flights", "."], ["list", "fares", "."]]


def test_a_space_parts_a_pair_only_in_a_file_of_such_pairs():
    assert sequences.pairs_in("a A B\nb B\t\n", "", True, True) == (["a", "b"], ["A B", "B"])
    assert sequences.pairs_in("a\tA B\t\nb\t\n", "", True, True) == (["a", "b"], ["A B", ""])
    assert sequences.pairs_in("rome\nnew york\noslo\n", "", False, True)[0] == ["rome", "new york", "oslo"]
    with pytest.raises(ff.InputError, match="line 2"):
        sequences.pairs_in("a\tA\nnew york\n", "", True, True)


@pytest.mark.parametrize(
    "cells",
    [
        ["[1, 2]", "[2]", "[]"],
        ["[1 2]", "[2]", "[]"],
        ["['1' '2']", "['2']", ""],
        ["{'1', '2'}", "{'2'}", "set()"],
        ["('1', '2')", "('2',)", "()"],
        ["{1,2}", "{2}", "{}"],
    ],
)
def test_brackets_are_no_part_of_tags(cells):
    (column,) = Table.of({"tags": cells}).columns
    assert sequences.tag_lists(column, sequences.separator_of_tags(column)) == [["1", "2"], ["2"], []]


def test_json_lists():
    assert (
        sequences.json_lists('[["a", "b"],\n[]]', "") == sequences.json_lists('["a", "b"]\n[]', "") == [["a", "b"], []]
    )
    assert sequences.json_lists('["a b", "c"]', "") == ["a b", "c"] and sequences.json_lists("[1] A", "") is None
    with pytest.raises(ff.InputError, match="line 3"):
        sequences.json_lists('["a"]\n["b"]\n["c"', "")
