"""`python -m benchmarks [names]`: run the races. The exit status is 1 if any misses its "must"."""

import argparse
import pkgutil
import sys
import traceback
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Race, Scaling, Settings, compile_kernels, limit_threads


def _races_by_family() -> dict[str, list[Race | Scaling]]:
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name != "__main__"]
    return {name: races for name in names if (races := getattr(import_module(f"benchmarks.{name}"), "RACES", None))}


def _holds(race: Race | Scaling, settings: Settings) -> bool:
    """A race that breaks has failed, and the others still run."""
    try:
        return race.run(settings)
    except Exception:
        traceback.print_exc()
        return False


def main() -> int:
    families = _races_by_family()
    known = {race.name: [race] for races in families.values() for race in races} | families
    defaults = Settings()
    parser = argparse.ArgumentParser("python -m benchmarks", description="Race fivefold against its fastest peers.")
    parser.add_argument("names", nargs="*", help=f"races or families (default: all): {', '.join(known)}")
    parser.add_argument("--size", type=float, default=defaults.size, help="multiply the rows by this")
    parser.add_argument("--seed", type=int, default=defaults.seed, help="of the data")
    parser.add_argument("--runs", type=int, default=defaults.runs, help="timed runs, of which the best counts")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no race is named {unknown[0]!r}; choose from {', '.join(known)}")
    if options.size <= 0 or options.runs < 1:
        parser.error("--size and --runs must be positive")

    limit_threads()
    compile_kernels()
    settings = Settings(options.size, options.seed, options.runs)
    failed = [race.name for name in options.names or families for race in known[name] if not _holds(race, settings)]
    if failed:
        print(f"failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
