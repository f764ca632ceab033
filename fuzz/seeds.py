"""Valid inputs to start from, and words to splice into them."""

import json
import struct
from typing import Any

TABLE_OPTIONS: dict[bytes, dict[str, Any]] = {
    b"d": {},
    b"m": {"encoding": "utf-8", "for_a_model": True},
    b"s": {"encoding": "utf-8", "separator": "space"},
    b"0": {"encoding": "utf-8", "header": 0},
    b"2": {"encoding": "utf-8", "header": 2},
    b"k": {"encoding": "utf-8", "keep_rows": True, "decimal": "comma", "date_order": "dmy"},
}
TABLES = [
    "dname,age,city\nAnn,31,Zürich\nBo,,北京\n",
    '-id,note,x\r\n1,"a, ""b""\nc",0.25\r\n2,"d",1.5\r\n',
    '-a,b\n1,"say \\"hi\\" now"\n2,x\n',
    "-Sales report\n\nshop;price;day\n;(€);\nA;1.234,5;31.01.2024\nB;2,5;01.02.2024\nTotal;1.237;\n\nSource: us\n",
    "-,城镇,,乡村,\n地区,男,女,男,女\n北京,1.2万,2,3,4\n上海,5,6,7,8\n天津,1,1,1,1\n合计,12006,9,11,13\n注：无\n",
    "-k,v,w\na,1.5,2\nb,2.5,3\nA total,4,5\nk,v,w\nc,1.5,1\nd,1.5,1\ne,1.25,1\nAverage,1.65,1.6\n",
    "-k,v\na,1\nb,2\nc,3\nd,4\n,10\n",
    "-sep=|\na|b\n12%|$5\n7.5%|($1,200.50)\n",
    "-| a | b |\n|---|---|\n| 1 | yes |\n| 2 | no |\n",
    "-1::1193::5::978300760\n1::661::3::978302109\n",
    "-name        born        height\nAnn Lee     2001-02-03  1.70\nBo          1999-12-31  1.82\n(2 rows)\n",
    "-     city  pop  area\n New York  8.4      \n    Paris  2.1   105\n     Rome  2.8  1285\n",
    's"x" "y"\n"1" 0.5 "a b"\n"2" 1e-3 "c"\n',
    "-# x y\n1.0 2.0\n3.0 4.0\n",
    '-text\tlabel\n"so" it goes\tT\nfine\tF\n',
    "-a, b, c\n1, x, ?\n2, y, 3\n",
    "-land,2019,2020,2021\nx,5,3,9\ny,1,8\n",
    "0milk,tea\nbread\negg,jam,ham\n",
    "2title\na,a,\n1,2,3\n",
    "-value\n1,5\n\n2,25\n",
    "kday;n\n01/02/24;1.234\n\n03/04/24;5.678\n",
    "mat,on\n2024-01-31T09:30:00.5,Jan 31 2024 9:30 pm +01:00\n2024-02-01T10:00:00.25,Feb 1 2024\n",
    "mok,lap\nY,1:41:32\nn,59:01.5\n",
    "mwhen,code,n\n2024年1月31日 下午3点05分,01234,３\n2024年2月1日,20240131T093000,1'234\n",
    "mn\n" + "".join(f"{number}\n" for number in range(25)) + "refused\n",
    '-[{"a": 1, "b": {"c": [1, 2]}}, {"a": 2.5, "b": null}]',
]
TABLE_WORDS = [
    *(
        ",",
        ";",
        "\t",
        "|",
        "，",
        "::",
        "  ",
        '"',
        '""',
        '\\"',
        "\n",
        "\n\n",
        "\r",
        "\r\n",
        "\0",
        "\x1a",
        "\x1e",
        "\x1f",
    ),
    *("\ufeff", "\xa0", "\u2028", "\x85", "\u3000", "sep=", "# ", "---", "^a.*$", "*", "Unnamed: 0", "column_1"),
    *("Total", "Subtotal", "Grand total", "mean", "合计", "小计", " total", "Source:", "注：", "(kg)", "units"),
    *("NA", "nan", "inf", "-inf", "null", "none", "无", "yes", "no", "是", "T", "F", "1e308", "1e999", "0.5", "1,234"),
    *("9223372036854775808", "-9223372036854775808", "١", "²", "３", "%", "‰", "$", "€", "元", "万", "亿", "(1)", "−"),
    *("2024-01-31", "9999-12-31", "0000-00-00", "1/2/24", " 23:59:60", "T24:00:00", "z", "+99:99", "pm", "sept", "年"),
]

ARFF = [
    "% about\n@relation r\n@attribute a numeric\n@attribute 'b c' {x,'y z'}\n@attribute s string\n"
    "@attribute d date \"yyyy-MM-dd\"\n@data\n1.5,x,'it\\'s',2024-01-31\n?,'y z',\"q\",? % why\n",
    "@RELATION r\n@ATTRIBUTE a REAL\n@ATTRIBUTE b{u,v}\n@ATTRIBUTE c integer\n@DATA\n{0 1.5, 1 v}\n{2 3}, {0.5}\n{}\n",
    "@relation r\n@attribute a real\n@attribute a real\n@data\n1 2\n3\t4\n5,6,\n",
]
ARFF_WORDS = [
    *("@attribute ", "@data\n", "@relation ", " numeric\n", " string\n", " relational\n", " date ", "{", "}", "{}"),
    *("'", '"', "''", "\\", "\\n", "%", "?", ",", "\t", "\n", "\r", ", {2}", "{0 ", "١", "²", "\x85", "9" * 30, "^a$"),
]

SVMLIGHT = [
    "1 1:0.5 3:-2e3\n-1 2:1 4:nan # note\n",
    "# head\n2 qid:1 0:1 7:.5\n0 qid:2 1:3.\n",
    "1,3 1:1 2:1\n 2:1 5:2\n2\n",
]
SVMLIGHT_WORDS = [
    *(
        "qid:",
        "qid:1 ",
        ":",
        " 1:1",
        " 0:0",
        "#",
        ",",
        "nan",
        "NaN",
        "e999",
        "+",
        "-",
        "\n",
        "\t",
        "\r",
        "\x0b",
        "\x1c",
    ),
    *("\x85", "\xa0", "\u2028", "9" * 18, "9" * 40, "١"),
]

BIF = [
    "network n { property a = b; }\nvariable rain { type discrete [ 2 ] { yes, no }; }\n"
    "variable wet { type discrete [ 2 ] { yes, no }; property p; }\nprobability ( rain ) { table 0.2, 0.8; }\n"
    "probability ( wet | rain ) { (yes) 0.9, 0.1; (no) 0.2, 0.8; }\n",
    '// JavaBayes\nvariable "a b" { type discrete[2] { "t" "f" }; }\nvariable "c" { type discrete[2] { "t" "f" }; }\n'
    'probability ( "a b" ) { table 0.5 0.5 ; } /* two */\nprobability ( "c" "a b" ) { table 0.1 0.3 0.9 0.7 }\n',
    "variable x { type discrete [ 2 ] { (0, 1], (1, 2] }; }\nvariable é { type discrete [ 1 ] { o }; }\n"
    "variable z { type discrete [ 2 ] { a, b }; }\nprobability ( x ) { default 1, 0; }\n"
    "probability ( é ) { table 1; }\nprobability ( z | x, é ) { default 0.5, 0.5; ((0, 1], o) 0, 1; }\n",
]
BIF_WORDS = [
    *("network ", "variable ", "probability ", "property ", "type discrete ", "table ", "default ", "[ 0 ]", "[ 1 ]"),
    *(
        "{",
        "}",
        "(",
        ")",
        "()",
        "|",
        ";",
        ",",
        '"',
        '""',
        "//",
        "/*",
        "*/",
        "\n",
        "nan",
        "inf",
        "1e-320",
        "١",
        "e\u0301",
    ),
]

CONLL = [
    "# sent_id = 1\n1-2\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n1\tde\tde\tADP\t_\t_\t2\tcase\t_\t_\n"
    "2\tle\tle\tDET\t_\t_\t0\troot\t_\t_\n2.1\tx\t_\t_\t_\t_\t_\t_\t_\t_\n\n1\t看\t_\t_\t_\t_\t_\t_\t_\t_\n",
    "-DOCSTART- -X- O\n\nEU NNP B-ORG\nrejects VBZ O\n\n# # O\n",
    "word\ttag\n北\tB-LOC\n  \tO\n\n京\tO\n",
    "# text = a b\n1 a X\n2 b Y\n\n1 c X\n",
]
CONLL_WORDS = [
    *("\t", "\t_", "\n", "\n\n", "\r", "#", "# a = b", "# newdoc", "-DOCSTART-", "word tag\n", "1-2", "1.1", "0", "١"),
    *("\x85", "\u2028", "\u3000", "\x0c", "  ", "3\tw\t_\tX\t_\t_\t1\tdep\t_\t_\n", "999999999"),
]

TENSOR_WORDS = [
    *('"BOOL"', '"BYTES"', '"FP16"', '"FP32"', '"FP64"', '"INT8"', '"INT64"', '"UINT64"', '"parameters":', '"data":'),
    *('"binary_data_size":', '"binary_data":', '"outputs":', '"id":', '"shape":', "[0]", "[-1]", "[1,1]", "[2,1.0]"),
    *("null", "true", "[]", "{}", "[[]]", "NaN", "-Infinity", "1e308", "9" * 40, '"\\ud800"', '"1,234"', '"1/2/24"'),
]


def inference_requests() -> list[bytes]:
    """For two fixtures, the second of which takes the first three columns."""
    texts = {
        "颜色": ["红", "x"],
        "when": ["2015-01-02 03:30:00", ""],
        "shop": ["S1", "S2"],
        "note": ["很好用", "so so"],
    }
    plain = [_tensor("a", "FP64", data=[0.5, None]), _tensor("b", "INT64", data=[[1], [2]])]
    plain += [_tensor(name, "BYTES", data=cells) for name, cells in texts.items()]
    blobs = [b"".join(struct.pack("<I", len(cell)) + cell for cell in map(str.encode, own)) for own in texts.values()]
    requests = [b"p" + _header(plain), b"s" + _header(plain[:3], id="r")]
    for datatype, code in (("FP64", "d"), ("FP32", "f"), ("FP16", "e"), ("INT64", "q"), ("UINT8", "B"), ("BOOL", "?")):
        data = [struct.pack(f"<2{code}", 0, 1)] * 2 + blobs
        tensors = [
            _tensor(name, datatype if name in "ab" else "BYTES", parameters={"binary_data_size": len(blob)})
            for name, blob in zip(["a", "b", *texts], data, strict=True)
        ]
        outputs = [{"name": "prediction", "parameters": {"binary_data": True}}]
        requests.append(b"p" + _header(tensors, outputs=outputs) + b"\n" + b"".join(data))
        requests.append(
            b"s" + _header(tensors[:3], parameters={"binary_data_output": True}) + b"\n" + b"".join(data[:3])
        )
    return requests


def _tensor(name: str, datatype: str, **rest: Any) -> dict[str, Any]:
    return {"name": name, "shape": [2], "datatype": datatype, **rest}


def _header(inputs: list[dict[str, Any]], **rest: Any) -> bytes:
    return json.dumps({"inputs": inputs, **rest}, ensure_ascii=False, separators=(",", ":")).encode()
