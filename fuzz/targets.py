"""The parsers. Each function takes a folder to write in, and imports only what its target needs."""

import json
import re
import runpy
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from fivefold.core import limits
from fivefold.core.errors import InputError
from fuzz import seeds

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "model" / "fixtures"


class Target(NamedTuple):
    read: Callable[[bytes], object]
    guides: re.Pattern[str]  # fits `module:name` of the functions whose branches guide the search
    seeds: Sequence[bytes]
    words: Sequence[str] = ()
    mutate: Callable[[bytes, int, int], bytes] | None = None


def _reader_of_tables(scratch: Path) -> Callable[..., None]:
    """It reads a file as `read_table` does, then as `train` does, and then as the trained model would."""
    from fivefold.data.options import ReadOptions
    from fivefold.data.reading import read_table, table_to_apply, table_to_learn

    # So that a short input can pass them, and none is slow for being large.
    limits.MOST_COLUMNS, limits.LONGEST_CELL, limits.MOST_UNPACKED_CELLS = 300, 1000, 100_000
    warnings.simplefilter("error", RuntimeWarning)
    path = scratch / "table"

    def read(data: bytes, for_a_model: bool = False, **options: Any) -> None:
        path.write_bytes(data)
        if not for_a_model:
            read_table(path, **options)
            return
        spellings = table_to_learn(path, ReadOptions(**options))[1]
        for column in table_to_apply(path, spellings, ReadOptions(**options)).columns:
            with suppress(InputError):
                column.seconds() if (spellings.get(column.name) or {}).get("type") == "date" else column.numbers()

    return read


def table(scratch: Path) -> Target:
    """The first byte chooses the options."""
    read = _reader_of_tables(scratch)
    guides = r"fivefold\.data\.(formats\.|column_types|\w+_formats|ambiguity|strays|spelling|applying)"
    return Target(
        lambda data: read(data[1:], **seeds.TABLE_OPTIONS.get(data[:1], {"encoding": "utf-8"})),
        re.compile(guides),
        [text.encode() for text in seeds.TABLES],
        seeds.TABLE_WORDS,
    )


def arff(scratch: Path) -> Target:
    read = _reader_of_tables(scratch)
    return Target(
        lambda data: read(data, format="arff", encoding="utf-8"),
        re.compile(r"fivefold\.data\.formats\.(arff|header)"),
        [text.encode() for text in seeds.ARFF],
        seeds.ARFF_WORDS,
    )


def svmlight(scratch: Path) -> Target:
    """An input of odd length is left to be detected."""
    read = _reader_of_tables(scratch)
    return Target(
        lambda data: read(data, len(data) % 8 == 0, format=None if len(data) % 2 else "svmlight", encoding="utf-8"),
        re.compile(r"fivefold\.data\.(formats\.(svmlight|opening)|column_types|number_formats)"),
        [text.encode() for text in seeds.SVMLIGHT],
        seeds.SVMLIGHT_WORDS,
    )


def bif(_scratch: Path) -> Target:
    from fivefold.learners.bayes.bif import from_text, to_text

    warnings.simplefilter("error", RuntimeWarning)
    return Target(
        lambda data: to_text(from_text(data.decode(errors="ignore"))),
        re.compile(r"fivefold\.learners\.bayes\.(bif|graph:(parents_first|require_room))"),
        [text.encode() for text in seeds.BIF],
        seeds.BIF_WORDS,
    )


def conllu(_scratch: Path) -> Target:
    """And CoNLL's columns."""
    from fivefold.data import conll

    def read(data: bytes) -> None:
        text = data.decode(errors="ignore")
        with suppress(InputError):
            conll.column_sentences(text)
        if conll.looks_like_conllu(text):
            "".join(map(str, conll.conllu_sentences(text)))

    return Target(
        read,
        re.compile(r"fivefold\.(data\.conll|learners\.structured\.sentence:)"),
        [text.encode() for text in seeds.CONLL],
        seeds.CONLL_WORDS,
    )


def model(scratch: Path) -> Target:
    """An input is a list of edits to a fixture. A file that loads must also predict."""
    from fivefold.model.file import load
    from fuzz.model_edits import edited_file, mutated

    make = runpy.run_path(str(FIXTURES / "make.py"))
    make["write_media"](scratch)
    warnings.simplefilter("ignore", RuntimeWarning)  # any number is a valid weight, and may overflow

    def read(data: bytes) -> None:
        if not data:  # libFuzzer's first input
            return
        name, *edits = json.loads(data)
        (path := scratch / "model.ffm").unlink(missing_ok=True)  # the last one may still be mapped
        path.write_bytes(edited_file(FIXTURES / name, edits))
        rows = json.loads((FIXTURES / name).with_suffix(".json").read_text())["rows"]
        if getattr(loaded := load(path), "novelty", True) is True:  # else a LocalOutlierFactor scores no new rows
            make["outputs_of"](loaded, scratch / rows if isinstance(rows, str) else rows)

    return Target(
        read,
        re.compile(r"fivefold\.(model\.(archive|codec|file):|.*:_check(_loaded)?$)"),
        [json.dumps([path.name]).encode() for path in sorted(FIXTURES.glob("*.ffm")) if path.stat().st_size < 600_000],
        mutate=lambda data, _, seed: mutated(FIXTURES, data, seed),
    )


def tensors(_scratch: Path) -> Target:
    """A byte that chooses the model, the JSON header, a line's end, and then the binary data."""
    from fivefold.deploy.locating import Located
    from fivefold.deploy.server.served import Served
    from fivefold.deploy.server.special import SpecialServed
    from fivefold.deploy.server.tensors import read_inference

    warnings.simplefilter("error", RuntimeWarning)
    plain, special = (
        Located(str(FIXTURES / f"{name}.ffm")) for name in ("model-text-43b98b5e", "special-cluster-cb883c94")
    )
    served, served_special = Served(plain, plain.load()), SpecialServed(special, special.load_any())  # type: ignore[arg-type]

    def read(data: bytes) -> None:
        header, line_end, rest = data[1:].partition(b"\n")
        body, length = header + rest, str(len(header)) if line_end else None
        if data.startswith(b"s"):
            columns = read_inference(served_special, body, length).columns
            served_special.answer(served_special.table_of(columns, []), [])
        else:
            served.read(served.table_of(read_inference(served, body, length).columns))

    return Target(
        read,
        re.compile(r"fivefold\.(deploy\.server\.(tensors|bodies|refusals)|data\.applying|base\.(cells|columns))"),
        seeds.inference_requests(),
        seeds.TENSOR_WORDS,
    )


TARGETS = {target.__name__: target for target in (table, arff, svmlight, bif, conllu, model, tensors)}
