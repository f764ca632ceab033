"""The section on how to repeat a run, as a command and as Python."""

import os
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import fivefold
from fivefold.report.page.blocks import Code, Figure, Section
from fivefold.report.page.case import Case
from fivefold.report.page.language import Language

_POSITIONAL = {"model": "MODEL", "data": "DATA"}
_REPORT = "report.html"


def repeat_model(case: Case, say: Language) -> Section:
    model, figures = case.model, []
    if case.given is not None:
        options = _plain(case.given.options)
        python = f"model = ff.load({_literal(options['model'], 'MODEL')})\n"
        python += f"model.report({_REPORT!r}, {_literal(options['data'], 'DATA')}{_lang(say)})"
        figures += _both("evaluate", options, python, say)
    known = {} if model._evidence is None else model._evidence.options
    stored: dict[str, Any] = {
        "target": model.target,
        "metric": model.metric,
        "weight": model._weight,
        "group": model._group,
    }
    stored |= {"positive": model.positive, "cost": model.cost}
    options = _plain({"data": None, "target": model.target} | (known or stored))
    if "test" in known:
        options.setdefault("test", None)
    if model._reader.media is not None:
        del options["target"]
    figures += _both(
        "train", options, f"model = ff.train({_arguments(options)})\nmodel.report({_REPORT!r}{_lang(say)})", say
    )
    lead = say.sentences(
        say("repeat-version", version=fivefold.__version__),
        say("repeat-unstored") if not known else say("repeat-timed") * ("trials" not in known or "time" in known),
        say("repeat-capitals") * (None in options.values() or any("MODEL" in one.body.text for one in figures)),
    )
    return Section("repeat", lead, figures)


def repeat_profile(options: Mapping[str, Any], say: Language) -> Section:
    options = _plain(options)
    figures = _both("profile", options, f"print(ff.profile({_arguments(options)}))", say)
    return Section("repeat", say("repeat-version", version=fivefold.__version__), figures)


def repeat_command(command: str, options: Mapping[str, Any], say: Language) -> Section:
    figure = _in_a_shell(command, _plain(options), say)
    return Section("repeat", say("repeat-version", version=fivefold.__version__), [figure])


def _in_a_shell(command: str, options: dict[str, Any], say: Language) -> Figure:
    words = ["fivefold", command, *_words(options), "--report", _REPORT, *["--lang", say.code] * (say.code != "en")]
    return Figure(say(f"repeat-{command}"), say("in-a-shell"), Code(shlex.join(words)))


def _both(command: str, options: dict[str, Any], python: str, say: Language) -> list[Figure]:
    return [
        _in_a_shell(command, options, say),
        Figure(say(f"repeat-{command}"), say("in-python"), Code(f"import fivefold as ff\n\n{python}")),
    ]


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given, as values that Python can read back. A table that is in no file stands as None."""
    plain: dict[str, Any] = {}
    for name, value in options.items():
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if name in _POSITIONAL:
            plain[name] = value if isinstance(value, str) else None
        elif value is not None and (value is not False or name == "positive"):
            if isinstance(value, np.generic | np.ndarray):
                value = value.tolist()
            is_many = hasattr(value, "__iter__") and not isinstance(value, str | Mapping)
            plain[name] = list(map(str, value)) if is_many else value
    return plain


def _words(options: dict[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name in _POSITIONAL:
            yield value or _POSITIONAL[name]
        elif value is True and name != "positive":
            yield flag
        else:
            if isinstance(value, Mapping):
                value = ",".join(f"{key}={price}" for key, price in value.items())
            elif name == "models" and isinstance(value, list):
                value = ",".join(value)
            for one in value if isinstance(value, list) else [name.upper() if value is None else str(value)]:
                yield from [f"{flag}={one}"] if one.startswith("-") else [flag, one]


def _arguments(options: dict[str, Any]) -> str:
    return ", ".join(f"{name}=" * (name != "data") + _literal(value, name.upper()) for name, value in options.items())


def _literal(value: Any, stand_in: str) -> str:
    return stand_in if value is None else repr(value)


def _lang(say: Language) -> str:
    return f", lang={say.code!r}" * (say.code != "en")
