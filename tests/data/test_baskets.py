"""The same baskets, however they were saved."""

import json

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import fivefold as ff
from fivefold.cli import main
from fivefold.data.baskets.reading import baskets_of

pytestmark = pytest.mark.filterwarnings("ignore::fivefold.FivefoldWarning")

ITEMS = ["whole milk", "面包", "eggs", "NA", "啤酒", "tea"]
RANDOM = np.random.default_rng(0)
BASKETS = [RANDOM.choice(ITEMS, RANDOM.integers(1, 5), replace=False).tolist() for _ in range(60)]
PAIRS = [(1000 + number, item) for number, basket in enumerate(BASKETS) for item in basket]
FLAGS = [[int(item in basket) for item in ITEMS] for basket in BASKETS]
PADDED = [basket + [""] * (4 - len(basket)) for basket in BASKETS]


def text(rows, separator=",", end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in rows)


FILES = {
    "lines": text(BASKETS),
    "spaces and blank lines": text(BASKETS, " , ", "\r\n\r\n"),
    "tabs": text(BASKETS, "\t"),
    "semicolons": text(BASKETS, ";"),
    "Chinese commas": text(BASKETS[:30], "，") + text(BASKETS[30:]),
    "Chinese lists": text(BASKETS, "、"),
    "quoted": text([[f'"{item}"' for item in basket] for basket in BASKETS]),
    "repeats": text([basket + basket[:1] for basket in BASKETS]),
    "padded": text(PADDED),
    "padded under a header": text([["Item 1", "Item 2", "Item 3", "Item 4"], *PADDED]),
    "named lines": text([[f"T{number}", *basket] for number, basket in enumerate(BASKETS)]),
    "pairs": text([("order", "item"), *PAIRS]),
    "pairs with no header": text(PAIRS),
    "pairs of text with no header": text([(f"A{order}", item) for order, item in PAIRS]),
    "shuffled pairs, item first": text(
        [("商品名称", "订单号"), *(PAIRS[at][::-1] for at in RANDOM.permutation(len(PAIRS)))]
    ),
    "order lines": text([("Date", "InvoiceNo", "Product", "Qty"), *(("2024-01-31", *pair, 2) for pair in PAIRS)]),
    "pairs under a title": "Sales of May\n\n" + text([("who", "what"), *PAIRS]),
    "a list in a cell": text([("id", "items"), *((n, f'"{", ".join(basket)}"') for n, basket in enumerate(BASKETS))]),
    "flags": text([ITEMS, *FLAGS]),
    "flags with an id": text([["客户", *ITEMS], *([f"C{n}", *row] for n, row in enumerate(FLAGS))]),
    "ticks": text([ITEMS, *(["x" * flag for flag in row] for row in FLAGS)]),
    "truths": text([ITEMS, *(map(bool, row) for row in FLAGS)]),
    "quantities": text([ITEMS, *([flag * (1 + n % 3) for flag in row] for n, row in enumerate(FLAGS))]),
    "JSON lists": json.dumps(BASKETS),
    "JSON rows": json.dumps([{"id": n, "items": basket} for n, basket in enumerate(BASKETS)]),
}


def mined(source, **options):
    return ff.frequent_itemsets(source, min_support=0.03, **options).rows()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gb18030", "utf-16"])
@pytest.mark.parametrize("form", FILES)
def test_text(form, encoding, tmp_path):
    (path := tmp_path / "baskets.txt").write_bytes(FILES[form].encode(encoding))
    assert mined(path) == mined(BASKETS)


@pytest.mark.parametrize(
    "rows", [BASKETS, [("order", "item"), *PAIRS], [ITEMS, *FLAGS]], ids=["lines", "pairs", "flags"]
)
def test_a_workbook(rows, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "baskets.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    assert mined(path) == mined(BASKETS)


def test_parquet_and_a_padded_frame(tmp_path):
    pl.DataFrame({"id": range(60), "bought": BASKETS}).write_parquet(path := tmp_path / "baskets.parquet")
    assert mined(path) == mined(pl.DataFrame(PADDED, orient="row")) == mined(BASKETS)


def test_numbers_with_spaces_and_the_doubt_about_two_of_them(tmp_path):
    numbered = [[str(ITEMS.index(item)) for item in basket] for basket in BASKETS]
    (path := tmp_path / "baskets.dat").write_text(text(numbered, " "))
    assert mined(path) == mined(numbered)
    path.write_text(text(pairs := [(number, (number + step) % 6) for number in range(6) for step in (1, 2)]))
    with pytest.raises(ff.InputError, match="--layout pairs or lines"):
        mined(path)
    assert mined(path, layout="pairs") == mined([(str(order), str(item)) for order, item in pairs], layout="pairs")


def test_an_ordinary_table_gives_a_column_and_its_value():
    table = {"城市": ["北京", "上海"] * 15, "age": [20.5 + n for n in range(30)], "member": [True, False, False] * 10}
    with pytest.warns(ff.FivefoldWarning, match="column=value"):
        singles = {items[0]: support for items, support in mined(pl.DataFrame(table), max_length=1)}
    thirds = dict.fromkeys(["age<=29.5", "29.5<age<=39.5", "age>39.5", "member"], 1 / 3)
    assert singles == pytest.approx({"城市=北京": 0.5, "城市=上海": 0.5} | thirds)


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "empty"),
        ('a,b\n"c,d\ne\nf,g,h\n', "quotation mark"),
        ("order,item\n1,a\n,b\n2,c\n2,d\n", "'order' is empty in 1 of 4 rows"),
        (text([("order", "a", "b"), *((order, item, "shop") for order, item in PAIRS)]), "--order and --item"),
    ],
)
def test_refusals(content, complaint, tmp_path):
    (path := tmp_path / "baskets.csv").write_text(content)
    with pytest.raises(ff.InputError, match=complaint):
        mined(path)


FEW = [["milk", "bread"], ["milk", "eggs", "jam"], ["beer", "eggs", "tea"]]
EVEN = [["milk", "bread", "eggs"], ["milk", "bread", "jam"], ["milk", "tea", "eggs"]]


@pytest.mark.parametrize(
    ("content", "baskets"),
    [
        (text(FEW), FEW),
        (text(EVEN), EVEN),
        (f"# Exported: today\n{text(FEW)}", FEW),
        (f"```csv\n{text(FEW)}```\n", FEW),
        ('tea,jam\n"3,904",0\n0,1\n"1,200",1\n0,0\n', [["tea"], ["jam"], ["tea", "jam"], []]),
        ("milk\nmilk,eggs\nbeer,eggs\n", [["milk"], ["milk", "eggs"], ["beer", "eggs"]]),
        (text([["商品1", "商品2", "商品3"], *EVEN]), EVEN),
        (text(FEW, "\u3000"), FEW),
        (text(FEW[:2], "，") + text(FEW[2:], "、"), FEW),
        (text([basket] for basket in FEW), FEW),
        (text([f'"{",".join(basket)}"'] for basket in FEW), FEW),
        (text([n, *basket] for n, basket in enumerate(FEW)), FEW),
        (text([f"T{n}: {', '.join(basket)}"] for n, basket in enumerate(FEW)), FEW),
        (text(([f"T{n}", ",".join(basket)] for n, basket in enumerate(FEW)), "\t"), FEW),
        ("TID,Items\n" + text([f"T{n}", *basket] for n, basket in enumerate(FEW)), FEW),
        ("交易号,商品列表\n" + text([n, *basket] for n, basket in enumerate(FEW)), FEW),
        ("tea,NA,NA\nmilk,tea,NA\n" + text(EVEN), [["tea"], ["milk", "tea"], *EVEN]),
        ("A1,tea\nA2,jam\nA3,milk\nA2,milk\n", [["tea"], ["jam", "milk"], ["milk"]]),
        ("订单编号,商品名称,商品类别\n1,牛奶,奶\n1,面包,粮\n2,牛奶,奶\n", [["牛奶", "面包"], ["牛奶"]]),
    ],
)
def test_a_few_typed_baskets(content, baskets, tmp_path):
    (path := tmp_path / "baskets.csv").write_text(content, "utf-8")
    assert mined(path) == mined(baskets)


def test_a_few_lines_of_two_names_may_be_either(tmp_path):
    (path := tmp_path / "baskets.csv").write_text("milk,bread\nmilk,eggs\nbeer,chips\n")
    with pytest.raises(ff.InputError, match="--layout pairs or lines"):
        mined(path)


def test_small_frames():
    assert mined(pl.DataFrame(EVEN, ["0", "1", "2"], orient="row")) == mined(EVEN)
    quantities = pl.DataFrame({"a": [6, 0, 3, 1], "b": [2, 12, 0, 4], "c": [1, 2, None, 5]})
    assert mined(quantities) == mined(quantities, layout="table")


def test_predict_keeps_a_column_beside_a_basket_a_row(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old.csv").write_text(FILES["flags"], "utf-8")
    (tmp_path / "new.csv").write_text(text([["shop", *ITEMS], ["007", *FLAGS[0]]]), "utf-8")
    assert not main(["baskets", "old.csv", "--save", "m.ffm"])
    assert not main(["predict", "m.ffm", "new.csv", "--keep", "shop", "--out", "p.csv"])
    assert pl.read_csv("p.csv", infer_schema=False)["shop"].to_list() == ["007"]


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("Corner shop, May\n\n", ""),
        ("Sales of May\n", "Source: the till\n"),
        ("五月购物篮,,,\n单位：件\n", ""),
        ("What was bought at the corner shop\n", ""),
    ],
)
@pytest.mark.parametrize("form", ["lines", "padded under a header", "named lines"])
def test_titles_and_notes_are_no_baskets(above, below, form, tmp_path):
    (path := tmp_path / "baskets.csv").write_text(above + FILES[form] + below, "utf-8")
    with pytest.warns(ff.FivefoldWarning, match="titles or notes"):
        assert mined(path) == mined(BASKETS)


def test_a_rare_first_item_is_a_basket_and_so_is_a_title_that_is_kept(tmp_path):
    for first, options in (("kitchen roll", {}), ("Sales of May", {"keep_rows": True})):
        (path := tmp_path / "baskets.csv").write_text(text(baskets := [[first], *BASKETS]), "utf-8")
        assert mined(path, **options) == mined(baskets)


@pytest.mark.parametrize("form", ["lines", "pairs"])
def test_an_item_in_another_case_is_the_same_item(form, tmp_path):
    varied = FILES[form].replace("whole milk", "WHOLE  MILK", 3).replace("tea", "Tea", 2)
    (path := tmp_path / "baskets.csv").write_text(varied, "utf-8")
    with pytest.warns(ff.FivefoldWarning, match="'Tea' is read as 'tea'"):
        assert mined(path) == mined(BASKETS)


def test_letters_in_two_cases_stay_apart(tmp_path):
    (path := tmp_path / "baskets.csv").write_text(text(baskets := [["a", "B"], ["A", "b", "c"], ["a"]]))
    assert mined(path, layout="lines") == mined(baskets)


@pytest.mark.parametrize("others", ["", "tea,jam,rice\n"])
def test_a_line_that_most_lines_repeat_is_no_header(others, tmp_path):
    (tmp_path / "same.csv").write_text("milk,bread,eggs\n" * 50 + others)
    assert baskets_of(tmp_path / "same.csv").n_baskets == 50 + bool(others)
