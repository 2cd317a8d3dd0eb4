"""The base class of programs, which is all that memory, injection, devices and the export know of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from noisyvote_hw.base import Bits, Flags, Floats, Ints
from noisyvote_hw.errors import InputError
from noisyvote_hw.programs.paths import PathSearch, SplitLevels

Inputs = NDArray[np.uint32]  # coded features, (rows, features)
Counts = NDArray[np.int32]
FieldIndices = NDArray[np.uint8]

_SPREAD_CODES = 16


class Operations(NamedTuple):
    """The work of one inference, as one number or one for each row. A comparison or an addition reads one word."""

    comparisons: Ints | int  # of an input with the word
    additions: Ints | int  # of the word, or of its product with an input, to the sum
    products: int = 0  # multiply-accumulates, of numbers that have been read already
    other_reads: int = 0  # the words that are read for those


class ChangedSums(NamedTuple):
    """The inferences that a flip made end with other sums, and with no detected error. Each has an entry in `flips`.

    `rows` and `sums` have an entry for each too, unless `outcomes` lets many share one.
    """

    flips: Ints  # the word's place among those flipped, times the number of patterns plus one, plus the pattern's index
    rows: Ints
    sums: Ints  # with a first axis over the sums, if the program has several
    outcomes: Counts | None = None  # for each of `flips`, its index into `rows` and `sums`


class FlipBounds(NamedTuple):
    """The most that each error pattern can do in each word, on any input at all. Arrays are (words, patterns).

    A bound may allow a harm that no input brings about, and never denies a real one. A flip that can neither be
    flagged nor move the sum is masked for every input.
    """

    is_read: Flags  # (words,): whether any input makes the program read the word
    can_flag: Flags  # whether it can end in a detected error
    move: Ints  # the farthest that it can move the sum without one
    before: Ints  # (2, words, patterns): the lowest and highest sum of the inputs that read the word, without the flip
    after: Ints  # and with it


@dataclass(frozen=True, eq=False)
class Program(ABC):
    """A model in integers: data words, and the computation that turns them and a row of coded inputs into sums.

    Memory stores the words under a code, where upsets can strike them. All other attributes are registers, which upsets
    cannot strike. A family of models implements the abstract members. The others have defaults that are right for any
    program, and that a family overrides to be faster or to give tighter bounds.
    """

    family: ClassVar[str]  # its name in messages, in the plural
    field_names: ClassVar[tuple[str, ...]]  # of the parts of its words, as bits.csv gives them
    bank_names: ClassVar[tuple[str, ...]] = ()  # of its banks, if it has several. Each can have its own protection
    way_to_shrink: ClassVar[str] = "use a smaller model"  # the advice when it does not fit
    way_to_fewer_inputs: ClassVar[str] = ""  # the advice, beside dropping columns, when it has too many
    not_struck: ClassVar[str] = ""  # what it keeps in memory beside its words, which the failure rates leave out

    words: Bits  # without check bits or copies
    value_bits: int  # the width of an input's code
    features: int  # how many inputs it reads
    step: float  # output units per unit of the sum; a power of two

    # The inputs

    @property
    def category_inputs(self) -> int:
        """How many of its inputs, which are the last, are categories that it looks up in sets."""
        return 0

    @property
    def code_bits(self) -> int:
        """The width of the widest code. That of a category may be wider than a value, up to 16 bits."""
        return self.value_bits

    # The words

    @property
    @abstractmethod
    def positions(self) -> tuple[int, ...]:
        """The bit positions that the words use, in rising order and below 57. No other is stored, or can be struck."""

    @property
    @abstractmethod
    def fields(self) -> FieldIndices:
        """The field to which each bit belongs, as an index into `field_names`, (words, positions)."""

    @property
    def bank_starts(self) -> Ints:
        """The address of each bank's first word, and then the number of words. A bank is a memory of its own."""
        return np.array([0, len(self.words)])

    @property
    def layers(self) -> Ints | None:
        """The layer to which each word belongs, if the model has layers."""
        return None

    # Running

    @abstractmethod
    def run(self, inputs: Inputs, words: Bits, broken: Flags) -> Floats:
        """Each row's integer sum from these data words, which may be damaged, or NaN for a detected error.

        Of several sums, all rows of the first come first.
        `broken` marks the words in which the code found an error that it cannot correct. To read one is a detected
        error. The sums are a new array.
        """

    def reads(self, inputs: Inputs, words: Bits, broken: Flags) -> Flags:
        """Which words `run` reads on each row, (words, rows). By default it reads them all."""
        return np.ones((len(words), len(inputs)), bool)

    @abstractmethod
    def operations(self, inputs: Inputs) -> Operations:
        """The work of the intact program on each row, from which a processor's cycles follow."""

    # The sums

    @property
    def sum_count(self) -> int:
        """1, or one for each class. A node has as many programs as it takes to give all its words."""
        return 1

    @property
    @abstractmethod
    def sum_limit(self) -> int:
        """A bound on the sum that holds however the words are damaged: -limit <= sum < limit."""

    @property
    def sum_bits(self) -> int:
        """The width of a signed integer that holds every sum."""
        return (self.sum_limit - 1).bit_length() + 1

    @property
    def sum_range(self) -> tuple[int, int]:
        """A lowest and a highest sum, beyond which no input takes the intact program."""
        return -self.sum_limit, self.sum_limit - 1

    @property
    def rounding_limit(self) -> float:
        """The most that rounding the stored values moves the sum. A larger error comes from coding the inputs."""
        return np.inf

    # Flips. They are injected in blocks of consecutive words, and by default each word is a block.

    block_name: ClassVar[str] = "words"  # in the plural

    @property
    def block_count(self) -> int:
        return len(self.words)

    @property
    def block_starts(self) -> Ints:
        """The address of each block's first word, and then the number of words."""
        return np.arange(len(self.words) + 1)

    @property
    def reads_per_block(self) -> int:
        """The most words of one block that an inference reads."""
        return 1

    @property
    def most_reads(self) -> int:
        """The most words that an inference reads."""
        return self.block_count * self.reads_per_block

    @property
    def flip_work(self) -> Floats | None:
        """About the multiplications that it takes to flip each bit of each word on one row.

        Where that is too much, a sample of the words is injected. With None every word is, whatever it takes.
        """
        return None

    def addresses(self, blocks: range) -> slice:
        """Where the words of these blocks lie."""
        starts = self.block_starts
        return slice(int(starts[blocks.start]), int(starts[blocks.stop]))

    def flip_effects(
        self, blocks: range, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        """XOR each error pattern in turn into each word of these blocks, and find what that does to each row.

        Yields the changed sums in batches, each with the share of the work that is done. A batch may be overwritten by
        the next. `flags` is (the blocks' words, patterns + 1, groups), and `groups` gives each row's group. Each row
        that ends in a detected error is counted in `flags`. The place after the last pattern counts the word's readers.
        """
        spans = np.arange(len(self.words))[self.addresses(blocks), None]
        return self.joint_flip_effects(spans, patterns, inputs, groups, flags)

    def joint_flip_effects(
        self, spans: Ints, patterns: Ints, inputs: Inputs, groups: Ints, flags: Counts
    ) -> Iterator[tuple[ChangedSums, float]]:
        """As `flip_effects`, but each pattern goes into all the words of a span at once. `spans` is (spans, words).

        A span takes the place of a word in the results, and its readers are the rows that read any of its words.
        By default the program runs again for each flip, on those rows. One with several sums must override this.
        """
        words = self.words.copy()
        none_broken = np.zeros(len(self.words), bool)
        intact = self.run(inputs, words, none_broken)
        reads = self.reads(inputs, words, none_broken)
        for place, span in enumerate(spans):
            rows = np.flatnonzero(reads[span].any(axis=0))
            readers = inputs[rows]
            sums = np.empty((len(patterns), len(rows)))
            for index, pattern in enumerate(patterns.astype(np.uint64)):
                words[span] = self.words[span] ^ pattern
                sums[index] = self.run(readers, words, none_broken)
            words[span] = self.words[span]

            pattern_of, reader_of = np.nonzero(np.isnan(sums))
            np.add.at(flags[place], (pattern_of, groups[rows[reader_of]]), 1)
            np.add.at(flags[place, -1], groups[rows], 1)

            pattern_of, reader_of = np.nonzero(~np.isnan(sums) & (sums != intact[rows]))
            flips = place * (len(patterns) + 1) + pattern_of
            changed = ChangedSums(flips, rows[reader_of], sums[pattern_of, reader_of].astype(np.int64))
            yield changed, (place + 1) / len(flags)

    def flip_bounds(self, blocks: range, patterns: Ints) -> FlipBounds:
        """What each error pattern can do in each word of these blocks, which shows the flips that are always masked."""
        return self.joint_flip_bounds(np.arange(len(self.words))[self.addresses(blocks), None], patterns)

    def joint_flip_bounds(self, spans: Ints, patterns: Ints) -> FlipBounds:
        """What each error pattern can do in all the words of each span at once. By default it can do anything."""
        shape = len(spans), len(patterns)
        anywhere = np.array([np.full(shape, -self.sum_limit), np.full(shape, self.sum_limit - 1)])
        return FlipBounds(np.ones(shape[0], bool), np.ones(shape, bool), anywhere[1] - anywhere[0], anywhere, anywhere)

    # Test vectors

    path_name: ClassVar[str] = ""  # what `path_search` counts, in the plural, if the program has branches

    def test_codes(self) -> tuple[Ints, Ints]:
        """Pairs of an input and a code. Test vectors try each such input on both sides of its code's upper edge.

        By default each input gets codes that are spread evenly over its range.
        """
        codes = np.unique(np.linspace(0, 2**self.value_bits - 2, _SPREAD_CODES).astype(np.int64))
        return np.repeat(np.arange(self.features), len(codes)), np.tile(codes, self.features)

    def path_search(self, split: SplitLevels) -> PathSearch:
        """A new search for rows that take each of the program's paths. By default it has one."""
        return PathSearch()

    # Other forms. What a family does not provide is refused by name, or left out of an export.

    # walk.h and walk.c, which define `struct noisyvote_image` and `noisyvote_walk`, the counterpart of `run`
    c_files: ClassVar[tuple[Path, ...]] = ()
    verilog_files: ClassVar[tuple[Path, ...]] = ()

    @property
    def description(self) -> Counts:
        """Constants that its C reads beside the words. `c_initialiser` finds them in the array `description`."""
        return np.zeros(0, np.int32)

    @property
    def scratch_bytes(self) -> int:
        """The working memory of its C, which `c_initialiser` finds in the array `scratch`."""
        return 0

    def c_initialiser(self, cells: str, protections: tuple[str, ...], stored_bits: tuple[int, ...]) -> list[int | str]:
        """The members of its `struct noisyvote_image`, given each bank's protection and the width of its words.

        The words are packed end to end at `cells`.
        """
        raise InputError(f"{self.family} cannot be written as C")

    def verilog_parameters(self) -> dict[str, int]:
        """The parameters of its Verilog that differ from program to program."""
        raise InputError(f"{self.family} cannot be written as Verilog")

    def definition(self) -> tuple[int, int, int]:
        """The arguments of the device protocol's DEFINE command that follow the address and the slot."""
        raise InputError(f"the device protocol has no definition for {self.family}")
