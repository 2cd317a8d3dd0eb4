"""One trained model in its nodes, with the format and the gains that it was built with."""

import numpy as np

from audit.oracle.formats import FORMATS
from audit.oracle.memory import Memory
from audit.oracle.networks import NetworkMemory


class Hardware:
    def __init__(self, design, build, model):
        scenario = design.scenario
        self.design = design
        self.build = build
        self.model = model
        self.size = model.outputs.shape[1]
        self.gains = np.ones(self.size) if build.gains is None else build.gains

        self.memory = None
        self.outputs = model.outputs  # before the format, (types, nodes, words)
        if build.networks:
            self.memory = NetworkMemory(scenario, build.networks)
            self.outputs = self.memory.outputs()
        elif "memory" in scenario:
            self.memory = Memory(scenario["memory"], model.stumps, design.source.features)
            self.outputs = self.memory.outputs()

        self.codec = None
        if section := scenario.get("format"):
            outputs, counts = self.outputs, build.training
            if self.memory and section["kind"] == "fixed":  # its range is that of all the leaves
                outputs, counts = self.memory.leaves(), np.ones(2)
            self.codec = FORMATS[section["kind"]](section, outputs, counts)
        self.sent = self.formatted(self.outputs, np.arange(self.size)[:, None])

    def formatted(self, values, nodes):
        return self.codec.rounded(values, nodes) if self.codec else values

    def training_mean(self, by_type):
        return np.average(by_type, axis=0, weights=self.build.training)

    def placed(self, effect):
        return effect.get("nodes", list(range(self.size)))

    def by_node(self, effect, key, default=0):
        """An effect's value for each of the ensemble's nodes, and 0 for those that it does not act on."""
        values = np.zeros(self.size)
        values[self.placed(effect)] = effect.get(key, default)
        return values

    @property
    def paths(self):
        """The amplitude that path loss leaves on each link."""
        decibels = np.zeros(self.size)
        for keys in self.design.scenario.get("channels", []):
            if "distance_m" in keys:
                decibels[self.placed(keys)] += keys["loss_at_1m_db"] + 10 * keys["exponent"] * np.log10(
                    keys["distance_m"]
                )
            decibels += self.by_node(keys, "loss_db")
        return 10 ** (-decibels / 20)

    @property
    def exact_decisions(self):
        """The class that the exact ensemble gives each type of row."""
        sums = self.model.outputs.sum(axis=1).round(12)
        if self.design.words > 1:
            return sums.argmax(axis=1)
        return np.where(sums[:, 0] == 0, self.model.tie > 0, sums[:, 0] > 0).astype(int)
