"""A sentence, with whatever is known of its tags and its tree."""

from dataclasses import dataclass, field
from typing import Any

from fivefold.core.errors import InputError

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)  # the columns of CoNLL-U
COLUMNS = {"upos": UPOS, "xpos": XPOS, "feats": FEATS, "deprel": DEPREL}  # that a tagger may learn


@dataclass
class Sentence:
    """A sentence's `tokens`, with their `tags`, their `heads` and the `labels` of those arcs, where known.

    `heads` count the tokens from 1, with 0 for the root. `lines` are those of the file that it came from, whose
    comments, multiword tokens and other columns are kept. `str` gives CoNLL-U, and `draw` the tree as text.
    """

    tokens: list[str]
    tags: list[str] | None = None
    heads: list[int] | None = None
    labels: list[str] | None = None
    lines: list[str] = field(default_factory=list, repr=False, compare=False)

    def __post_init__(self) -> None:
        if isinstance(self.tokens, str) or not all(isinstance(token, str) for token in self.tokens):
            raise InputError(f"a sentence's tokens must be a list of texts, not {self.tokens!r:.60}")
        for name in ("tags", "heads", "labels"):
            if (own := getattr(self, name)) is not None and len(own) != len(self.tokens):
                raise InputError(f"a sentence has {len(self.tokens):,} tokens, but {len(own):,} {name}")

    def __len__(self) -> int:
        return len(self.tokens)

    def __str__(self) -> str:
        return self._as_conllu({UPOS: self.tags, HEAD: self.heads, DEPREL: self.labels})

    def _column(self, place: int) -> list[str] | None:
        return column_of([row for line in self.lines if (row := line.split("\t"))[ID].isdecimal()], place)

    def _as_conllu(self, columns: dict[int, Any]) -> str:
        """With these columns in place of the file's own. A tab or a line's end within a cell becomes a space."""
        rows = [line.split("\t") for line in self.lines] or [[str(at), *"_" * 9] for at in range(1, len(self) + 1)]
        words = [row for row in rows if row[ID].isdecimal()]
        if len(words) != len(self):
            raise InputError("a sentence's tokens no longer match its lines; make a new Sentence of them")
        for column, values in {FORM: self.tokens, **columns}.items():
            for row, value in zip(words, values or (), strict=False):
                row[column] = " ".join(str(value).replace("\t", " ").splitlines()) or "_"
        return "".join("\t".join(row) + "\n" for row in rows) + "\n" * bool(rows)

    def draw(self) -> str:
        """The tree as text, with each word under its head."""
        if self.heads is None or (fault := fault_of_tree(self.heads)):
            raise InputError(f"the sentence has no tree to draw: {'parse it first' if self.heads is None else fault}")
        below: list[list[int]] = [[] for _ in range(len(self) + 1)]
        for word, head in enumerate(self.heads, 1):
            below[head].append(word)
        lines, waiting = [], [(word, "", "") for word in below[0]]
        while waiting:
            word, branch, stem = waiting.pop()
            notes = [own[word - 1] for own in (self.tags, self.labels) if own]
            lines.append(" ".join([f"{branch}{self.tokens[word - 1]}", *[f"({', '.join(notes)})"] * bool(notes)]))
            for place, child in enumerate(reversed(below[word])):
                waiting.append((child, stem + ("├─ " if place else "└─ "), stem + ("│  " if place else "   ")))
        return "\n".join(lines)


def column_of(words: list[list[str]], place: int) -> list[str] | None:
    cells = [word[place] for word in words]
    return None if cells and set(cells) <= {"_", ""} else cells


def fault_of_tree(heads: list[int]) -> str | None:
    """Why these heads are not one rooted tree."""
    if stray := [word for word, head in enumerate(heads, 1) if head not in range(len(heads) + 1)]:
        return f"the head of word {stray[0]}, {heads[stray[0] - 1]!r}, is not a word of the sentence"
    if heads and (n_roots := list(heads).count(0)) != 1:
        return f"{n_roots} words have the head 0, and one must"
    above = [0, *heads]
    for _ in range(len(heads).bit_length()):  # each pass doubles how far up it looks
        above = [above[head] for head in above]
    return f"the heads go round in a circle at word {max(above)}" if any(above) else None
