"""`fivefold warmup`."""

from time import monotonic

from fivefold.cli import output
from fivefold.cli.parameters import Json


def warmup(*, json: Json = False) -> None:
    """Compile every kernel for this machine now, so that no later run waits."""
    from rich.console import Console
    from rich.progress import Progress

    from fivefold.core.warmup import compile_all

    started = monotonic()
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Compiling", total=None)
        compile_all(lambda name, done, total: progress.update(bar, description=name, completed=done, total=total))
    seconds = monotonic() - started
    if json:
        output.print_json({"seconds": round(seconds, 3)})
    else:
        output.print_lines(f"The kernels are ready ({seconds:.1f} s).")
