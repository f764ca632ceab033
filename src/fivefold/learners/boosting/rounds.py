"""The rounds of boosting, run by a team of threads in step."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fivefold.core import deadline
from fivefold.core.team import Member, run_team
from fivefold.engines.trees.gradient.grower import Grower, GrownTree
from fivefold.learners.boosting.losses import Loss


@dataclass
class History:
    """The losses are weighted sums, before the first round and after each."""

    trees: list[GrownTree] = field(default_factory=list)
    fitted_losses: list[float] = field(default_factory=list)
    held_out_losses: list[float] = field(default_factory=list)


def boost(
    grower: Grower,
    loss: Loss,
    n_rounds: int,
    rate: float,
    seed: int,
    has_stalled: Callable[[list[float]], bool],
    goes_on: Callable[[History], bool],
) -> History:
    """Stop after `n_rounds`, at the deadline, or when `has_stalled` says so of the held-out losses.

    `goes_on` sees the history after each round, on one thread. If it says no, one more round is the last.
    """
    histories, n_outputs = [History() for _ in range(grower.team_size)], len(loss.baseline)

    def work(member: Member) -> None:
        nonlocal n_rounds
        own_grower, own_loss = grower.for_member(member), loss.for_member(member, grower.shares_rows)
        history, done, round_began = histories[member.rank], 0, deadline.now()
        while True:
            # Every member sees the same losses, but not the same clock. So the first names the last round before it
            # begins, and the others learn of it at that round's barriers.
            gradient_sum, hessian_sum, fitted, held_out = own_loss.write_gradients(0)
            history.fitted_losses.append(fitted)
            history.held_out_losses.append(held_out)
            is_wanted = member.rank != 0 or goes_on(history)
            if done == n_rounds or has_stalled(history.held_out_losses):
                return
            last_took, round_began = deadline.now() - round_began, deadline.now()
            if member.rank == 0 and (not is_wanted or deadline.remaining() < 2 * last_took):
                n_rounds = done + 1
            for output in range(n_outputs):
                if output:
                    gradient_sum, hessian_sum, _, _ = own_loss.write_gradients(output)
                tree_seed = seed + ((done * n_outputs + output) << 32)
                tree = own_grower.grow(own_loss.sheet.gradients, gradient_sum, hessian_sum, tree_seed)
                own_loss.take_step(own_grower, tree, output, rate)
                if member.rank == 0:
                    history.trees.append(GrownTree(tree.nodes.copy(), tree.listed.copy()))
            done += 1

    run_team(work, grower.team_size)
    return histories[0]
