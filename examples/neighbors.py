"""Learning by analogy: choosing k, and reading a prediction from the rows behind it."""

from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import fivefold as ff

# A distance treats all columns alike, so give them one scale.
cancer = load_breast_cancer()
X, diagnoses = scale(cancer.data), cancer.target_names[cancer.target]

print("Accuracy when each row is predicted from the others")
model = ff.KNeighborsClassifier().fit(X, diagnoses)
for k in (1, 5, 25, 125):
    print(f"  k = {k:<5}{model.set_params(n_neighbors=k).score(None, diagnoses):.3f}")

model = ff.KNeighborsClassifier(weights="distance").fit(X[:-50], diagnoses[:-50])
new = X[-50:]
doubtful = new[[model.predict_proba(new).max(axis=1).argmin()]]
print(f"\nThe most doubtful new row is {model.predict(doubtful)[0]}, with {model.predict_proba(doubtful).max():.0%}")
distances, rows = model.kneighbors(doubtful)
for distance, row in zip(distances[0], rows[0], strict=True):
    print(f"  row {row:<5}{diagnoses[row]:<11}at distance {distance:.2f}")

distances, _ = ff.NearestNeighbors(n_neighbors=1).fit(X).kneighbors()
print(f"\nRow {distances.argmax()} is the least like any other: its nearest is at {distances.max():.1f}")
