"""AdaBoost round by round: the stumps that it picks, and how their vote improves."""

import polars as pl
from sklearn.datasets import load_breast_cancer

import fivefold as ff

cancer = load_breast_cancer()
table, labels = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist()), cancer.target_names[cancer.target]
model = ff.AdaBoostClassifier(n_estimators=100).fit(table[::2], labels[::2])

for number, stump in enumerate(model.estimators_[:3]):
    print(
        f"round {number + 1}: error {model.estimator_errors_[number]:.3f}, say {model.estimator_weights_[number]:.2f}"
    )
    print(stump.export_text(), end="\n\n")

scores = list(model.staged_score(table[1::2], labels[1::2]))
for rounds in (1, 3, 10, 30, 100):
    print(f"{rounds:>3} rounds: {scores[rounds - 1]:.1%} right on unseen rows")
