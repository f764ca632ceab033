"""Least squares with its summary, ridge regression, and logistic regression with an L1 penalty."""

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

import fivefold as ff

diabetes = load_diabetes(scaled=False)
patients = pl.DataFrame(diabetes.data, schema=diabetes.feature_names)
print(ff.LinearRegression().fit(patients, diabetes.target).summary())

print("\nRidge, R² in cross-validation")
for alpha in (0.1, 10, 1000):
    print(f"  alpha {alpha:<6}{cross_val_score(ff.Ridge(alpha), scale(diabetes.data), diabetes.target).mean():.3f}")

# A penalty treats all columns alike, so give them one scale.
cancer = load_breast_cancer()
model = ff.LogisticRegression(l1_ratio=1, C=0.05).fit(scale(cancer.data), cancer.target)
print(f"\nAn L1 penalty keeps {np.count_nonzero(model.coef_)} of {model.n_features_in_} columns")
for name, coefficient in zip(cancer.feature_names, model.coef_[0], strict=True):
    if coefficient:
        print(f"  {name:<24}{coefficient:+.2f}")
