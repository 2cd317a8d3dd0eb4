"""Readers of networks that were trained elsewhere. Each gives a `Network`, and runs no code from its file."""
