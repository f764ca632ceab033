"""Naive Bayes on a table with gaps; then a Bayesian network that is learnt, questioned and sampled."""

import numpy as np
import polars as pl

import fivefold as ff

random = np.random.default_rng(0)
rain, hose = random.random((2, 2000)) < [[0.3], [0.4]]
wet = random.random(2000) < np.where(rain | hose, 0.9, 0.05)
humidity = np.where(random.random(2000) < 0.1, np.nan, random.normal(55 + 25 * rain, 10))
garden = pl.DataFrame({"rain": rain, "hose": hose, "grass": np.where(wet, "wet", "dry"), "humidity": humidity})

print("Has it rained?")
print(ff.NaiveBayes().fit(garden.drop("rain"), garden["rain"]))

network = ff.BayesianNetwork().fit(garden.drop("humidity"))
print(f"\nThe network that fits best\n{network}\n")
# Learning that the hose was on explains the wet grass away.
for evidence in ({}, {"grass": "wet"}, {"grass": "wet", "hose": True}):
    print(f"P(rain) = {network.query('rain', evidence)[True]:.2f} given {evidence}")
print(network.sample(3, random_state=0))
