"""How long a trial's learner would take on other numbers of rows."""

from typing import NamedTuple


class Pace(NamedTuple):
    """Measured on the folds."""

    seconds: float = 0.0  # to encode and fit one
    n_rows: float = 1.0  # that were fitted
    power: float = 1.0  # of the rows, that the time grows with
    seconds_a_prediction: float = 0.0

    def seconds_to_fit(self, n_rows: float) -> float:
        return self.seconds * (n_rows / self.n_rows) ** self.power

    def rows_within(self, seconds: float) -> float:
        return self.n_rows * (max(seconds, 0) / max(self.seconds, 1e-9)) ** (1 / self.power)

    def seconds_to_predict(self, n_predicted: int, n_fitted: float) -> float:
        """A learner that compares each row with those it was fitted on slows down with them."""
        return self.seconds_a_prediction * n_predicted * (n_fitted / self.n_rows) ** (self.power - 1)
