"""The accuracy contest: who has the lowest held-out loss after 30 seconds on two cores."""
