"""Minimisers that see a problem only through its gradient and curvature."""
