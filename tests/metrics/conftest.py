from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, softmax


@pytest.fixture(params=[(0, False), (1, True), (2, True)], ids=["plain", "weighted", "weighted again"])
def rows(request):
    """Rows with many tied scores. Weights, if any, include zeros; `w` is ones in their place."""
    seed, weighted = request.param
    random, n = np.random.default_rng(seed), 83
    weights = random.integers(0, 5, n) * random.uniform(0.5, 2, n) if weighted else None
    f = random.integers(-4, 5, n) / 1.5 + 0.1
    logits = random.integers(0, 3, (n, 4)).astype(float)
    classes = (random.random((n, 1)) > softmax(logits, axis=1).cumsum(axis=1)[:, :-1]).sum(axis=1)
    value = random.normal(size=n).round(1)
    return SimpleNamespace(
        options={"sample_weight": weights},
        w=np.ones(n) if weights is None else weights,
        y=(random.random(n) < expit(f)).astype(int),
        f=f,
        p=expit(f),
        classes=classes,
        logits=logits,
        proba=softmax(logits, axis=1),
        guess=logits.argmax(axis=1),
        value=value,
        predicted=(value + random.normal(size=n)).round(1),
    )
