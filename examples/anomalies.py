"""Three ways to find odd rows: here, a few malignant tumours among the benign ones."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import fivefold as ff

X, is_benign = load_breast_cancer(return_X_y=True)
rows = np.append(np.flatnonzero(is_benign), np.flatnonzero(is_benign == 0)[:15])
X, is_odd = scale(X[rows]), is_benign[rows] == 0

scores = {
    "isolation forest": ff.IsolationForest(random_state=0).fit(X).score_samples(X),
    "local outlier factor": ff.LocalOutlierFactor().fit(X).negative_outlier_factor_,
    "one-class SVM": ff.OneClassSVM().fit(X).score_samples(X),
}
for name, own in scores.items():
    found = is_odd[np.argsort(own)[:15]].sum()
    print(f"{name}: AUC {ff.metrics.roc_auc_score(is_odd, -own):.3f}; {found} of its 15 oddest are malignant")
