"""Each loss, rate and measure of information, on numbers small enough to check by hand."""

from fivefold import metrics


def show(title, functions, *arguments):
    print(f"\n{title}")
    for function in functions:
        print(f"  {function.__name__:<28}{function(*arguments):.3f}")


show(
    "Numbers, with errors of 0, 1 and 3",
    [metrics.mean_squared_error, metrics.mean_absolute_error, metrics.huber_loss, metrics.epsilon_insensitive_loss,
     metrics.mean_pinball_loss, metrics.r2_score],
    [2, 4, 9], [2, 5, 6],
)  # fmt: skip

truth, scores = [1, 1, 1, -1, -1], [2.0, 0.5, -0.2, 0.3, -1.0]
show(
    f"Scores {scores} for the classes {truth}",
    [metrics.error_rate, metrics.logistic_loss, metrics.exponential_loss, metrics.hinge_loss,
     metrics.squared_hinge_loss, metrics.roc_auc_score, metrics.average_precision_score, metrics.break_even_point],
    truth, scores,
)  # fmt: skip

decisions = [1 if score > 0 else -1 for score in scores]
rates = [metrics.precision_score, metrics.recall_score, metrics.f1_score]
show("The decisions that their signs make", rates, truth, decisions)

classes, class_scores = [0, 1, 2], [[2.0, 0.0, 0.0], [0.0, 1.0, 0.0], [1.0, 1.0, 1.0]]
show("A score for each of three classes", [metrics.cross_entropy], classes, class_scores)
show("Their softmax", [metrics.log_loss, metrics.brier_score_loss], classes, metrics.softmax(class_scores))
show("Label sets, with one cell of four wrong", [metrics.hamming_loss], [[1, 0], [1, 1]], [[1, 0], [0, 1]])

picnic, sky = ["yes", "yes", "no", "no"], ["sun", "cloud", "cloud", "rain"]
show("How mixed the labels are", [metrics.entropy, metrics.gini], picnic)
show("What the sky tells", [metrics.conditional_entropy, metrics.information_gain, metrics.gain_ratio], picnic, sky)
