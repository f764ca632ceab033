"""The search as an estimator, with 90% intervals; and a plain grid."""

import fivefold as ff

table = ff.read_table("diabetes")
target = table.columns[-1]
X, y = table.drop(target), table[target].to_numpy()

auto = ff.AutoRegressor(trials=5).fit(X[:300], y[:300])  # or time=30
for trial in auto.model_.leaderboard:
    print(f"{trial['name']:<12} RMSE {trial['score']:.1f}, weight {trial['weight']:.0%}")
lower, upper = auto.predict_interval(X[300:]).T
print(f"The intervals hold {((lower <= y[300:]) & (y[300:] <= upper)).mean():.0%} of new rows")

model = ff.train(table, target, grid={"ridge": {"alpha": [1, 30, 1000]}})
print("The grid's best:", model.leaderboard[0]["parameters"])
