"""From the columns of a table to the matrix that a learner needs, learnt from training rows only."""
