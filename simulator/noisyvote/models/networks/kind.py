"""The base class of the kinds of ensemble that have a network on each node."""

from abc import abstractmethod

from noisyvote.datasets import Data
from noisyvote.models.base import ProgramKind, SizeLimit, UsualSize
from noisyvote.models.networks.ensemble import WEIGHT_BITS, operations_of, word_count
from noisyvote.models.networks.network import Network
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Memory
from noisyvote_hw.programs.base import Operations, Program
from noisyvote_hw.programs.networks.parameters import WORD_BITS
from noisyvote_hw.programs.networks.program import NetworkProgram

_DENSE_FLIP_WORK = 200  # multiplications for a flip on a row, in a perceptron


class NetworkKind(ProgramKind):
    """An ensemble in which each node runs one network, which gives all the node's words."""

    @abstractmethod
    def outlines(self, data: Data) -> list[Network]:
        """For each node, a network of the shape that it will have."""

    @property
    def program_type(self) -> type[Program]:
        return NetworkProgram

    def programs_per_node(self, data: Data) -> int:
        return 1

    def completed(self, memory: Memory) -> Memory:
        if "bits" in memory.model_fields_set and memory.bits > WEIGHT_BITS:
            raise InputError(
                f"a network's weights have 2 to {WEIGHT_BITS} bits, not {memory.bits}; say `bits: 8`", "bits"
            )
        return memory.model_copy(update={"bits": min(memory.bits, WEIGHT_BITS), "inputs": "fixed"})

    def most_operations(self, data: Data, memory: Memory | None) -> Operations:
        each = list(map(operations_of, set(self.outlines(data))))
        return Operations(0, 0, max(own.products for own in each), max(own.other_reads for own in each))

    def usual_size(self, data: Data) -> UsualSize:
        """Each word is a block. After a flip in a convolution, about half of the network runs again."""
        words, work = 0, 0.0
        for network in self.outlines(data):
            is_dense = all(layer.input_shape.positions == 1 for layer in network.layers)
            words += word_count(network)
            work += (
                WORD_BITS
                * word_count(network)
                * (_DENSE_FLIP_WORK if is_dense else operations_of(network).products / 2)
            )
        return UsualSize(words, words_per_block=1, reads_per_block=1, word_bits=WORD_BITS, flip_work=work)

    def size_limit(self, data: Data) -> SizeLimit | None:
        if data.categorical:  # each category is an input
            return None
        return SizeLimit(words=max(map(word_count, set(self.outlines(data)))), inputs=2 * data.facts.features)
