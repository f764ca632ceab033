"""The manual's pages, and the code that their Markdown holds."""

import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
_GENERATED = ROOT / "docs/reference"
PAGES = sorted([*ROOT.glob("README*.md"), *(set(ROOT.glob("docs/**/*.md")) - set(_GENERATED.glob("**/*.md")))])


class Block(NamedTuple):
    language: str  # empty for a bare fence or an indented block
    text: str
    line: int
    file: str | None  # named by `<!-- file: NAME -->` just above a block that is a file's content


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def tokens(markdown):
    return MarkdownIt("commonmark").enable("table").parse(markdown)


def blocks(markdown):
    found, file = [], None
    for token in tokens(markdown):
        if token.type in ("fence", "code_block"):
            found.append(Block(token.info.strip(), token.content, token.map[0] + 1, file))
        marked = token.type == "html_block" and re.fullmatch(r"<!-- file: (\S+) -->\s*", token.content)
        file = marked[1] if marked else None
    return found


def inline_code(markdown):
    spans = (child for token in tokens(markdown) for child in token.children or ())
    return [span.content for span in spans if span.type == "code_inline"]
