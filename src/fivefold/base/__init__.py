"""Estimator bases, input validation, the schema and the catalog of learners."""
