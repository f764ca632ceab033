"""Models whose answers are not one class or one number. `predict` and `serve` apply them all through `SpecialModel`."""
