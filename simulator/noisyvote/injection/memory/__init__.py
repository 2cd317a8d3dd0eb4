"""Flipping every stored bit of the nodes' programs on every row, and counting the results that change."""
