"""Drawing users' text as it is: never as mathematics, and in a font that has its characters."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.text import Text

from fivefold.core.errors import warn_user

# Families of Linux, Windows and macOS, best first.
_CJK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans SC", "Source Han Sans SC", "Source Han Sans CN", "Microsoft YaHei"),
    *("PingFang SC", "Hiragino Sans GB", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Noto Sans CJK JP", "SimHei"),
    *("Microsoft JhengHei", "Heiti TC", "Arial Unicode MS", "Droid Sans Fallback", "SimSun", "Malgun Gothic"),
)
_CJK_FILES = re.compile("cjk|notosanssc|sourcehan|wqy|msyh|simhei|pingfang|fallback", re.IGNORECASE)


def keep_as_text(texts: Sequence[Text]) -> None:
    """Warns once if no installed font has some of the characters."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
    foreign = [text for text in texts if not text.get_text().isascii()]
    missing = {character for text in foreign for character in _lacking(text.get_fontproperties(), text.get_text())}
    fallbacks = []
    for family in _installed_families() if missing else ():
        still_missing = _lacking(FontProperties(family=[family]), "".join(missing))
        if still_missing != missing:
            fallbacks.append(family)
        if not (missing := still_missing):
            break
    for text in foreign:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *fallbacks])))
    if missing:
        warn_user(
            f"no font was found for {''.join(sorted(missing)[:8])!r}, so the chart shows boxes there; install one "
            "(for Chinese, Noto Sans CJK: apt install fonts-noto-cjk), or add one to matplotlib's font.family"
        )


def _lacking(properties: FontProperties, text: str) -> set[str]:
    missing = set(text) - {"\n"}
    for family in properties.get_family():
        one = properties.copy()
        one.set_family(family)
        with suppress(ValueError):  # the user's settings name a font that is not installed
            font = font_manager.get_font(font_manager.findfont(one, fallback_to_default=False))
            missing = {character for character in missing if not font.get_char_index(ord(character))}
    return missing


def _installed_families() -> Iterator[str]:
    _add_new_fonts()
    installed = set(fontManager.get_font_names())
    return (family for family in _CJK_FAMILIES if family in installed)


@cache
def _add_new_fonts() -> None:
    """Matplotlib lists the fonts once, on its first import ever, and so misses those installed on our advice."""
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        if _CJK_FILES.search(Path(path).name):
            with suppress(OSError, RuntimeError):
                fontManager.addfont(path)
