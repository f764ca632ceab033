"""Look a table over before training. This one has been given a row number and a column that gives the answer away."""

import polars as pl

import fivefold as ff

table = ff.read_table("diabetes").with_row_index("No")
table = table.with_columns(bill=pl.col("progression") * 12.5 + 80)

found = ff.profile(table, target="progression")
print(found)

gaps = {column["name"]: column["missing"] for column in found.columns if column["missing"]}
print(f"\n{found.rows} rows, {len(found.warnings)} findings, {len(gaps)} columns with gaps")
