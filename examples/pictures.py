"""See what each kind of model learns. Give a folder to keep the pictures: `python examples/pictures.py pictures`."""

import sys
from pathlib import Path

from sklearn.datasets import load_diabetes, load_iris, make_moons
from sklearn.preprocessing import scale

import fivefold as ff

iris = load_iris()
species = iris.target_names[iris.target]
tree = ff.DecisionTreeClassifier(random_state=0).fit(iris.data, species)
tan = ff.TANClassifier().fit(iris.data, species)

X, y = make_moons(150, noise=0.2, random_state=0)
classifiers = {
    "logistic regression": ff.LogisticRegression().fit(X, y),
    "5 neighbours": ff.KNeighborsClassifier().fit(X, y),
    "tree": ff.DecisionTreeClassifier(random_state=0).fit(X, y),
}

diabetes = load_diabetes()
patients, progress = scale(diabetes.data), diabetes.target

days = {
    "rain": ["yes"] * 4 + ["no"] * 8,
    "sprinkler": ["off"] * 3 + ["on"] * 4 + ["off"] * 5,
    "grass": ["wet"] * 7 + ["dry"] * 5,
}
lawn = ff.BayesianNetwork([("rain", "grass"), ("sprinkler", "grass")], alpha=0.1).fit(days)

pictures = {
    "tree": ff.plot.tree(tree, feature_names=iris.feature_names),
    "boundaries": ff.plot.decision_boundary(classifiers, X, y),
    "margin": ff.plot.decision_boundary(ff.SVC(C=10).fit(X, y), X, y),
    "slice": ff.plot.decision_boundary(tan, iris.data, species, feature_names=iris.feature_names),
    "path": ff.plot.regularization_path(ff.Lasso(), patients, progress, feature_names=diabetes.feature_names),
    "tan": ff.plot.bayesian_network(tan, feature_names=iris.feature_names),
    "network": ff.plot.bayesian_network(lawn, evidence={"grass": "wet"}),
}

for name, figure in pictures.items():
    print(f"{name:<12}{'; '.join(figure.axes[0].get_title().splitlines())}")
    if len(sys.argv) > 1:
        Path(sys.argv[1]).mkdir(exist_ok=True)
        figure.savefig(Path(sys.argv[1], f"{name}.png"))
