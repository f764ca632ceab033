"""The contest's result: every loss, the mean ranks, and our loss as a share of each peer's."""

import math
from statistics import geometric_mean

from scipy.stats import rankdata

from benchmarks.contest.contestants import OURS, OURS_HURRIED, PEERS

Losses = dict[str, dict[str, float | None]]  # by table and contestant; None for a failure


def mean_ranks(losses: Losses, names: list[str]) -> dict[str, float]:
    """A failure ranks last."""
    rows = [[math.inf if row[name] is None else row[name] for name in names] for row in losses.values()]
    return dict(zip(names, rankdata(rows, axis=1).mean(axis=0), strict=True))


def share(losses: Losses, ours: str, peer: str) -> float:
    """The geometric mean of our loss over the peer's, on the tables where the peer ran."""
    pairs = [(row[ours], row[peer]) for row in losses.values()]
    ratios = [math.inf if own is None else own / other for own, other in pairs if other is not None]
    return geometric_mean(ratios) if ratios else math.nan


def print_standings(losses: Losses) -> None:
    peers = [peer.name for peer in PEERS]
    names, ranks = [OURS.name, OURS_HURRIED.name, *peers], mean_ranks(losses, [OURS.name, *peers])
    lines = [["table", *names], ["---"] * (len(names) + 1)]
    for table, row in losses.items():
        lines.append([table, *("failed" if row[name] is None else f"{row[name]:.5g}" for name in names)])
    lines.append(["mean rank", *(f"{ranks[name]:.2f}" if name in ranks else "" for name in names)])
    for ours in names[:2]:
        lines.append([f"{ours} / peer", "", "", *(f"{share(losses, ours, peer):.3f}" for peer in peers)])
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
