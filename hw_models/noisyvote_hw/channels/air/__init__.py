"""Summation over the air: the channel, its medium, and the control of the nodes' power."""
