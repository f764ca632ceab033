"""`train` for a target of several parts: a vector, a ranking, a sequence or a tree."""
