"""The HTML report. Each section's file turns figures into `blocks`, which the templates draw.

Charts are SVG shapes under HTML text, and not matplotlib's pictures: so the text keeps its size on a phone, wraps, and
needs no Chinese font where the page is written.
"""
