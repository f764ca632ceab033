"""How long a trial's learner would take on other numbers of rows."""

from typing import NamedTuple


class Pace(NamedTuple):
    """Measured on one fold, and scaled by the rows or, for a `quadratic` learner, by their square."""

    seconds: float = 0.0  # to encode, fit and predict
    n_rows: float = 1.0  # that were fitted
    quadratic: bool = False
    seconds_a_prediction: float = 0.0

    def seconds_to_fit(self, n_rows: float) -> float:
        return self.seconds * (n_rows / self.n_rows) ** self._power

    def rows_within(self, seconds: float) -> float:
        return self.n_rows * (seconds / max(self.seconds, 1e-9)) ** (1 / self._power)

    def seconds_to_predict(self, n_predicted: int, n_fitted: float) -> float:
        """Only a learner that compares each row with those it was fitted on takes long enough to count."""
        return self.seconds_a_prediction * n_predicted * n_fitted / self.n_rows if self.quadratic else 0.0

    @property
    def _power(self) -> float:
        return 2.0 if self.quadratic else 1.0
