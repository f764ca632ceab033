"""Symmetric trees, in which all the nodes of a level make the same test."""
