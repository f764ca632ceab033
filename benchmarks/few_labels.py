"""`python -m benchmarks.few_labels`: accuracy with and without the unlabelled rows, and label spreading's memory."""

import resource
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np

_MNIST = Path(__file__).resolve().parents[2] / "shared" / "data" / "special" / "mnist-5k.csv.gz"
_N_SEEDS = 10


def _accuracies(X: Any, y: Any, n_labels: int, seed: int) -> dict[str, float]:
    """A quarter of the rows is for the test, and no learner sees it."""
    import fivefold as ff

    test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 4])
    given = np.concatenate([train[y[train] == label][:n_labels] for label in np.unique(y)])
    alone = {
        "logistic": ff.LogisticRegression(),
        "svm": ff.SVC(),
        "extra trees": ff.ExtraTreesClassifier(random_state=seed),
        "1 neighbour": ff.KNeighborsClassifier(1),
        "mlp": ff.MLPClassifier(random_state=seed),
        "network, not pretrained": ff.PretrainedClassifier(pretrain_iter=0, random_state=seed),
    }
    helped = {
        "pretrained": ff.PretrainedClassifier(random_state=seed),
        "self-training": ff.SelfTrainingClassifier(),
        "label spreading": ff.LabelSpreading(),
    }
    few = np.where(np.isin(train, given), y[train], -1)
    fitted = {name: one.fit(X[given], y[given]) for name, one in alone.items()}
    fitted |= {name: one.fit(X[train], few) for name, one in helped.items()}
    return {name: one.score(X[test], y[test]) for name, one in fitted.items()}


def main() -> None:
    from sklearn.datasets import load_digits

    import fivefold as ff

    warnings.simplefilter("ignore")
    random = np.random.default_rng(0)
    y = random.integers(10, size=200_000)
    X, started = random.normal(size=(10, 20))[y] + random.normal(size=(len(y), 20)), time.perf_counter()
    shares = ff.LabelSpreading().fit(X, np.where(np.arange(len(y)) < 100, y, -1)).label_distributions_
    seconds, peak = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    is_valid = np.allclose(shares.sum(axis=1), 1) and shares.min() >= 0
    print(f"spreading over 200,000 x 20: {seconds:.1f} s, peak {peak:,.0f} MB, every row valid: {is_valid}")
    mnist = ff.read_table(_MNIST).to_numpy()
    for name, (X, y), n_labels in (
        ("digits", load_digits(return_X_y=True), 4),
        ("mnist-5k", (mnist[:, :-1], mnist[:, -1]), 10),
    ):
        runs = [_accuracies(X / X.max(), y, n_labels, seed) for seed in range(_N_SEEDS)]
        print(f"{name}, {n_labels} labels a class")
        print(*(f"  {one:<26}{np.mean([run[one] for run in runs]):.3f}" for one in runs[0]), sep="\n", flush=True)


if __name__ == "__main__":
    main()
