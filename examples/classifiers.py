"""One interface for many classifiers, on ten classes of handwritten digits whose pixels are counts from 0 to 16."""

from sklearn.datasets import load_digits

import fivefold as ff

X, y = load_digits(return_X_y=True)
X = X[:, (X > 0).mean(axis=0) > 0.05]  # the margins are nearly always blank
X_train, X_test, y_train, y_test = ff.metrics.train_test_split(X, y, stratify=y, random_state=0)

for model in (
    ff.GaussianNB(),
    ff.CategoricalNB(),
    ff.MultinomialNB(),
    ff.BernoulliNB(binarize=8),
    ff.TANClassifier(),
    ff.DecisionTreeClassifier(random_state=0),
    ff.RandomForestClassifier(random_state=0),
    ff.ExtraTreesClassifier(random_state=0),
    ff.GradientBoostingClassifier(n_estimators=30),
    ff.SymmetricBoostingClassifier(n_estimators=50, random_state=0),
    ff.AutoClassifier(models="svm", trials=2),
):
    print(f"{type(model).__name__:<29}{model.fit(X_train, y_train).score(X_test, y_test):.1%} right on new rows")
