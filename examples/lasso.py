"""The order in which the lasso lets columns in, and Huber regression beside least squares on spoilt targets."""

from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

import fivefold as ff

diabetes = load_diabetes()
X, y = scale(diabetes.data), diabetes.target

alphas, coefficients, _ = ff.Lasso.path(X, y, fit_intercept=True)
entries = alphas[(coefficients != 0).argmax(axis=1)]
for alpha, name in sorted(zip(entries, diabetes.feature_names, strict=True), reverse=True):
    print(f"{name:<4} enters at alpha {alpha:.2f}")

mistyped = y.copy()
mistyped[::25] *= 100
print("\nR² on the true targets, after learning from ones of which 4% are 100 times too large")
for model in (ff.LinearRegression(), ff.HuberRegressor()):
    print(f"  {type(model).__name__:<18}{model.fit(X, mistyped).score(X, y):8.2f}")
