"""Averaged over all 256 functions of three bits, every learner gets half of the unseen points wrong."""

import numpy as np

import fivefold as ff


def majority(X_train, y_train, X_new):
    return np.full(len(X_new), np.bincount(y_train, minlength=2).argmax())


def contrarian(X_train, y_train, X_new):
    return 1 - majority(X_train, y_train, X_new)


def copies_one_bit(labels):
    bits = np.indices((2, 2, 2)).reshape(3, -1)
    return any((labels == bit).all() or (labels != bit).all() for bit in bits)


learners = {
    "decision tree": ff.DecisionTreeClassifier(random_state=0),
    "logistic regression": ff.LogisticRegression(),
    "random forest": ff.RandomForestClassifier(random_state=0),
    "majority": majority,
    "contrarian": contrarian,
}
print(f"{'learner':<22}{'all functions':<16}those that copy or negate one bit")
for name, learner in learners.items():
    options = {"space": 3, "train": [0, 3, 5, 6]}
    anywhere = ff.metrics.no_free_lunch(learner, **options)
    print(f"{name:<22}{anywhere:<16}{ff.metrics.no_free_lunch(learner, prior=copies_one_bit, **options):.3f}")
