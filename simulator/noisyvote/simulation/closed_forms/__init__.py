"""Closed forms for a trial's own rows, weights and hardware: the `theory` column."""
