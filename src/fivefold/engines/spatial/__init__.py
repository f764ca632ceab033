"""Exact search for the rows nearest to a query. `index.NeighborIndex` is the way in.

One function, `distances.key_between`, says how far a row is, and `found` settles ties by row order. The searches
(`kd_tree`, `products`, `scan`, `postings`) differ only in how they prove a row too far to be worth measuring, so all
give the same bits.

`tiles` is for the other case, in which every row meets every one of some centres.
"""
