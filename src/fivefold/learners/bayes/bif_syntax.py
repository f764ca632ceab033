"""The syntax of BIF, the interchange format for Bayesian networks, in the dialects of its writers.

    variable rain { type discrete [ 2 ] { yes, no }; }
    probability ( wet | rain ) { (yes) 0.9, 0.1; (no) 0.2, 0.8; }

JavaBayes quotes names and leaves out the commas and the bar; pgmpy leaves names with spaces or brackets bare. So lists
are kept as text here, and `readings` offers the ways to split one. A quotation mark within quotes is doubled.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, NoReturn

from fivefold.base.columns import quote
from fivefold.core.errors import InputError

_QUOTED = r'"(?:[^"]|"")*+"'
_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_SPACE = re.compile(rf"(?:[\s;]++|{_COMMENT})*+")
_BLOCK = re.compile(r"(network|variable|probability)\b", re.IGNORECASE)
_PROPERTY = re.compile(r'property\b(?:"[^"\n]*+"|[^;\n]|\n\s*+(?!\}))*+', re.IGNORECASE)
_TYPE = re.compile(r"type\s++discrete\s*+\[\s*+(\d{1,9})\s*+\]\s*+=?\s*+\{", re.IGNORECASE)
_END = re.compile(r"\}")
_QUOTED_OR_COMMENT = re.compile(rf"({_QUOTED})|{_COMMENT}")
_WORD = re.compile(rf'{_QUOTED}|[^\s,|"]++')
_PHRASE = re.compile(rf"{_QUOTED}|[^\s,|][^,|]*+")
_INTERVAL = re.compile(r"[(\[][^,()\[\]]*+,[^,()\[\]]*+[)\]]|[^\s,][^,]*+")


class Text(NamedTuple):
    """A stretch of the file without its comments."""

    text: str
    line: int

    def refuse(self, problem: str) -> NoReturn:
        raise InputError(f"line {self.line}: {problem}")


class Variable(NamedTuple):
    name: Text
    n_states: int
    states: Text


class Probability(NamedTuple):
    family: Text
    entries: list[Text]


def parse(text: str) -> tuple[list[Variable], list[Probability]]:
    """The network's name and all properties are passed over."""
    if text.lstrip().startswith("<"):
        raise InputError("it is XML, such as XMLBIF; export the network as plain BIF")
    scanner, variables, probabilities = _Scanner(text), [], []
    while scanner.has_more():
        keyword = (scanner.take(_BLOCK) or scanner.refuse("'network', 'variable' or 'probability'"))[0].lower()
        head = scanner.until("{")
        if keyword == "variable":
            types = [scanner.states() for _ in scanner.statements()]
            if len(types) != 1:
                head.refuse(f"variable {quote(head.text)} needs one line such as 'type discrete [ 2 ] {{ yes, no }};'")
            variables.append(Variable(Text(unquoted(head.text), head.line), *types[0]))
        else:
            entries = [scanner.until(";") for _ in scanner.statements()]
            if keyword == "probability":
                probabilities.append(Probability(head, entries))
    return variables, probabilities


def readings(text: str) -> Iterator[list[str]]:
    """A list split at its commas; at spaces too; and at commas outside intervals such as (0, 1]."""
    for pattern in (_PHRASE, _WORD, _INTERVAL):
        yield [unquoted(item.strip()) for item in pattern.findall(text)]


def unquoted(name: str) -> str:
    return name[1:-1].replace('""', '"') if name.startswith('"') and re.fullmatch(_QUOTED, name) else name


def quoted(name: str) -> str:
    """Only where needed, since not every reader takes quotes."""
    return name if re.fullmatch(r"[\w.+\-<>=?]+", name) else '"' + name.replace('"', '""') + '"'


@cache
def _up_to(end: str) -> re.Pattern[str]:
    # A list of states may hold a semicolon, and the last entry of a block may lack one.
    stops, ending = ("{}", r"\}") if end == "}" else ("{};", r"\{" if end == "{" else r";|(?=\})")
    return re.compile(rf'((?:[^{stops}"/]++|{_QUOTED}|{_COMMENT}|/)*+)(?:{ending})')


class _Scanner:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._line = re.sub(r"\r\n?", "\n", text), 0, 1

    def has_more(self) -> bool:
        self._advance(_SPACE)
        return self._at < len(self._text)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return self._advance(pattern) if self.has_more() else None

    def until(self, end: str) -> Text:
        self.has_more()
        line, found = self._line, self.take(_up_to(end)) or self.refuse(f"{end!r} to end this")
        text = _QUOTED_OR_COMMENT.sub(lambda part: part[1] or " ", found[1]) if "/" in found[1] else found[1]
        return Text(text.strip(), line)

    def statements(self) -> Iterator[None]:
        """Stop before each statement of a block but its properties, and pass its closing brace."""
        while not self.take(_END):
            if not self.has_more():
                self.refuse("'}'")
            if not self.take(_PROPERTY):
                yield

    def states(self) -> tuple[int, Text]:
        return int((self.take(_TYPE) or self.refuse("'type discrete [ count ] {'"))[1]), self.until("}")

    def refuse(self, wanted: str) -> NoReturn:
        found = self._text[self._at : self._at + 80].partition("\n")[0]
        problem = f"found {quote(found)}; correct it" if found else "the file ends; it may be cut short"
        Text(found, self._line).refuse(f"expected {wanted}, but {problem}")

    def _advance(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self._text, self._at):
            self._at, self._line = found.end(), self._line + found[0].count("\n")
        return found
