"""Baskets as people save them: a basket a line, (order, item) pairs, or a table with a column for each item."""
