"""Races against the fastest peers. Any module here that defines `RACES` takes part: see `harness`."""
