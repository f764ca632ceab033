"""Why a model predicts what it does: for one row, for the whole table, and along one column."""

import numpy as np

import fivefold as ff

table = ff.read_table("diabetes")
known, new = table[:-100], table[-100:]
model = ff.train(known, target="progression", trials=2)

why = ff.explain(model, new[:1])
print(f"The baseline is {why.baseline:.1f}, and this row's prediction is {model.predict(new[:1])[0]:.1f}:")
for place in np.argsort(-np.abs(why.contributions[0]))[:3]:
    name = why.columns[place]
    print(f"  {name} = {new[0, name]:g} adds {why.contributions[0, place]:+.1f}")

importance = ff.permutation_importance(model, new)
print(f"The rise in {importance.metric} when a column is shuffled:")
for place in np.argsort(-importance.value)[:3]:
    low, high = importance.low[place], importance.high[place]
    print(f"  {importance.columns[place]}: {importance.value[place]:.1f} ({low:.1f} to {high:.1f})")

curve = ff.partial_dependence(model, new, "bmi")
print("The mean prediction, if everyone had this bmi:")
for value, output in zip(curve.values[::6], curve.outputs[::6], strict=True):
    print(f"  {value:g}: {output:.0f}")
