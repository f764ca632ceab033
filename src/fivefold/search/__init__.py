"""From a table to a model: the problem, its splits, the trials and the final fit."""
