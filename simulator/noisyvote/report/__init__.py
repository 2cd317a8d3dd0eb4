"""The summary, the CSV tables and the HTML report, all made from a stored run alone.

`topics/` has one module for each topic. `summary.py`, `first_page.py` and `contents.py` put their parts in order.
"""
