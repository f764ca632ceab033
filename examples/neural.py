"""The three perceptrons, and a multilayer perceptron on digits and on a target in large units."""

from sklearn.datasets import load_digits, make_classification, make_friedman1
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import scale

import fivefold as ff

# No plane separates these classes, so the plain perceptron's weights never settle.
X, y = make_classification(2000, n_clusters_per_class=1, flip_y=0.2, random_state=0)
print("Perceptron, accuracy in cross-validation")
for variant in ("plain", "pocket", "averaged"):
    print(f"  {variant:<10}{cross_val_score(ff.Perceptron(variant=variant), X, y).mean():.3f}")

pixels, digits = load_digits(return_X_y=True)
X, X_test, y, y_test = train_test_split(pixels / 16, digits, random_state=0)
settings = {"learning_rate_init": 0.005, "early_stopping": True, "random_state": 0}
network = ff.MLPClassifier((64,), dropout=0.2, **settings).fit(X, y)
print(f"\nDigits: accuracy {network.score(X_test, y_test):.3f} after {network.n_iter_} epochs")
for epoch in range(0, network.n_iter_, 15):
    training, held_out = network.loss_curve_[epoch], network.validation_score_[epoch]
    print(f"  epoch {epoch + 1:<4} log loss {training:.3f}, held out {held_out:.3f}")

# The columns need standardising; the target does not.
X, y = make_friedman1(2000, noise=0.5, random_state=0)
X, X_test, prices, test_prices = train_test_split(scale(X), 200_000 + 10_000 * y, random_state=0)
print("\nA curved target, R² on test rows")
for model in (ff.Ridge(), ff.MLPRegressor(hidden_layer_sizes=(64, 32), **settings)):
    print(f"  {type(model).__name__:<14}{model.fit(X, prices).score(X_test, test_prices):.3f}")
