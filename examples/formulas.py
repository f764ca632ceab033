"""Kepler's third law from eight planets, a formula for a diagnosis, and the columns that a regression needs."""

import polars as pl
from sklearn.datasets import load_breast_cancer, load_diabetes

import fivefold as ff

# Mean distance from the Sun in astronomical units, and the length of the year in Earth's years.
planets = pl.DataFrame({"distance": [0.387, 0.723, 1.0, 1.524, 5.203, 9.537, 19.191, 30.069]})
years = [0.241, 0.615, 1.0, 1.881, 11.862, 29.457, 84.011, 164.79]
kepler = ff.SymbolicRegressor(max_size=10, random_state=0).fit(planets, years)
print(kepler, "\n\nsize  RMSE      formula")
for entry in kepler.front_:
    print(f"{entry['size']:>4}  {entry['error']:<10.3g}{entry['formula']}")

cancer = load_breast_cancer()
cells, diagnosis = pl.DataFrame(cancer.data, schema=cancer.feature_names.tolist()), cancer.target_names[cancer.target]
model = ff.SymbolicClassifier(random_state=0).fit(cells[:400], diagnosis[:400])
print(f"\n{model}\naccuracy on other rows: {model.score(cells[400:], diagnosis[400:]):.3f}")

diabetes = load_diabetes(scaled=False)
patients = pl.DataFrame(diabetes.data, schema=diabetes.feature_names)
selector = ff.GeneticFeatureSelector(ff.LinearRegression(), random_state=0).fit(patients, diabetes.target)
print(f"\nA linear regression needs {', '.join(selector.get_feature_names_out())}: R² {selector.best_score_:.3f}")
