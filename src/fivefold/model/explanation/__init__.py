"""Why a model predicts what it does, in the table's own columns. See docs/explanations.md.

`attribution`, `importance` and `dependence` work on a predictor and its `Inputs`; `interface` holds the public names.
"""
