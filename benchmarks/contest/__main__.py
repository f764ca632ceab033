"""python -m benchmarks.contest TABLES: run whoever has not run yet on each table, and print the standings.

TABLES is a folder whose index.json lists each table's name, file, target and task. Pin the process to two cores.
"""

import argparse
from pathlib import Path

from benchmarks.contest.contestants import OURS, OURS_HURRIED, PEERS, log_of, predictions_of, run
from benchmarks.contest.standings import print_standings
from benchmarks.contest.tables import split_tables


def main() -> None:
    everyone = (OURS, OURS_HURRIED, *PEERS)
    parser = argparse.ArgumentParser(prog="python -m benchmarks.contest", description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+", default=[], metavar="TABLE")
    parser.add_argument("--again", nargs="+", default=[], choices=[one.name for one in everyone], help="rerun these")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--work", type=Path, default=Path(".contest"), help="for environments, splits and results")
    given = parser.parse_args()
    work = given.work.resolve()
    losses: dict[str, dict[str, float | None]] = {}
    for table in split_tables(given.tables, work, given.seed, given.only):
        losses[table.name] = {}
        for contestant in everyone:
            if contestant.name in given.again or not log_of(contestant, table).exists():
                print(f"{table.name}: {contestant.name}", flush=True)
                run(contestant, table, work)
            predictions = predictions_of(contestant, table)
            losses[table.name][contestant.name] = table.loss(predictions) if predictions.exists() else None
    print_standings(losses)


if __name__ == "__main__":
    main()
