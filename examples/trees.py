"""A tree to read, a forest that scores itself, and boosting for an interval, on a table with text and gaps."""

import numpy as np
import polars as pl

import fivefold as ff

random = np.random.default_rng(0)
area, district = random.uniform(20, 140, 4000).round(), random.choice(["centre", "harbour", "hills", "outskirts"], 4000)
rent = area * np.where(np.isin(district, ["centre", "harbour"]), 18, 11) * random.lognormal(sigma=0.15, size=4000)
area[random.random(4000) < 0.05] = np.nan
flats = pl.DataFrame({"area": area, "district": district, "floor": random.integers(8, size=4000)})
X, y, new_X, new_y = flats[:3000], rent[:3000], flats[3000:], rent[3000:]

print(ff.DecisionTreeRegressor(max_leaf_nodes=4).fit(X, y))

forest = ff.RandomForestRegressor(min_samples_leaf=10, oob_score=True, random_state=0).fit(X, y)
print(f"\nThe forest's R²: {forest.oob_score_:.3f} out of bag, {forest.score(new_X, new_y):.3f} on new rows")
for name, importance in zip(forest.feature_names_in_, forest.feature_importances_, strict=True):
    print(f"  {name:<10}{importance:.1%}")

low, high = (
    ff.GradientBoostingRegressor(loss="quantile", alpha=level, max_leaf_nodes=4).fit(X, y).predict(new_X)
    for level in (0.05, 0.95)
)
print(f"\nBoosting's 90% interval holds {np.mean((low <= new_y) & (new_y <= high)):.0%} of new rents")

for model in (
    ff.ExtraTreesRegressor(min_samples_leaf=5, random_state=0),
    ff.SymmetricBoostingRegressor(random_state=0),
):
    print(f"{type(model).__name__} has an R² of {model.fit(X, y).score(new_X, new_y):.3f} on new rows")
