"""Choosing the settings that the search starts with, on public tables that the contest does not use."""
