"""Importance sampling of rare failures.

Rows, faults and noise are drawn from a *proposal* distribution, under which failures are more frequent than in truth.
Each inference then gets a *weight*, its true density divided by its proposal density, so that weighted means are
unbiased. A short *pilot* run adapts the proposals before the trial.

Start at `sampler.py`. `rows.py` is the proposal for the rows. Each other module is the proposal for one kind of effect,
and `mixture.py` is their base.
"""
