"""The benchmark's sections. Each yields a header and then its rows, and its docstring is printed above them."""
