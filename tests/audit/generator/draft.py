"""A design in the making, with the random choices that every kind's function uses."""

import numpy as np

from audit.design import FIT_METRICS, Design

LOSS_METRICS = "unanswered", "availability"
MISSIONS_S = [3e5, 3e6, 3e8]


class Unsuited(Exception):
    """A kind does not go with what has been drawn so far."""


def require(condition):
    """A kind's function calls this before it changes the draft."""
    if not condition:
        raise Unsuited


class Draft:
    def __init__(self, rng, design: Design):
        self.rng = rng
        self.design = design
        self.scenario = design.scenario
        self.nodes = 3
        self.aim = 0.01  # roughly the truth that the strengths of faults and noise are chosen for
        self.at_once = 1  # how many events it is taken to need to do harm
        self.allowed = None  # the kinds of fault and channel under which the oracle knows the combiner, if not all
        self.needs_noise = False  # whether every link is to have Gaussian noise
        self.can_be_weighted = True
        self.training_varies = False  # whether trials on the same rows grow different trees

    @property
    def is_fit(self):
        return self.design.metric in FIT_METRICS

    @property
    def combiner(self):
        return self.design.combiner["kind"]

    def has(self, kind):
        return any(keys["kind"] == kind for keys in self.scenario["faults"] + self.scenario["channels"])

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def sometimes(self, chance):
        return self.rng.random() < chance

    def between(self, low, high):
        """A number of three digits, drawn evenly on a logarithmic scale."""
        return float(f"{np.exp(self.rng.uniform(np.log(low), np.log(high))):.3g}")

    def chance(self):
        """A chance for one event, such that its harm is near the aim."""
        middle = min(self.aim ** (1 / self.at_once), 0.2)
        return self.between(middle / 5, middle * 1.5)

    def some_nodes(self, most):
        count = self.rng.integers(1, max(most, 1) + 1)
        return sorted(self.rng.choice(self.nodes, count, replace=False).tolist())

    def mission_s(self):
        """The length of the mission, which the design is given if it has none yet."""
        self.design.changes_slowly = True
        return self.scenario["run"].setdefault("mission_s", self.pick(*MISSIONS_S))

    def one_of(self, kinds, names=None):
        """The section of a random kind that suits the draft."""
        for name in self.rng.permutation(list(kinds if names is None else names)).tolist():
            try:
                return {"kind": name, **kinds[name](self)}
            except Unsuited:
                continue
        raise Unsuited
