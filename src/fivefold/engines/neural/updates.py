"""How a gradient g changes the weights w, at a learning rate η.

    momentum    v ← μ v - η g;  w ← w + v, or with Nesterov's look ahead w + μ v - η g    (Sutskever and others, 2013)
    Adam        m ← β₁ m + (1 - β₁) g;  v ← β₂ v + (1 - β₂) g²;  w ← w - η m / (√v + ε)   (Kingma and Ba, 2015)

An L2 penalty is part of g. Weight decay is not: it takes η `decay` w off w (Loshchilov and Hutter, 2019).
"""

from typing import NamedTuple

from fivefold.core.kernel import subkernel
from fivefold.core.simd import load, square_root, store
from fivefold.core.spans import Float32Matrix, Float32s
from fivefold.engines.neural.lanes import LANES, flushed

MOMENTUM, NESTEROV, ADAM, ADD_UP = range(4)  # the last leaves the weights alone, and sums g into the first moment

# The rows of a `memory`, each laid out as the weights are.
WEIGHTS, AVERAGE, FIRST_MOMENT, SECOND_MOMENT = range(4)

_LEAST_SQUARE = 1e-30


class Rule(NamedTuple):
    method: int
    rate: float = 0.0
    momentum: float = 0.0  # μ or β₁
    beta_2: float = 0.0
    epsilon: float = 0.0
    l2: float = 0.0  # the penalty for each row is ½ `l2` ‖w‖²
    decay: float = 0.0
    dropout: float = 0.0
    horizon: float = 1.0  # the most steps that the running average of the weights looks back over


@subkernel
def update(
    rule: Rule, step: int, sums: Float32s, scale: float, l2: float, decay: float, memory: Float32Matrix, start: int
) -> None:
    """Take step number `step`, from 1, for the weights from `start` on, with g = `scale` `sums` + `l2` w."""
    rate, momentum, beta_2 = rule.rate, rule.momentum, rule.beta_2
    if rule.method == ADAM:  # the moments start at 0, and this undoes their bias
        rate *= (1 - beta_2 ** float(step)) ** 0.5 / (1 - momentum ** float(step))
    kept = 1 - rule.rate * decay
    lag = 1 - 1 / max(1.0, min(rule.horizon, step / 10))  # early weights are poor, and soon forgotten
    weights, average = memory[WEIGHTS][start:], memory[AVERAGE][start:]
    first_moment, second_moment = memory[FIRST_MOMENT][start:], memory[SECOND_MOMENT][start:]
    for at in range(0, len(sums), LANES):
        w, m, mean = load(weights, at, LANES), load(first_moment, at, LANES), load(average, at, LANES)
        g = flushed(load(sums, at, LANES) * scale + w * l2)
        if rule.method == ADAM:
            m = m * momentum + g * (1 - momentum)
            v = max(load(second_moment, at, LANES) * beta_2 + g * g * (1 - beta_2), _LEAST_SQUARE)
            store(second_moment, at, v)
            w = w * kept - m * rate / (square_root(v) + rule.epsilon)
        elif rule.method == ADD_UP:
            m += g
        else:
            m = m * momentum - g * rate
            w = w * kept + (m * momentum - g * rate if rule.method == NESTEROV else m)
        w = flushed(w)
        store(first_moment, at, flushed(m))
        store(weights, at, w)
        store(average, at, w + flushed(mean - w) * lag)
