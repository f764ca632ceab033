"""A reader for each format of file, and the search for a table among titles, totals and notes."""
