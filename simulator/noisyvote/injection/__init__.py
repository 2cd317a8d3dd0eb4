"""Fault injection, and the failure rates that follow from it.

`memory` flips every stored bit, and `logic` samples upsets of the synthesised node. Both pass what a node then sends
through fault-free links (`reception.py`) to the combiners (`responses.py`). `rates` turns what they count into FIT.
"""
