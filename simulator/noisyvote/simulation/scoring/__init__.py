"""Scoring: comparing the results of a trial with the ground truth, which the receiver never sees."""
