"""The `fivefold` command. Each command's file parses, calls and prints, and imports what is slow only when it runs."""

import errno
import sys
from pathlib import Path
from typing import Any

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import fivefold
from fivefold.cli import output
from fivefold.cli.algorithms import algorithms
from fivefold.cli.evaluate import evaluate
from fivefold.cli.explain import explain
from fivefold.cli.export import export
from fivefold.cli.flags import refuse_fractions
from fivefold.cli.models import models_app
from fivefold.cli.monitor import monitor
from fivefold.cli.predict import predict
from fivefold.cli.profile import profile
from fivefold.cli.reinforce import reinforce
from fivefold.cli.serve import serve
from fivefold.cli.train import train
from fivefold.cli.unsupervised.anomalies import anomalies
from fivefold.cli.unsupervised.baskets import baskets
from fivefold.cli.unsupervised.cluster import cluster
from fivefold.cli.unsupervised.density import density
from fivefold.cli.unsupervised.reduce import reduce
from fivefold.cli.warmup import warmup
from fivefold.core.errors import InputError

_BAD_INPUT = 2
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED = 130
_PIPE_CLOSED = 141
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _app() -> App:
    app = App(
        name="fivefold",
        help="Classical machine learning, from a table to a model. Try: fivefold train iris --time 5",
        version=fivefold.__version__,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), json_list=False),
        config=refuse_fractions,
        print_error=False,
        exit_on_error=False,
        suppress_keyboard_interrupt=False,
        result_action="return_value",
    )
    commands: list[Any] = [profile, train, predict, evaluate, explain, models_app(), serve, monitor, export]
    commands += [cluster, reduce, density, anomalies, baskets, reinforce, algorithms, warmup]
    for position, command in enumerate(commands):
        app.command(command)
        app[command.name[0] if isinstance(command, App) else command.__name__].sort_key = position
    return app


def main(arguments: list[str] | None = None) -> int:
    """Run a command and give its exit status. A bug of ours is left to raise, which exits with 1."""
    with output.standard_streams():
        return _run(arguments)


def _run(arguments: list[str] | None) -> int:
    try:
        Path.cwd()
    except FileNotFoundError:
        return _refuse("the working folder no longer exists; change to one that does")
    try:
        with output.messages_on_stderr():
            status = _app()(arguments)
        sys.stdout.flush()
    except UnusedCliTokensError as error:
        stray = " ".join(error.unused_tokens or ())
        return _refuse(f"{stray!r} belongs to no option; give each value its own, and quote a name that has spaces")
    except CycloptsError as error:
        error.verbose = False
        return _refuse(f"{error} See --help.")
    except InputError as error:
        return _refuse(str(error))
    except MemoryError:
        return _refuse("there is not enough memory for this table; use fewer rows or columns")
    except KeyboardInterrupt:
        output.say("fivefold: interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED
    except SystemExit as ending:  # which is how rich, printing the help, answers a closed pipe
        if not isinstance(ending.__context__, BrokenPipeError):
            raise
        return _PIPE_CLOSED
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        return _refuse(f"cannot write{f' {error.filename!r}' if error.filename else ''}: {error.strerror}")
    return status or 0


def _refuse(message: str) -> int:
    output.say(f"fivefold: error: {' '.join(message.splitlines())}")
    return _BAD_INPUT
