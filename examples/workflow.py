"""From a table to a saved model and back: train, read the scores, save, load, predict."""

import tempfile
from pathlib import Path

import fivefold as ff

table = ff.read_table("breast-cancer")  # or the path of a CSV or Parquet file
known, new = table[:-5], table[-5:]

model = ff.train(known, target="diagnosis", trials=4)  # or time=60

print("Log loss in cross-validation:")
for trial in model.leaderboard:
    print(f"  {trial['name']:<12} {trial['score']:.3f}")
accuracy = model.test["accuracy"]
print(f"Accuracy on held-out rows: {accuracy['value']:.1%} ({accuracy['low']:.1%} to {accuracy['high']:.1%})")

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder) / "diagnosis.ffm"
    ff.save(model, path)
    loaded = ff.load(path)
    for label, probabilities in zip(loaded.predict(new), loaded.predict_proba(new), strict=True):
        print(f"{label}, with probability {probabilities.max():.3f}")
