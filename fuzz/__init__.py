"""Fuzzing fivefold's own parsers with atheris: whatever the input, only a one-line `InputError` may come out."""
