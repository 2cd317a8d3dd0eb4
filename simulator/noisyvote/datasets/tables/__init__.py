"""Reading users' tables. Start at `reader.py`.

A text file (`records.py`) or a sheet (`workbook.py`) is split into records, the cells of each line. `layout.py` picks
the data rows from them, with the help of `header.py` and `totals.py`. A data frame or Parquet file (`frames.py`) comes
as columns already, and so do .npz (`arrays.py`) and ARFF (`arff.py`). Either way the result is a `Table` (`table.py`).
"""
