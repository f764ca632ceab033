"""From a table as saved to its clusters, components, density or anomalies: a model, and what there is to say of it."""
