"""Injecting sampled upsets into the logic of the synthesised node."""
