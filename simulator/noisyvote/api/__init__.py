"""The Python interface: `run` and `inject` with their `Results`, `export`, and the scikit-learn estimators."""
