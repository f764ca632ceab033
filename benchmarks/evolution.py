"""Symbolic regression: how often the defaults recover a known formula, judged on twice the training range."""

import resource
import sys
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import Settings, _in_new_process


class Law(NamedTuple):
    formula: str  # of x, y, z, w and v
    low: float
    high: float
    rows: int
    n_columns: int = 1
    noise: float = 0.0  # as a share of the target's standard deviation; only in training

    def draw(self, random: np.random.Generator, rows: int, stretch: float) -> tuple[Any, Any]:
        """A range that starts at 0 or above stretches upwards only."""
        low = self.low * stretch if self.low < 0 else self.low
        X = random.uniform(low, low + stretch * (self.high - self.low), (rows, self.n_columns))
        return X, eval(self.formula, vars(np) | dict(zip("xyzwv", X.T, strict=False)))


# Uy, Hoai, O'Neill, McKay and Galván-López (2011).
NGUYEN = {
    "1": Law("x**3 + x**2 + x", -1, 1, 20),
    "2": Law("x**4 + x**3 + x**2 + x", -1, 1, 20),
    "3": Law("x**5 + x**4 + x**3 + x**2 + x", -1, 1, 20),
    "4": Law("x**6 + x**5 + x**4 + x**3 + x**2 + x", -1, 1, 20),
    "5": Law("sin(x**2)*cos(x) - 1", -1, 1, 20),
    "6": Law("sin(x) + sin(x + x**2)", -1, 1, 20),
    "7": Law("log(x + 1) + log(x**2 + 1)", 0, 2, 20),
    "8": Law("sqrt(x)", 0, 4, 20),
    "9": Law("sin(x) + sin(y**2)", -1, 1, 100, 2),
    "10": Law("2*sin(x)*cos(y)", -1, 1, 100, 2),
}
# After Keijzer (2003), Pagie and Hogeweg (1997) and the Feynman lectures, on rows drawn at random.
OTHERS = {
    "Keijzer 1": Law("0.3*x*sin(2*pi*x)", -1, 1, 40),
    "Keijzer 9": Law("log(x + sqrt(x**2 + 1))", 0, 100, 100),
    "Keijzer 11": Law("x*y + sin((x - 1)*(y - 1))", -3, 3, 100, 2),
    "Keijzer 12": Law("x**4 - x**3 + y**2/2 - y", -3, 3, 20, 2),
    "Keijzer 13": Law("6*sin(x)*cos(y)", -3, 3, 20, 2),
    "Keijzer 14": Law("8/(2 + x**2 + y**2)", -3, 3, 20, 2),
    "Pagie": Law("1/(1 + x**-4) + 1/(1 + y**-4)", -5, 5, 400, 2),
    "Gaussian": Law("exp(-(x/y)**2/2)/(sqrt(2*pi)*y)", 1, 3, 200, 2),
    "gravity": Law("6.674e-11*x*y/z**2", 1e3, 5e3, 200, 5),
    "velocities": Law("(x + y)/(1 + x*y/z**2)", 1, 5, 200, 3),
    "pendulum, noisy": Law("2*pi*sqrt(x/y)", 1, 10, 200, 4, 0.02),
    "damping, noisy": Law("3.2*exp(-0.4*x)*cos(2.5*x)", 0, 6, 200, 1, 0.02),
    "Lorentz, noisy": Law("x*(y + z*w*sin(v))", 1, 5, 500, 5, 0.02),
}


def attempt(law: Law, seed: int) -> tuple[float, float, str]:
    """R² on twice the range, the seconds that the fit took, and its formula."""
    import fivefold as ff

    random = np.random.default_rng(seed)
    X, y = law.draw(random, law.rows, 1)
    model, started = ff.SymbolicRegressor(random_state=seed), time.perf_counter()
    model.fit(X, y + law.noise * y.std() * random.standard_normal(len(y)))
    seconds = time.perf_counter() - started
    return model.score(*law.draw(random, 2000, 2)), seconds, model.formula_


def _attempts(laws: dict[str, Law], seeds: range) -> tuple[dict[str, list[tuple[float, float, str]]], float]:
    """With the process's peak memory, in megabytes."""
    attempt(NGUYEN["8"], 0)  # loads the kernels
    attempts = {name: [attempt(law, seed) for seed in seeds] for name, law in laws.items()}
    return attempts, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / 1e6


@dataclass(frozen=True)
class Recovery:
    name: str
    laws: dict[str, Law]
    must: int  # recovered, with every seed
    seconds: float = 10

    def run(self, settings: Settings) -> bool:
        seeds = range(settings.seed, settings.seed + settings.runs)
        print(f"{self.name}: R² of 0.9999 (with noise, 0.999) within {self.seconds:g} s; seeds {list(seeds)}")
        counts = np.zeros(len(seeds), int)
        laws = {name: law._replace(rows=round(law.rows * settings.size)) for name, law in self.laws.items()}
        by_law, peak = _in_new_process(_attempts, laws, seeds)
        for name, attempts in by_law.items():
            scores, seconds, formulas = zip(*attempts, strict=True)
            bar = 0.999 if laws[name].noise else 0.9999
            found = (np.array(scores) >= bar) & (np.array(seconds) <= self.seconds)
            counts += found
            print(f"  {name:<18}{found.sum()} of {len(seeds)}, at most {max(seconds):5.2f} s   {formulas[0][:80]}")
        print(f"  peak {peak:,.0f} MB")
        met = bool(counts.min() >= self.must)
        print(f"  {counts.tolist()} of {len(self.laws)} by seed (must {self.must}): {'met' if met else 'FAILED'}")
        return met


RACES = [Recovery("nguyen", NGUYEN, must=8), Recovery("formulas", OTHERS, must=7)]
