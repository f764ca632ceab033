"""Comparing later rows, from a file or from served traffic, with those that a model learnt from."""
