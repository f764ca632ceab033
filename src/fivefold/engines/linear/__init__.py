"""Passes over the rows of a dense or sparse matrix, which is where linear models spend their time."""
