"""A whole family of models that the product knows nothing of: integer linear models, one on each node.

It implements only the abstract members of the interfaces, and has its C beside it.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from noisyvote.models.base import ProgramKind, UsualSize
from noisyvote.models.ensemble import ProgramEnsemble
from noisyvote_hw.formats.fixed import finest_step
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.coder import FixedCoding

INDEX_AT = 40


@dataclass(frozen=True, eq=False)
class LinearProgram(Program):
    """Each word is a signed weight, and the index of the input that it multiplies.

    The index after the last input's stands for the largest code, which gives a bias. A higher one is a detected error.
    """

    family = "linear models"
    field_names = "weight", "index"
    c_files = Path(__file__).with_name("walk.c"), Path(__file__).with_name("walk.h")

    @property
    def index_bits(self):
        return self.features.bit_length()

    @property
    def positions(self):
        return *range(self.value_bits), *range(INDEX_AT, INDEX_AT + self.index_bits)

    @property
    def fields(self):
        return np.tile(np.array([0] * self.value_bits + [1] * self.index_bits, np.uint8), (len(self.words), 1))

    @property
    def sum_limit(self):
        return len(self.words) << (2 * self.value_bits - 1)

    def run(self, inputs, words, broken):
        indices, values = np.divmod(words.astype(np.int64), 2**INDEX_AT)
        if broken.any() or indices.max() > self.features:
            return np.full(len(inputs), np.nan)
        sign = 2 ** (self.value_bits - 1)
        with_bias = np.column_stack([inputs, np.full(len(inputs), 2**self.value_bits - 1)])
        return (with_bias[:, indices] @ ((values ^ sign) - sign)).astype(float)

    def operations(self, inputs):
        return Operations(comparisons=0, additions=len(self.words))

    def c_initialiser(self, cells, protections, stored_bits):
        return [cells, self.features, self.value_bits, self.index_bits, *stored_bits, protections[0].upper()]


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearEnsemble(ProgramEnsemble):
    weights: np.ndarray  # (classes, nodes, features + 1), with the bias last

    def outputs(self, features):
        by_class = self.weights[..., :-1] @ features.T + self.weights[..., -1:]
        return np.hstack(list(by_class))

    def programs(self, training, ranges, memory):
        coding = FixedCoding.fit(np.vstack([training, ranges]), memory.bits)
        programs = []
        for *slopes, bias in np.vstack(list(self.weights)):
            per_code = np.append(slopes * coding.step, (bias + slopes @ coding.origin) / coding.top)
            step = finest_step(per_code, memory.bits)
            values = np.rint(per_code / step).astype(np.int64) % 2**memory.bits
            words = (values | np.arange(len(values)) << INDEX_AT).astype(np.uint64)
            programs.append(LinearProgram(words, memory.bits, len(slopes), step))
        return coding, programs

    def word_counts(self):
        return [len(own) for own in np.vstack(list(self.weights))]

    def operations(self, features):
        return (Operations(comparisons=0, additions=count) for count in self.word_counts())


class Linear(ProgramKind):
    """The mean of least-squares fits to bootstrap samples."""

    size: int = 3

    @property
    def program_type(self):
        return LinearProgram

    def node_count(self, data):
        return self.size

    def most_operations(self, data, memory):
        return Operations(comparisons=0, additions=data.facts.features + 1)

    def usual_size(self, data):
        words = self.size * data.task_type.words * (data.facts.features + 1)
        return UsualSize(blocks=words, words_per_block=1, reads_per_block=1)

    def train(self, data, rows, rng):
        task, count = data.task_type, len(rows.targets)
        targets = rows.targets[:, None] if task.words == 1 else np.eye(task.words)[rows.targets.astype(int)]
        with_bias = np.column_stack([rows.features, np.ones(count)])
        samples = rng.integers(count, size=(self.size, count))
        fits = [np.linalg.lstsq(with_bias[drawn], targets[drawn])[0].T for drawn in samples]
        return LinearEnsemble(task=task, averaged=True, weights=np.stack(fits, axis=1))
