"""Judging two classifiers on a rare class: scores with intervals, a paired comparison, and a threshold set by costs."""

import numpy as np

import fivefold as ff
from fivefold import metrics

random = np.random.default_rng(0)
X = random.normal(size=(8000, 4))
y = np.where(X[:, 0] + X[:, 1] * X[:, 2] + random.normal(size=8000) > 3.5, "fraud", "honest")
X_fit, X_rest, y_fit, y_rest = metrics.train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
X_tune, X_test, y_tune, y_test = metrics.train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)
print(f"Calling everyone honest is {metrics.accuracy_score(y_test, ['honest'] * len(y_test)):.1%} accurate.")

models = {"logistic": ff.LogisticRegression(), "forest": ff.RandomForestClassifier(min_samples_leaf=5, random_state=0)}
risks = {name: model.fit(X_fit, y_fit).predict_proba(X_test)[:, 0] for name, model in models.items()}
for name, risk in risks.items():
    area = metrics.roc_auc_score(y_test, risk, pos_label="fraud")
    low, high = metrics.confidence_interval(metrics.roc_auc_score, y_test, risk, pos_label="fraud")
    print(f"{name}: AUC {area:.3f} ({low:.3f} to {high:.3f})")
gap = metrics.paired_comparison(metrics.roc_auc_score, y_test, risks["forest"], risks["logistic"], pos_label="fraud")
print(f"The forest leads by {gap.difference:.3f} ({gap.low:.3f} to {gap.high:.3f}; p = {gap.p_value:.2g}).")

costs = {"fn": 20, "fp": 1, "pos_label": "fraud"}
chosen = metrics.best_threshold(y_tune, models["forest"].predict_proba(X_tune)[:, 0], **costs)
for threshold in (0.5, chosen):
    decisions = np.where(risks["forest"] >= threshold, "fraud", "honest")
    print(f"From a risk of {threshold:.3f}, a row costs {metrics.mean_cost(y_test, decisions, **costs):.3f}.")
