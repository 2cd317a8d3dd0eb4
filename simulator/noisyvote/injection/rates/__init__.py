"""Failure rates in FIT, from the counts of an injection and the scenario's upset rates, scrubs and mission."""
