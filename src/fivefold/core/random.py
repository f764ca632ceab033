"""Random numbers for kernels, as a function of a seed and a position: SplitMix64 (Steele, Lea and Flood, 2014).

There is no state, so a draw does not depend on which thread makes it, or on what was drawn before.
"""

import numpy as np

from fivefold.core.kernel import inline


@inline
def draw(seed: int, position: int) -> int:
    """64 random bits, which also serve as the seed of another stream."""
    bits = np.uint64(seed) + (np.uint64(position) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inline
def uniform(seed: int, position: int) -> float:
    """A number in [0, 1)."""
    return (draw(seed, position) & (2**53 - 1)) * 2.0**-53


@inline
def below(seed: int, position: int, limit: int) -> int:
    """A whole number in [0, limit)."""
    return int(uniform(seed, position) * limit)
