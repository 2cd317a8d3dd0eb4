"""Fault injection into a synthesised circuit."""
