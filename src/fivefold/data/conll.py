"""Files of sentences: CoNLL-U (universaldependencies.org/format.html), and CoNLL's columns of a token and its tag."""

import re
from collections.abc import Callable, Iterable, Iterator

from fivefold.base.columns import quote
from fivefold.core.errors import InputError
from fivefold.data.files import FilePath, replacing
from fivefold.data.formats.opening import as_utf8
from fivefold.data.formats.packing import unpacked
from fivefold.data.reading import content_of, naming
from fivefold.learners.structured.sentence import DEPREL, FORM, HEAD, ID, UPOS, Sentence, column_of, fault_of_tree

Block = list[tuple[int, str]]  # lines, each with its number

_OTHER_ID = re.compile(r"[0-9]{1,9}[-.][0-9]{1,9}")  # a multiword token, or an empty node
_WORD_LINE = re.compile(r"^1(-[0-9]+)?\t([^\t\n]*\t){5,}", re.MULTILINE)
_COMMENT = re.compile(r"# ([\w.-]+ ?=|newdoc\b|newpar\b)")
_HEADING = re.compile(
    r"(words?|tokens?|form|chars?|字|字符|词|词语)\s(.*\s)?(\w*(tag|label)s?|[ux]?pos|ner|标签|标注|词性)"
)


def read_conllu(path: FilePath, *, encoding: str | None = None) -> list[Sentence]:
    """The sentences of a CoNLL-U file, compressed or not. A column that is `_` throughout a sentence is None."""
    return _of_file(path, encoding, conllu_sentences)


def read_conll(path: FilePath, *, encoding: str | None = None) -> list[Sentence]:
    """The sentences of a file with a token and, last, its tag on each line, and an empty line after each sentence."""
    return _of_file(path, encoding, column_sentences)


def write_conllu(sentences: Iterable[Sentence], path: FilePath) -> None:
    """Write UTF-8, wholly or not at all. Comments, multiword tokens and other columns that were read are kept."""
    sentences = list(sentences)
    if not all(isinstance(sentence, Sentence) for sentence in sentences):
        raise InputError("write_conllu takes a list of Sentence, and then the path")
    content = "".join(map(str, sentences)).encode()
    with replacing(path) as file:
        file.write(content)


def text_of_file(path: FilePath, encoding: str | None) -> str:
    raw = content_of(path)
    with naming(path):
        return as_utf8(unpacked(raw), encoding)[0].decode()


def _of_file(path: FilePath, encoding: str | None, read: Callable[[str], list[Sentence]]) -> list[Sentence]:
    text = text_of_file(path, encoding)
    with naming(path):
        return read(text)


def lines_of(text: str) -> list[str]:
    """Not by `splitlines`, which would also cut at characters that a token may hold."""
    return re.split(r"\r\n|\r|\n", text)


def _blocks(text: str) -> Iterator[Block]:
    block: Block = []
    for number, line in enumerate([*lines_of(text), ""], 1):
        if line.strip(" \t"):
            block.append((number, line))
        elif block:
            yield block
            block = []


def looks_like_conllu(text: str) -> bool:
    return bool(_WORD_LINE.search(text[:100_000]))


def conllu_sentences(text: str) -> list[Sentence]:
    return [_conllu_sentence(block) for block in _blocks(text)]


def _conllu_sentence(block: Block) -> Sentence:
    words, numbers = list[list[str]](), list[int]()
    for number, line in block:
        if line.startswith("#"):
            continue
        if len(cells := line.split("\t")) != 10:
            raise InputError(f"line {number:,} has {len(cells)} columns between tabs, and CoNLL-U has 10; correct it")
        if _OTHER_ID.fullmatch(cells[ID]):
            continue
        if cells[ID] != str(len(words) + 1):
            advice = "put an empty line before each sentence" if cells[ID] == "1" else "correct it"
            raise InputError(f"line {number:,} has the id {quote(cells[ID])} where {len(words) + 1} is due; {advice}")
        words.append(cells)
        numbers.append(number)
    tags, heads, labels = (column_of(words, place) for place in (UPOS, HEAD, DEPREL))
    for number, head in zip(numbers, heads or (), strict=False):
        if not (re.fullmatch("[0-9]{1,9}", head) and int(head) <= len(words)):
            raise InputError(f"line {number:,}: the head {quote(head)} is not a word of its sentence, or 0; correct it")
    tree = None if heads is None else list(map(int, heads))
    if tree and (fault := fault_of_tree(tree)):
        raise InputError(f"the sentence at line {numbers[0]:,} is not a tree: {fault}; correct it")
    return Sentence([word[FORM] for word in words], tags, tree, labels, [line for _, line in block])


def as_columns(sentence: Sentence) -> str:
    pairs = zip(sentence.tokens, sentence.tags or (), strict=True)
    return "".join(re.sub(r"[\t\r\n]", " ", token) + f"\t{tag}\n" for token, tag in pairs) + "\n"


def heading_of(text: str) -> list[str]:
    """The names, such as word and tag, over columns that have a token a line and empty lines between sentences."""
    first, *rest = lines_of(text[:100_000].strip())
    if "" not in rest or not _HEADING.fullmatch(first.strip().lower()):
        return []
    names, widths = first.split(), [len(line.split()) for line in rest if line.strip()]
    return names if 2 * widths.count(len(names)) > len(widths) else []


def column_sentences(text: str) -> list[Sentence]:
    """Columns are between tabs, or else spaces. A file of one column has no tags; one that counts tokens is skipped."""
    blocks = [[one for one in block if not one[1].startswith("-DOCSTART-")] for block in _blocks(text)]
    if heading_of(text):
        del blocks[0][0]
    width = next((len(_cells(line)) for block in blocks for _, line in block if not line.startswith("#")), None)
    tables = []
    for block in blocks:
        while block and _is_comment(block[0][1], width):
            del block[0]
        rows = [_cells(line) for _, line in block]
        for (number, _), cells in zip(block, rows, strict=True):
            if len(cells) != (width := width or len(cells)):
                raise InputError(f"line {number:,} has {len(cells)} columns, but others have {width}; correct it")
        tables += [rows] * bool(rows)
    is_counted = (width or 0) > 2 and any(
        all(cells[0] == str(at) for rows in tables for at, cells in enumerate(rows, first)) for first in (0, 1)
    )
    return [
        Sentence([cells[is_counted] for cells in rows], [cells[-1] for cells in rows] if width != 1 else None)
        for rows in tables
    ]


def _is_comment(line: str, width: int | None) -> bool:
    """A sentence may also start with the token #."""
    return bool(_COMMENT.match(line)) or (bool(re.match(r"# .*\S\s+\S", line)) and len(_cells(line)) != width)


def _cells(line: str) -> list[str]:
    """In a file of characters, the token may itself be a space."""
    cells = line.rstrip(" \t").split("\t") if "\t" in line.rstrip(" \t") else re.findall("[^ \t]+", line)
    return [" ", *cells] if line.startswith("  ") and len(cells) == 1 else cells
