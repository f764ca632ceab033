"""Learning is doing well on rows never seen. A deeper tree always fits its own rows better, but not always new ones."""

import fivefold as ff

table = ff.read_table("diabetes")
X, y = table.drop("progression"), table["progression"]

print("depth  RMSE on its own rows  on held-out rows")
for depth in (1, 2, 4, 8, None):
    tree = ff.DecisionTreeRegressor(max_depth=depth, random_state=0)
    own = ff.metrics.root_mean_squared_error(y, tree.fit(X, y).predict(X))
    print(f"{depth!s:<7}{own:<22.1f}{ff.metrics.cross_val_score(tree, X, y, scoring='rmse').mean():.1f}")

print("\nOther assumptions give other errors")
for model in (ff.Ridge(), ff.ElasticNet(0.01), ff.KNeighborsRegressor(), ff.AdaBoostRegressor(random_state=0)):
    print(f"{type(model).__name__:<29}{ff.metrics.cross_val_score(model, X, y, scoring='rmse').mean():.1f}")
