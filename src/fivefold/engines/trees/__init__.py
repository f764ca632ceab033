"""The tree engine: one binner, two growers, one flat layout and one predictor."""
