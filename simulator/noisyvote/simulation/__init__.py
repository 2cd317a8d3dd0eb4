"""Simulating one trial of a design: the SimPy engine, the receiver, the scoring, and the closed forms beside them."""
