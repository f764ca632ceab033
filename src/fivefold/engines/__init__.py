"""Numerics that several families of learners share."""
