"""The tree engine: one binner, one flat layout and one predictor for every tree model, and two growers.

`cart` grows deep trees on a few features a node; `gradient` grows shallow ones on histograms of all features.
"""
