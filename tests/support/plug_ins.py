"""A user's own kinds, in plain NumPy."""

import numpy as np

from noisyvote.combiners.base import Combiner
from noisyvote_hw.channels.base import Channel
from noisyvote_hw.faults.base import Fault


class Inverter(Fault):
    rate: float

    def apply(self, words):
        return np.where(words.uniform() < self.rate, -words.values, words.values)


class Hiss(Channel):
    def apply(self, words):
        return words.values + words.normal()


class Blackout(Channel):
    def apply(self, words):
        return np.where(words.times_s % 1 < 0.25, np.nan, words.values)


class Largest(Combiner):
    def combine(self, words, evidence):
        return np.nanmax(words, axis=0)


class Transposed(Fault):
    def apply(self, words):
        return words.values.T


class Raising(Fault):
    def apply(self, words):
        raise ValueError("no such register")


class Empty(Fault):
    pass
