"""One step of temporal-difference learning with eligibility traces (Sutton and Barto, 2018, chapter 12).

    δ = reward + discount · next value − Q(s, a)        Q += rate · δ · trace

The next value is that of the best action for Q-learning, of the action taken for Sarsa, and of the state for
prediction. It is 0 after termination; an episode that is only cut short keeps it. A trace is 1 for the last pair and
fades by discount · λ at each step; a pair that recurs has its trace replaced. Q-learning drops the traces when it
explores (Watkins, 1989).
"""

from typing import Any, NamedTuple

from fivefold.core.kernel import inline, kernel, subkernel
from fivefold.core.random import below, uniform
from fivefold.core.spans import Float64Matrix, Float64s, Int64Matrix, Int64s
from fivefold.learners.reinforcement.coding import Coder, encode
from fivefold.learners.reinforcement.transitions import World

Q_LEARNING, SARSA, PREDICTION = range(3)
N_STEPS, N_TRACED, N_DRAWS = range(3)


class Mind(NamedTuple):
    """An agent while it learns. The kernels update its table, and all the arrays after that."""

    method: int
    coder: Coder
    table: Float64Matrix  # (rows, actions); for prediction, one column
    discount: float
    fading: float  # of a trace at each step: discount · λ
    seed: int
    counts: Int64s  # by the three names above
    rows: Int64Matrix  # (traced steps and one more, tilings): a ring, by the number of the step
    actions: Int64s  # likewise
    last_steps: Int64Matrix  # for each cell of the table, when it was last used
    values: Float64s  # room for those of one state


@inline
def _next_draw(mind: Mind) -> int:
    mind.counts[N_DRAWS] += 1
    return mind.counts[N_DRAWS]


@inline
def _choose(mind: Mind, rows: Any, epsilon: float) -> tuple[int, float]:
    """An action, and the best value. Ties are broken at random, so that an agent that knows nothing wanders."""
    values, best, n_best = mind.values, -1e308, 0
    for action in range(len(values)):
        value = 0.0
        for tiling in range(len(rows)):
            value += mind.table[rows[tiling], action]
        values[action], n_best = value, 1 if value > best else n_best + (value == best)
        best = max(best, value)
    if len(values) > 1 and uniform(mind.seed, _next_draw(mind)) < epsilon:
        return below(mind.seed, _next_draw(mind), len(values)), best
    skipped = below(mind.seed, _next_draw(mind), n_best) if n_best > 1 else 0
    for action in range(len(values)):
        skipped -= values[action] == best
        if skipped < 0:
            return action, best
    return 0, best


@kernel
def begin(mind: Mind, state: Float64s, epsilon: float) -> int:
    """Returns the first action of an episode."""
    mind.counts[N_STEPS] += 1
    slot = mind.counts[N_STEPS] & (len(mind.rows) - 1)
    encode(mind.coder, state, mind.rows[slot])
    mind.counts[N_TRACED], mind.actions[slot] = 0, _choose(mind, mind.rows[slot], epsilon)[0]
    return mind.actions[slot]


@kernel
def learn(mind: Mind, state: Float64s, reward: float, terminated: bool, rate: float, epsilon: float) -> int:
    """From the reward of the last action, and the state that it led to. Returns the next action."""
    step, ring, table = mind.counts[N_STEPS], len(mind.rows) - 1, mind.table
    rows, action, value = mind.rows[step & ring], mind.actions[step & ring], 0.0
    for tiling in range(len(rows)):
        value += table[rows[tiling], action]
        mind.last_steps[rows[tiling], action] = step
    encode(mind.coder, state, mind.rows[(step + 1) & ring])
    chosen, best = _choose(mind, mind.rows[(step + 1) & ring], epsilon)
    ahead = 0.0 if terminated else best if mind.method == Q_LEARNING else mind.values[chosen]
    change = rate / len(rows) * (reward + mind.discount * ahead - value)
    n_traced = min(mind.counts[N_TRACED] + 1, ring)
    for earlier in range(step, step - n_traced, -1):
        rows, action = mind.rows[earlier & ring], mind.actions[earlier & ring]
        for tiling in range(len(rows)):
            if mind.last_steps[rows[tiling], action] == earlier:  # if not, a later use has replaced its trace
                table[rows[tiling], action] += change
        change *= mind.fading
    explores = mind.method == Q_LEARNING and mind.values[chosen] < best
    mind.counts[N_STEPS], mind.counts[N_TRACED] = step + 1, n_traced * (not explores)
    mind.actions[(step + 1) & ring] = chosen
    return chosen


@subkernel
def _drawn(mind: Mind, totals: Float64s) -> int:
    """By running totals of chances."""
    low, high, wanted = 0, len(totals) - 1, uniform(mind.seed, _next_draw(mind)) * totals[len(totals) - 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if totals[middle] <= wanted else (low, middle)
    return low


class Episodes(NamedTuple):
    rates: Float64s
    epsilons: Float64s
    returns: Float64s  # the sum of each one's rewards
    lengths: Int64s


@kernel
def run_episodes(
    mind: Mind,
    world: World,
    policy: Float64Matrix,
    limit: int,
    episodes: Episodes,
    first: int,
    most_steps: int,
    state: Float64s,
) -> int:
    """From the `first` episode until `most_steps` are made, write each one's return and length. Returns the next.

    `policy` is (states, actions) of running totals of chances, or empty if the mind chooses. `state` is room for one.
    """
    moves, stop = world.transitions, mind.counts[N_STEPS] + most_steps
    for episode in range(first, len(episodes.rates)):
        if mind.counts[N_STEPS] >= stop:
            return episode
        here = state[0] = world.first_states[_drawn(mind, world.first_shares)]
        action, total = begin(mind, state, episodes.epsilons[episode]), 0.0
        for step in range(limit):
            pair = here * moves.n_actions + (_drawn(mind, policy[here]) if len(policy) else action)
            outcome, last = moves.starts[pair], moves.starts[pair + 1] - 1
            left = uniform(mind.seed, _next_draw(mind)) if outcome < last else 0.0
            while outcome < last and left >= moves.chances[outcome]:
                left, outcome = left - moves.chances[outcome], outcome + 1
            here = state[0] = moves.states[outcome]
            reward, terminated = moves.rewards[outcome], moves.ends[outcome] != 0
            action = learn(mind, state, reward, terminated, episodes.rates[episode], episodes.epsilons[episode])
            total, episodes.lengths[episode] = total + reward, step + 1
            if terminated:
                break
        episodes.returns[episode] = total
    return len(episodes.rates)
