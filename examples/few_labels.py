"""Four labels of each digit, with and without the rows that have none."""

import numpy as np
from sklearn.datasets import load_digits

import fivefold as ff

X, y = load_digits(return_X_y=True)
test, train = np.split(np.random.default_rng(0).permutation(len(y)), [450])
given = np.concatenate([train[y[train] == digit][:4] for digit in range(10)])
few = np.where(np.isin(train, given), y[train], -1)

print(f"{'40 labels alone':<24}{ff.LogisticRegression().fit(X[given] / 16, y[given]).score(X[test] / 16, y[test]):.1%}")
for model in (ff.SelfTrainingClassifier(), ff.PretrainedClassifier(random_state=0), ff.LabelSpreading()):
    print(f"{type(model).__name__:<24}{model.fit(X[train] / 16, few).score(X[test] / 16, y[test]):.1%}")

coder = ff.Autoencoder((16,), random_state=0).fit(X[train] / 16)
print(
    f"\nWith no labels at all, an autoencoder makes a code of {coder.transform(X[test] / 16).shape[1]} from 64 pixels"
)
