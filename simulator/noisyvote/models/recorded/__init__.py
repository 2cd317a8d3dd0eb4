"""Nodes whose outputs were recorded elsewhere. They have no memory image."""
