"""Fault injection, and the failure rates that follow from it.

`memory` flips every stored bit, `logic` samples upsets of the synthesised node, and `nodes` crashes nodes and flips
the bits that they send. All pass what a node then sends through the faults that are simply present and the links
(`baseline.py`) to the combiners (`responses`). `rates` turns what they count into FIT.
"""
