"""Tables in and out: reading, typing and describing columns, the bundled examples, and writing."""
