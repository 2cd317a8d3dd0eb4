"""The numbers and layouts of the node protocol, which docs/reference/protocol.md describes. All are little-endian."""

from enum import IntEnum
from struct import Struct
from typing import NamedTuple

import numpy as np

from noisyvote_hw.memory import Protection
from noisyvote_hw.programs.base import Program
from noisyvote_hw.programs.networks.program import NetworkProgram
from noisyvote_hw.programs.trees.program import TreeProgram

VERSIONS = 1, 2
FAMILIES: tuple[type[Program], ...] = TreeProgram, NetworkProgram  # that can be defined; in version 1 only the first
REPLY = 0x80  # set in the command byte of a reply
PROTECTIONS: tuple[Protection, ...] = ("none", "parity", "secded", "tmr")


class Command(IntEnum):
    """The command byte of a request."""

    HELLO = 1
    RESET = 2
    DEFINE = 3
    LOAD = 4
    READ = 5
    FLIP = 6
    INFER = 7
    SCRUB = 8  # a device may lack it
    DEFINE_NETWORK = 9  # from version 2 on, and a device may lack it
    CATEGORIES = 10  # from version 2 on, and a device may lack it


class Status(IntEnum):
    """The status byte of a reply."""

    OK = 0
    UNKNOWN_COMMAND = 1
    NOT_RESET = 2
    BAD_ARGUMENT = 3


REQUEST_HEAD = Struct("<BB")  # sequence, command
REPLY_HEAD = Struct("<BBB")  # sequence, command | REPLY, status
LIMITS = Struct("<BBB?HHIH")  # the fields of `Limits`
RESET = Struct("<HBB")  # features, value bits, protection
DEFINE = Struct("<IHHHH")  # address, slot, vertices, trees, depth
DEFINE_NETWORK = Struct("<IHBBBII")  # address, slot, each bank's protection, description, scratch
CATEGORIES = Struct("<H")  # the first input that is a category
READ = Struct("<IH")  # address, count
FLIP = Struct("<IQ")  # address, mask
SCRUB = Struct("<III")  # address, count, period in microseconds
SCRUBBED = Struct("<I?")  # repairs since the RESET, whether there is an intact copy
ADDRESS = Struct("<I")
WORD = np.dtype("<u8")


class Limits(NamedTuple):
    """The capabilities and capacities that a device reports in reply to HELLO."""

    version: int
    protection_mask: int  # bit i is set if the device supports PROTECTIONS[i]
    value_bits: int
    counts_cycles: bool
    features: int
    nodes: int
    words: int
    request_bytes: int

    @property
    def protections(self) -> list[Protection]:
        return [name for bit, name in enumerate(PROTECTIONS) if self.protection_mask >> bit & 1]


def code_type(value_bits: int) -> np.dtype:
    """The wire type of one feature code in an INFER request."""
    return np.dtype("<u2" if value_bits <= 16 else "<u4")


def result_type(value_bits: int, counts_cycles: bool) -> np.dtype:
    """The wire type of one sum of one node on one row in an INFER reply."""
    fields = [("detected", "u1"), ("sum", "<i4" if value_bits <= 16 else "<i8")]
    return np.dtype([*fields, ("cycles", "<u4")] if counts_cycles else fields)
