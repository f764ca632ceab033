"""What a file's name says of its format."""

import re
from pathlib import PurePath

_PACKED = re.compile(r"\.(gz|bz2|xz|zip)$")
_FORMATS = {
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".parquet": "parquet",
    ".arff": "arff",
}


def format_by_name(name: str) -> str | None:
    return _FORMATS.get(PurePath(_PACKED.sub("", name.lower())).suffix)


def named_as_table(name: str) -> bool:
    return bool(format_by_name(name) or _PACKED.search(name.lower()))
