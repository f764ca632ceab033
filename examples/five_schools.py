"""Five schools learn the same small table of categories, and each shows what it has learnt in its own terms."""

from itertools import product

import numpy as np
import polars as pl

import fivefold as ff

# Every kind of day. People picnic at weekends unless it rains, and on any day that is sunny and calm.
LEVELS = {"sky": ["sun", "cloud", "rain"], "day": ["weekday", "weekend"], "wind": ["calm", "gusty"]}
days = pl.DataFrame(list(product(*LEVELS.values())) * 4, schema=list(LEVELS), orient="row")
free, fine = (days["day"] == "weekend") & (days["sky"] != "rain"), (days["sky"] == "sun") & (days["wind"] == "calm")
picnic = pl.Series("picnic", np.where(free | fine, "yes", "no"))
indicators = days.to_dummies().cast(pl.Float64)  # for the schools that do arithmetic


def learnt(school, model, table):
    model.fit(table, picnic)
    print(f"\n== {school}: {type(model).__name__} gets {model.score(table, picnic):.0%} of its {len(table)} rows right")
    return model


print(learnt("Symbolists learn rules", ff.ID3Classifier(), days).export_text())

perceptron = learnt("Connectionists learn weights", ff.Perceptron(variant="pocket"), indicators)
for name, weight in zip([*indicators.columns, "(bias)"], [*perceptron.coef_[0], *perceptron.intercept_], strict=True):
    print(f"{name:<12}{weight:+g}")

formula = ff.SymbolicClassifier(functions=("add", "sub", "mul"), random_state=0)
print("log odds of a picnic =", learnt("Evolutionaries breed a formula", formula, indicators).formula_)

print(learnt("Bayesians count", ff.NaiveBayes(), days))

machine = learnt("Analogisers keep the telling cases", ff.SVC(kernel="linear", C=np.inf), indicators)
print(f"These days fix a margin of {machine.margin_:.2f}:")
for *day, answer in days.with_columns(picnic)[machine.support_].unique(maintain_order=True).rows():
    print(f"{', '.join(day)}: {answer}")
