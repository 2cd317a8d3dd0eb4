"""From stored results to conclusions. `findings.py` gathers all that is concluded about one point of a sweep.

The analysis writes no English. A warning or a reason is a `Message`, which `noisyvote.wording` puts into words.
Throughout, `k` is the index of a combiner.
"""
