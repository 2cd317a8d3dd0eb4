"""Nodes that are scikit-learn estimators. They compute in floating point, and have no memory image."""
