"""Numbered, unchanging versions of models: files named by their digest, and a SQLite index."""
