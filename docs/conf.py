"""Sphinx's settings, for `make docs`. The source folder is the whole checkout, so that the READMEs are pages too."""

import re
import sys
from pathlib import Path

import fivefold

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS))

project = html_title = "fivefold"
release = fivefold.__version__
extensions = ["myst_parser"]
root_doc = "docs/index"
include_patterns = ["README*.md", "docs/**.md"]
exclude_patterns = [".*", "build", "src", "tests"]
myst_heading_anchors = 3
smartquotes = False  # which would turn the two hyphens of an option into a dash
toc_object_entries = False  # each object has a heading of its own
maximum_signature_line_length = 100
html_theme = "furo"
html_show_copyright = html_copy_source = False


def _menu(caption, pages):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def _add_menus(app, name, source):
    """From the index's own sections, so that it stays plain Markdown. Sphinx warns of any page that is in no menu."""
    if name == root_doc:
        for caption, section in re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", source[0], flags=re.MULTILINE | re.DOTALL):
            if rows := re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, flags=re.MULTILINE):
                source[0] += _menu(caption, [f"{title} <{page}>" for title, page in rows])
        source[0] += _menu("Reference", [f"reference/{page}" for page in app.reference_pages])


def setup(app):
    from write_reference import write_reference

    app.reference_pages = write_reference(DOCS / "reference")
    app.connect("source-read", _add_menus)
