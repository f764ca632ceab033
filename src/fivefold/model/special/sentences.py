"""The models of tagging and of parsing. A row is a sentence."""

import re
from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

import polars as pl

from fivefold.base.columns import Table
from fivefold.core.errors import InputError, Warn, warn_user
from fivefold.core.step import Step
from fivefold.core.threads import usable_cores
from fivefold.data import conll, sequences
from fivefold.data.formats.opening import as_utf8
from fivefold.data.options import DETECT, ReadOptions
from fivefold.data.reading import table_to_apply, text_to_apply
from fivefold.learners.structured.crf.chain import Chain
from fivefold.learners.structured.parser.scorer import TreeScorer
from fivefold.learners.structured.sentence import COLUMNS, Sentence
from fivefold.learners.structured.sequences import as_list
from fivefold.metrics._sequences import attachment_score, marks_spans, span_f1_score, token_accuracy
from fivefold.model.special.structured import StructuredModel, judge, scored

TOKENS, TAGS, TEXT = "tokens", "tags", "sentence"

_SENTENCES = "\0sentences"  # the column of `Sentence`, under a name that no file has
_UNSEGMENTED = re.compile("[\u4e00-\u9fff]{10}")
_SENTENCE_ID = re.compile(r"sent(ence)?[ _.-]*(#|id|idx|index|no|num|number)?|sid|句子?(id|编?号)?", re.IGNORECASE)
_TEXTS = pl.List(pl.String)


def sentences_of(table: Table) -> list[Sentence]:
    return table.select([_SENTENCES])[0].data.tolist()


class Starts(NamedTuple):
    name: str  # of the column of ids
    rows: list[int]  # the first of each sentence
    ids: list[str]


def sentence_starts(table: Table) -> Starts | None:
    """In a table with a token a row, where an id runs down each sentence or stands only in its first row.

    A column named `sentence` may instead hold the texts, which are longer than an id such as "Sentence: 12".
    """
    for column in (one for one in table.columns if _SENTENCE_ID.fullmatch(one.name.strip())):
        found = Starts(column.name, [], [])
        for row, cell in enumerate(sequences.texts_or_lists(column)):
            if not row or cell not in ("", found.ids[-1]):
                found.rows.append(row)
                found.ids.append(cell)
        is_id = all(isinstance(one, str) and one.isascii() and len(one.split()) <= 2 for one in found.ids)
        if is_id and 0 < 2 * len(found.rows) <= table.n_rows:
            return found
    return None


@dataclass(eq=False)
class SentenceReader(Step):
    """Makes a table of sentences from CoNLL files, lines of text, lists of tokens, or a table with a column of them."""

    _kind: ClassVar[str] = "sentence_reader"
    _version: ClassVar[int] = 1

    source: str  # the column of a table's tokens
    target: str  # and of its tags; or which of CoNLL-U's columns holds them
    by_character: bool  # how to cut a text into tokens; otherwise at spaces

    def read(self, rows: Any, known_tags: Any, options: ReadOptions, warn: Warn) -> Table:
        """Without `known_tags`, the sentences should have their own."""
        if isinstance(rows, Table) and rows.has(_SENTENCES):
            return rows
        if sequences.is_list(rows):
            rows = as_list("the data", rows, "sequences")
            column = Table.of({self.source: [[] if isinstance(one, Sentence) else one for one in rows]}).columns[0]
            made = (Sentence(self._split(cell)) for cell in sequences.texts_or_lists(column))
            return self._as_table(
                [own if isinstance(own, Sentence) else other for own, other in zip(rows, made, strict=True)]
            )
        if not sequences.is_read_as_text(rows, options):
            return self._of_table(table_to_apply(rows, {}, options, warn=warn), known_tags is None)
        text = conll.text_of_file(rows, options.encoding)
        with conll.naming(rows):
            return self.read_text(text, rows, known_tags, options, warn)

    def read_text(self, text: str, name: Any, known_tags: Any, options: ReadOptions, warn: Warn) -> Table:
        if (listed := sequences.json_lists(text, name)) is not None:
            return self.read(listed, known_tags, options, warn)
        if sequences.has_header(text, self.source, name):
            return self._of_table(
                text_to_apply(text.encode(), {}, replace(options, encoding="utf-8"), warn), known_tags is None
            )
        return self._as_table(sequences.sentences_in(text, name, known_tags, self._split))

    def _split(self, cell: Any) -> list[str]:
        return cell if isinstance(cell, list) else list("".join(cell.split())) if self.by_character else cell.split()

    def _of_table(self, table: Table, is_labelled: bool) -> Table:
        if (starts := sentence_starts(table)) and starts.name != self.source:
            table = self._with_a_sentence_a_row(table, starts, is_labelled)
        tokens = list(map(self._split, sequences.texts_or_lists(table.select([self.source])[0])))
        if not is_labelled:
            return self._as_table(list(map(Sentence, tokens)), table)
        sentences = []
        for row, cell in enumerate(sequences.texts_or_lists(table.select([self.target], "target")[0])):
            own, tags = tokens[row], cell if isinstance(cell, list) else cell.split()
            own = list(own[0]) if len(own) == 1 and len(own[0]) == len(tags) else own  # Chinese, tagged by character
            if len(own) != len(tags):
                raise InputError(
                    f"row {row + 1} has {len(own):,} tokens, but {len(tags):,} of {self.target!r}; give each one"
                )
            sentences.append(Sentence(own, tags))
        return self._as_table(sentences, table)

    def _with_a_sentence_a_row(self, table: Table, starts: Starts, is_labelled: bool) -> Table:
        """Unchanged if its cells hold several tokens, as where a sentence is repeated with each of its mentions."""
        columns = [*table.select([self.source]), *table.select([self.target] * is_labelled, "target")]
        cells = {column.name: sequences.texts_or_lists(column) for column in columns}
        tokens, *tags = cells.values()
        if 2 * sum(isinstance(cell, list) or len(cell.split()) > 1 for cell in (*tags, tokens)[0]) > table.n_rows:
            return table
        if tags and "" in tags[0]:
            raise InputError(f"row {tags[0].index('') + 1:,} has no {self.target!r}; give each token its tag")
        spans = list(pairwise([*starts.rows, table.n_rows]))
        sentences = {name: [own[start:stop] for start, stop in spans] for name, own in cells.items()}
        return Table(
            [*Table.of(pl.DataFrame({starts.name: starts.ids})).columns, *Table.of(sentences).columns], len(spans)
        )

    def _as_table(self, sentences: list[Sentence], table: Table | None = None) -> Table:
        if (place := COLUMNS.get(self.target, COLUMNS["upos"])) != COLUMNS["upos"]:
            sentences = [replace(one, tags=one._column(place)) if one.lines else one for one in sentences]
        texts = (
            {}
            if table and table.has(TEXT)
            else {TEXT: pl.Series([" ".join(one.tokens) for one in sentences], dtype=pl.String)}
        )
        added = [*Table.of(pl.DataFrame(texts)).columns, *Table.of({_SENTENCES: sentences}).columns]
        return Table([*added, *(table.columns if table else ())], len(sentences))

    def _check(self) -> None:
        self._require(isinstance(self.source, str) and isinstance(self.target, str), "no columns")


@dataclass(eq=False, repr=False, kw_only=True)
class SentenceModel(StructuredModel):
    """`rows` may be a path, lists of tokens, texts with spaces between their tokens, or `Sentence`s."""

    _reader: SentenceReader
    _sample: list[str]  # the tokens of one sentence

    @property
    @abstractmethod
    def _tagger(self) -> Chain: ...

    @abstractmethod
    def _predicted(self, sentences: list[Sentence]) -> list[Sentence]: ...

    @abstractmethod
    def _written(self, sentence: Sentence) -> str:
        """As CoNLL-U."""

    @property
    def _inputs(self) -> dict[str, str]:
        return {self._reader.source: "list"}

    @property
    def _example(self) -> dict[str, Any]:
        return {self._reader.source: " ".join(self._sample)}

    def _read(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._reader.read(rows, self._tagger.tags, options, warn)

    def _read_labelled(self, rows: Any, options: ReadOptions = DETECT, warn: Warn = warn_user) -> Table:
        return self._reader.read(rows, None, options, warn)

    def _read_text(self, text: bytes, options: ReadOptions, warn: Warn) -> Table:
        return self._reader.read_text(as_utf8(text, options.encoding)[0].decode(), "", self._tagger.tags, options, warn)

    def _kept_unasked(self, source: Any, table: Table) -> list[str]:
        return [TEXT]

    def _sentences(self, table: Table, warn: Warn) -> list[Sentence]:
        sentences = sentences_of(table)
        if count := sum(any(map(_UNSEGMENTED.search, one.tokens)) for one in sentences):
            warn(
                f"{count:,} sentences seem not to be cut into words, as those in training were; put spaces between them"
            )
        return self._predicted(sentences)

    def _as_conll(self, table: Table, is_conllu: bool | None) -> str:
        """`is_conllu` is None to follow the input."""
        return "".join(map(self._written, self._sentences(table, warn_user)))

    def _check(self) -> None:
        self._require(isinstance(self._reader, SentenceReader) and isinstance(self._tagger, Chain), "a missing part")
        self._require(_all_or_no_texts(self._tagger.tags), "tags of mixed types")


def _all_or_no_texts(names: list[Any]) -> bool:
    return len({isinstance(name, str) for name in names}) < 2


def require_annotated(sentences: list[Sentence], *names: str) -> None:
    for number, sentence in enumerate(sentences, 1):
        if absent := [name for name in names if len(sentence) and getattr(sentence, name) is None]:
            line = next(
                (line for line in sentence.lines if line.startswith("# sent_id")), " ".join(sentence.tokens[:5])
            )
            raise InputError(f"sentence {number:,} ({line!r}) has no {absent[0]}; add them, or leave it out")


@dataclass(eq=False, repr=False, kw_only=True)
class TaggingModel(SentenceModel):
    """Gives each sentence a list of tags, and each tag's probability as `confidence`."""

    _kind: ClassVar[str] = "tagging_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "tagging"

    _chain: Chain
    _commonest: Hashable

    @property
    def _tagger(self) -> Chain:
        return self._chain

    def predict(self, rows: Any) -> Any:
        """A list of tags for each sentence."""
        return [one.tags for one in self._sentences(self._read(rows), warn_user)]

    def _predicted(self, sentences: list[Sentence]) -> list[Sentence]:
        tags = self._chain.best_tags([list(one.tokens) for one in sentences])
        return [replace(one, tags=own) for one, own in zip(sentences, tags, strict=True)]

    def _written(self, sentence: Sentence) -> str:
        return sentence._as_conllu({COLUMNS.get(self.target, COLUMNS["upos"]): sentence.tags})

    def _as_conll(self, table: Table, is_conllu: bool | None) -> str:
        if any(one.lines for one in sentences_of(table)) if is_conllu is None else is_conllu:
            return super()._as_conll(table, True)
        return "".join(map(conll.as_columns, self._sentences(table, warn_user)))

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        tagged, places = self._sentences(table, warn), {tag: place for place, tag in enumerate(self._chain.tags)}
        chances = self._chain.marginals([list(one.tokens) for one in tagged])[0]
        sure = [
            [min(1.0, row[places[tag]]) for row, tag in zip(own.tolist(), one.tags or (), strict=True)]
            for own, one in zip(chances, tagged, strict=True)
        ]
        return pl.DataFrame(
            [
                pl.Series("prediction", [one.tags for one in tagged], _TEXTS),
                pl.Series("confidence", sure, pl.List(pl.Float64)),
            ]
        )

    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """The baseline gives every token the commonest tag."""
        require_annotated(sentences := sentences_of(table), "tags")
        truth = [one.tags or [] for one in sentences]
        if set().union(*truth).isdisjoint(self._chain.tags) and any(truth):
            raise InputError(
                f"no tag in the data is one of the model's, such as {self._commonest!r}; check its last column"
            )
        judges = {"span_f1": judge(span_f1_score, truth)} if marks_spans(self._chain.tags) else {}
        judges["token_accuracy"] = judge(token_accuracy, truth)
        return scored(
            judges, [one.tags for one in self._predicted(sentences)], [[self._commonest] * len(one) for one in truth]
        )


@dataclass(eq=False, repr=False, kw_only=True)
class ParsingModel(SentenceModel):
    """Gives each word its head, counted from 1 with 0 for the root; and its arc's label, and a tag if it had none."""

    _kind: ClassVar[str] = "parsing_model"
    _version: ClassVar[int] = 1
    task: ClassVar[str] = "parsing"

    _scorer: TreeScorer

    @property
    def _tagger(self) -> Chain:
        return self._scorer.tagger

    def predict(self, rows: Any) -> Any:
        """A `Sentence` for each, with its tree."""
        return self._sentences(self._read(rows), warn_user)

    def _predicted(self, sentences: list[Sentence]) -> list[Sentence]:
        return self._scorer.parsed(sentences, usable_cores())

    def _written(self, sentence: Sentence) -> str:
        return str(sentence)

    def _answers(self, table: Table, warn: Warn) -> pl.DataFrame:
        parsed = self._sentences(table, warn)
        heads = pl.Series("prediction", [one.heads for one in parsed], pl.List(pl.Int64))
        return pl.DataFrame(
            [heads, *(pl.Series(name, [getattr(one, name) for one in parsed], _TEXTS) for name in ("labels", TAGS))]
        )

    def _scores(self, table: Table, warn: Warn) -> dict[str, dict[str, Any]]:
        """With the data's tags, and then with the model's own. The baseline hangs each word from the next."""
        require_annotated(truth := sentences_of(table), "heads", "labels")
        judges = {"uas": judge(attachment_score, truth), "las": judge(attachment_score, truth, labelled=True)}
        naive = [
            Sentence(one.tokens, None, [*range(2, len(one) + 1), 0][: len(one)], ["dep"] * len(one)) for one in truth
        ]
        retagged = scored(judges, self._scorer.parsed(truth, usable_cores(), retag=True), naive)
        return scored(judges, self._predicted(truth), naive) | {
            f"{name}_own_tags": one for name, one in retagged.items()
        }

    def _check(self) -> None:
        self._require(isinstance(self._scorer, TreeScorer), "no scorer")
        self._require(_all_or_no_texts(self._scorer.labels), "labels of mixed types")
        super()._check()
