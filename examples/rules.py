"""Three learners turn a table of loans, with text and gaps, into if-then rules."""

import numpy as np
import polars as pl

import fivefold as ff

random = np.random.default_rng(0)
income, housing = random.integers(2, 30, 1500) * 1000.0, random.choice(["自有", "按揭", "租房"], 1500)
is_undeclared = random.random(1500) < 0.1
defaults = (is_undeclared | ((housing == "租房") & (income < 12_000))) ^ (random.random(1500) < 0.03)
X = pl.DataFrame({"月收入": np.where(is_undeclared, np.nan, income), "住房": housing})
y = pl.Series("违约", np.where(defaults, "是", "否"))

for model in (ff.ID3Classifier(), ff.C45Classifier(), ff.RuleListClassifier()):
    print(model.fit(X[:1000], y[:1000]))
    print(f"{model.score(X[1000:], y[1000:]):.1%} right on new rows\n")
