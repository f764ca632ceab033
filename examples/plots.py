"""Draw every chart. Give a folder to keep the pictures: `python examples/plots.py charts`."""

import sys
from pathlib import Path

from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.preprocessing import scale

import fivefold as ff

cancer = load_breast_cancer()
X, y = scale(cancer.data), cancer.target_names[cancer.target]
X_train, X_test, y_train, y_test = ff.metrics.train_test_split(X, y, stratify=y, random_state=0)
models = {
    "logistic": ff.LogisticRegression().fit(X_train, y_train),
    "boosting": ff.GradientBoostingClassifier(early_stopping=True, random_state=0).fit(X_train, y_train),
}
probabilities = {name: model.predict_proba(X_test) for name, model in models.items()}

patients, progress = load_diabetes(return_X_y=True)
ridge = ff.Ridge(0.1).fit(patients[:300], progress[:300])

charts = {
    "roc": ff.plot.roc_curve(y_test, probabilities, pos_label="malignant"),
    "precision-recall": ff.plot.precision_recall_curve(y_test, probabilities, pos_label="malignant"),
    "calibration": ff.plot.calibration_curve(y_test, probabilities, pos_label="malignant"),
    "confusion": ff.plot.confusion_matrix(y_test, models["logistic"].predict(X_test)),
    "loss": ff.plot.loss_curve(models["boosting"]),
    "residuals": ff.plot.residuals(progress[300:], ridge.predict(patients[300:])),
    "learning": ff.plot.learning_curve(ff.Ridge(0.1), patients, progress, scoring="rmse"),
    "surrogates": ff.plot.surrogate_losses(),
}

for name, figure in charts.items():
    print(figure.axes[0].get_title().replace("\n", ": "))
    for legend in figure.legends:
        print(f"  {legend.texts[0].get_text()}")
    if len(sys.argv) > 1:
        Path(sys.argv[1]).mkdir(exist_ok=True)
        figure.savefig(Path(sys.argv[1], f"{name}.png"))
