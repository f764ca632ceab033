"""The commands that learn without labels."""
