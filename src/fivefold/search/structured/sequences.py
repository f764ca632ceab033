"""Training on sentences, and on pairs of sequences."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fivefold.base.columns import Table, list_some
from fivefold.core.errors import InputError, Warn
from fivefold.data import conll, sequences
from fivefold.data.options import ReadOptions
from fivefold.data.reading import table_to_apply, text_to_apply
from fivefold.data.sampling import Rows
from fivefold.learners.structured.crf.estimator import CRF
from fivefold.learners.structured.parser.estimator import DependencyParser
from fivefold.learners.structured.parser.scorer import require_short
from fivefold.learners.structured.sentence import COLUMNS, Sentence
from fivefold.learners.structured.transducer.estimator import SequenceTransducer
from fivefold.learners.structured.transducer.joint import as_symbols, separator_of
from fivefold.metrics._sequences import marks_spans
from fivefold.model.special.sentences import (
    TAGS,
    TOKENS,
    ParsingModel,
    SentenceReader,
    TaggingModel,
    require_annotated,
    sentence_starts,
    sentences_of,
)
from fivefold.model.special.structured import StructuredModel
from fivefold.model.special.transduction import SOURCE, TARGET, PairReader, TransductionModel, headless_pairs
from fivefold.search.request import Request
from fivefold.search.splits import Grouped, Splitter
from fivefold.search.structured.contest import Entry, hold_contest

_log = logging.getLogger(__name__)

Outcome = tuple[StructuredModel, bool]

_PENALTIES, _ORDERS = (0.1, 1.0, 0.3, 0.03, 0.01), (7, 5, 3, 9, 2)
_SHARE_OF_CHARACTERS = 0.98
_NAMES_OF_SENTENCES = (TOKENS, "words", "text", "sentence")
_NAMES_OF_TOKENS = ("word", "token", "form", "char", "词", "字", *_NAMES_OF_SENTENCES)


def train_tagger(request: Request, end: float) -> Outcome:
    notes: list[str] = []
    reader, table = _read_sentences(request, notes.append, "tags")
    sentences = sentences_of(table)
    counts = Counter(tag for one in sentences for tag in one.tags or ())
    _log.info(f"Task: tagging {len(sentences):,} sentences with {list_some(sorted(counts))}")

    def fit(settings: Mapping[str, Any], rows: Rows) -> TaggingModel:
        crf = CRF(**settings).fit([sentences[row].tokens for row in rows], [sentences[row].tags or [] for row in rows])
        known = {"_reader": reader, "_sample": _sample(sentences), "_commonest": counts.most_common(1)[0][0]}
        return TaggingModel(target=reader.target, _chain=crf._predictor, **known)  # type: ignore[arg-type]

    metrics = ["span_f1"] * marks_spans(list(counts)) + ["token_accuracy"]
    rest = table, _not_empty(sentences), _keeping_repeats_together([one.tokens for one in sentences], request), fit
    return hold_contest(
        Entry("crf", [{"c2": c2} for c2 in _PENALTIES], metrics, *rest, _test_reader(reader, "tags")),
        request,
        end,
        notes,
    )


def train_parser(request: Request, end: float) -> Outcome:
    if request.target is not None:
        raise InputError("parsing learns the heads and labels of a CoNLL-U file; leave --target out")
    notes, needed = list[str](), ("heads", "labels", "tags")
    reader, table = _read_sentences(request, notes.append, *needed)
    require_short(sentences := sentences_of(table))
    _log.info(f"Task: parsing, from {len(sentences):,} sentences")

    def fit(settings: Mapping[str, Any], rows: Rows) -> ParsingModel:
        parser = DependencyParser(**settings, random_state=request.seed).fit([sentences[row] for row in rows])
        return ParsingModel(target="head", _reader=reader, _sample=_sample(sentences), _scorer=parser._predictor)

    rest = table, _not_empty(sentences), _keeping_repeats_together([one.tokens for one in sentences], request), fit
    return hold_contest(
        Entry("parser", [{}], ["las", "uas"], *rest, _test_reader(reader, *needed[:2])), request, end, notes
    )


def _read_sentences(request: Request, warn: Warn, *needed: str) -> tuple[SentenceReader, Table]:
    options, target = request.read_options, request.target
    data = _opened(request, target or TAGS, warn)
    if isinstance(data, Table):
        if "heads" in needed:
            raise InputError("parsing learns from a CoNLL-U file, and the data is a table")
        if found := sentence_starts(data):
            source = _source_of(data, target or TAGS, [*request.ignore, found.name], _NAMES_OF_TOKENS)
        else:
            source = _source_of(data, target or TAGS, request.ignore, _NAMES_OF_SENTENCES)
        reader = SentenceReader(source, target or TAGS, False)
    else:
        heading = conll.heading_of(data) if isinstance(data, str) else []
        if target is not None and target.lower() not in (*COLUMNS, TAGS) and [target] != heading[-1:]:
            raise InputError(f"--target {target!r} is not in the data; of CoNLL-U, choose {' or '.join(COLUMNS)}")
        if target is not None and heading and target != heading[-1]:
            raise InputError(f"the tags are those of the last column, {heading[-1]!r}; leave --target out")
        reader = SentenceReader(TOKENS, (target or TAGS).lower(), False)
    if isinstance(data, str):
        with conll.naming(request.data):
            table = reader.read_text(data, request.data, None, options, warn)
    else:
        table = reader.read(data, None, options, warn)
    require_annotated(sentences := sentences_of(table), *needed)
    if not (lengths := [len(token) for one in sentences for token in one.tokens]):
        raise InputError("the data has no sentences to learn from")
    if isinstance(data, Table) and max(map(len, sentences)) == 1:
        raise InputError(
            f"no row has more than one token in {reader.source!r}; give each row a whole sentence and its tags, "
            "or add a column named sentence_id that says which sentence each token is of"
        )
    by_character = lengths.count(1) >= _SHARE_OF_CHARACTERS * len(lengths)
    return replace(reader, by_character=by_character), reader._as_table(sentences)


def _opened(request: Request, target: str, warn: Warn) -> Any:
    """A table, if the data names its columns; otherwise its list, or its text. A pipe can be read only once."""
    data, options = request.data, request.read_options
    if sequences.is_list(data):
        return data
    if not sequences.is_read_as_text(data, options):
        return table_to_apply(data, {}, options, warn=warn)
    if not sequences.has_header(text := conll.text_of_file(data, options.encoding), target, data):
        return text
    with conll.naming(data):
        return text_to_apply(text.encode(), {}, replace(options, encoding="utf-8"), warn)


def _source_of(table: Table, target: str, ignore: list[str], usual: tuple[str, ...] = ()) -> str:
    aside = [one.name for one in (*table.select([target], "target"), *table.select(ignore, "ignored column"))]
    others = [name for name in table.names if name not in aside]
    if len(names := [name for one in usual for name in others if name.strip().lower() == one][:1] or others) != 1:
        raise InputError(
            f"{target!r} is learnt from one other column, not {len(names)} ({list_some(names)}); --ignore the rest"
        )
    return names[0]


def _test_reader(reader: SentenceReader, *needed: str) -> Any:
    def read(rows: Any, options: ReadOptions, warn: Warn) -> Table:
        require_annotated(sentences_of(table := reader.read(rows, None, options, warn)), *needed)
        return table

    return read


def _not_empty(sequences: list[Any]) -> Rows:
    return np.flatnonzero(list(map(len, sequences)))


def _sample(sentences: list[Sentence]) -> list[str]:
    return list(min(sentences[:100], key=lambda one: abs(len(one) - 8)).tokens)


def _keeping_repeats_together(sources: list[Any], request: Request) -> Splitter:
    """A source on both sides of a split would flatter the scores."""
    keys = Table.of({"sequence": [repr(list(source)) for source in sources]}).columns[0]
    if len({repr(source) for source in sources if len(source)}) < 2:
        raise InputError(
            "training needs at least two different sequences; in a CoNLL file, put an empty line after each"
        )
    return Grouped(keys, request.seed)


def train_transducer(request: Request, end: float) -> Outcome:
    notes, target = list[str](), request.target
    table = headless_pairs(request.data, request.read_options, notes.append, to_learn=True) if target is None else None
    if not isinstance(table := table or _opened(request, target or TARGET, notes.append), Table):
        if target not in (None, TARGET):
            raise InputError(
                f"--target {target!r} is not in the first line; for lines of a source and its target, leave it out"
            )
        source, target = SOURCE, TARGET
        reader, options = PairReader(source, target, True), request.read_options
        if isinstance(table, str):
            with conll.naming(request.data):
                table = reader.read_text(table, request.data, options, notes.append)
        else:
            table = reader.read(table, options, notes.append)
    else:
        target = target or table.names[-1]
        source = _source_of(table, target, request.ignore)
    X, y = map(sequences.texts_or_lists, table.select([source, target]))
    separators = [separator_of([cell for cell in side if cell]) for side in (X, y)]
    sources, targets = as_symbols(source, X, separators[0]), as_symbols(target, y, separators[1])
    if len(rows := np.intersect1d(_not_empty(sources), _not_empty(targets))) < len(X):
        notes.append(f"{len(X) - len(rows):,} of {len(X):,} rows lack {source!r} or {target!r}, and are left out")
    _log.info(f"Task: transduction of {source!r} to {target!r}, from {len(rows):,} pairs")

    def fit(settings: Mapping[str, Any], rows: Rows) -> TransductionModel:
        joint = (
            SequenceTransducer(**settings)
            .fit([sources[row] for row in rows], [targets[row] for row in rows])
            ._predictor
        )
        return TransductionModel(
            target=target, _source=source, _sample=X[rows[0]], _joint=replace(joint, separators=separators)
        )

    def read_test(given: Any, options: ReadOptions, warn: Warn) -> Table:
        read = PairReader(source, str(target), True).read(given, options, warn)
        return Table(read.select([source, str(target)]), read.n_rows)

    plain = Table.of({source: X, target: y})
    rest = plain, rows, _keeping_repeats_together(sources, request), fit, read_test
    return hold_contest(
        Entry("transducer", [{"order": n} for n in _ORDERS], ["edit_error", "sequence_error"], *rest),
        request,
        end,
        notes,
    )
