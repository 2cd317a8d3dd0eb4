"""Every word that each node can deliver in each situation, with its chance.

A *situation* is all that the nodes share: the row, the age, the time since a scrub, and the state of a common supply.
Given the situation, the nodes are independent.
"""

from dataclasses import dataclass, fields

import numpy as np

_MOST = 400_000  # entries of a table
_NEGLIGIBLE = 1e-22


class OutOfReach(Exception):
    """The oracle cannot give this design's truth well enough in a moment."""


@dataclass
class Situations:
    chance: np.ndarray
    row: np.ndarray  # its type
    age_s: np.ndarray
    since_scrub_s: np.ndarray
    supply_is_down: np.ndarray

    def split(self, chances, **values):
        """Part each situation into alternatives with these chances, in which one field takes these values."""
        chances = self.chance[:, None] * chances
        old, alternative = np.nonzero(chances)
        columns = {name: column[old] for name, column in vars(self).items()}
        columns |= {name: np.asarray(own)[alternative] for name, own in values.items()}
        return Situations(**columns | {"chance": chances[old, alternative]})


@dataclass
class Words:
    """A table with an entry for each thing that a node can deliver. Indexing it selects entries."""

    situation: np.ndarray
    node: np.ndarray
    chance: np.ndarray  # given the situation
    values: np.ndarray  # (entries, versions, words); NaN if lost. A second version is what the first is compared with
    variance: np.ndarray  # (entries, words), of Gaussian noise that is still to be added
    fade: np.ndarray  # the amplitude by which the receiver divides
    is_flagged: np.ndarray
    is_changed: np.ndarray  # by a fault

    @classmethod
    def certain(cls, values):
        """One entry for each of these values, (situations, nodes, versions, words)."""
        situation, node = np.indices(values.shape[:2]).reshape(2, -1)
        values = values[situation, node]
        ones = np.ones(len(node))
        return cls(situation, node, ones, values, np.zeros_like(values[:, 0]), ones.copy(), ones < 0, ones < 0)

    @classmethod
    def joined(cls, *tables):
        return cls(*(np.concatenate([getattr(table, own.name) for table in tables]) for own in fields(cls)))

    def __len__(self):
        return len(self.node)

    def __getitem__(self, chosen):
        return Words(*(column[chosen] for column in vars(self).values()))

    def split(self, chances):
        """Part each entry into alternatives, (entries, alternatives). Returns the table, and which each is."""
        if len(self) * np.shape(chances)[-1] > 4 * _MOST:
            raise OutOfReach("too many patterns")
        chances = self.chance[:, None] * chances
        old, alternative = np.nonzero(chances > _NEGLIGIBLE)
        if len(old) > _MOST:
            raise OutOfReach("too many patterns")
        parted = self[old]
        parted.chance = chances[old, alternative]
        return parted, alternative

    def happening(self, chance):
        """Part each entry by an event of this chance. Returns the table, and where the event happened."""
        parted, alternative = self.split(np.column_stack([1 - chance, chance]))
        return parted, alternative == 1

    def losing(self, chance):
        parted, is_lost = self.happening(chance)
        parted.values[is_lost] = np.nan
        return parted

    def merged(self):
        """Add up equal entries, and sort them by node and situation. A lost word takes the node's others with it."""
        is_lost = np.isnan(self.values).any(axis=2)
        self.values[is_lost] = np.nan
        self.variance[is_lost.all(axis=1)] = 0
        self.fade[is_lost.all(axis=1)] = 1
        values = np.where(is_lost[..., None], np.inf, self.values).reshape(len(self), -1)
        columns = [*values.T, *self.variance.T, self.fade, self.is_flagged, self.is_changed]
        keys = np.array([*(own for own in columns if (own != own[0]).any()), self.situation, self.node])
        order = np.lexsort(keys)
        keys = keys[:, order]
        firsts = np.flatnonzero(np.append(True, (keys[:, 1:] != keys[:, :-1]).any(axis=0)))
        distinct = self[order[firsts]]
        distinct.chance = np.add.reduceat(self.chance[order], firsts)
        return distinct
