"""Support vector machines: a hard margin and its multipliers, what a kernel adds, and probabilities."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import fivefold as ff

line = ff.SVC(kernel="linear", C=np.inf).fit([[3, 3], [4, 3], [1, 1]], [1, 1, -1])
print(f"w = {line.coef_[0]}, b = {line.intercept_[0]:.3g}, margin = {line.margin_:.3f}")
for vector, multiplier in zip(line.support_vectors_, np.abs(line.dual_coef_[0]), strict=True):
    print(f"  support vector {vector} has multiplier {multiplier:.3g}")

corners, xor = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
try:
    ff.SVC(kernel="linear", C=np.inf).fit(corners, xor)
except ff.InputError as error:
    print(f"\nXOR with a line: {error}")
print("XOR with the RBF kernel:", ff.SVC(C=np.inf).fit(corners, xor).predict(corners))

# A margin depends on the units of the columns, so give them one scale.
X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
print("\nBreast cancer, accuracy in cross-validation")
for model in (ff.SVC(), ff.SVC(C=0.05), ff.SVC(kernel="poly", coef0=1), ff.LinearSVC()):
    print(f"  {model!r:<30}{cross_val_score(model, X, y).mean():.3f}")
model = ff.SVC(probability=True, random_state=0).fit(X[:-3], y[:-3])
print("Chance that the last three are benign:", model.predict_proba(X[-3:])[:, 1].round(3))

x = np.linspace(0, 6, 60).reshape(-1, 1)
print("\nR² on a sine wave")
for model in (ff.SVR(), ff.LinearSVR()):
    print(f"  {model!r:<30}{model.fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])):.3f}")
