"""Devices for tests: the emulated ones, small models for them, and a mock board that can be made to misbehave."""

import os
import socket
import struct
import termios
import threading
from contextlib import contextmanager, suppress

import numpy as np

from noisyvote_hw.devices import samples
from noisyvote_hw.devices.backends.emulated import Emulated
from noisyvote_hw.devices.backends.serial_port import Serial
from noisyvote_hw.devices.base import Device
from noisyvote_hw.devices.protocol import framing
from noisyvote_hw.devices.protocol.messages import PROTECTIONS, Command, Limits
from noisyvote_hw.memory.image import Image
from noisyvote_hw.memory.protection import read
from noisyvote_hw.programs.trees.packing import fit_coding, pack
from noisyvote_hw.programs.trees.program import TreeProgram
from noisyvote_hw.programs.trees.tree import Tree
from support.tools import PROGRAMS, require


def emulated(kind, **keys):
    require(*PROGRAMS[kind])
    return Device.kinds()[kind](timeout_s=10, **keys)


def running(command, timeout_s=10, **keys):
    """A device that is this program."""

    class Program(Emulated):
        def command(self):
            return command

    return Program(kind="program", timeout_s=timeout_s, **keys)


def models(nodes=(0, 2), protection="none", bits=16, features=3, vertices=15, seed=0):
    """Random images for these nodes, and seven rows of input."""
    rng = np.random.default_rng(seed)
    images = {node: samples.random_image(rng, protection, bits, features, vertices) for node in nodes}
    return images, samples.random_inputs(rng, images[nodes[0]], 7)


def full_trees(count, depth, protection="none", trees_each=1):
    """Nodes of complete trees over ten features, and twenty rows of input."""
    rng, size = np.random.default_rng(0), 2 ** (depth + 1) - 1
    left = np.where(np.arange(size) < size // 2, 2 * np.arange(size) + 1, -1)

    def tree():
        right = np.where(left < 0, -1, left + 1)
        return Tree(rng.integers(10, size=size), rng.normal(size=size), left, right, rng.normal(size=size))

    members, rows = [[tree() for _ in range(trees_each)] for _ in range(count)], rng.normal(size=(20, 10))
    coding = fit_coding([tree for trees in members for tree in trees], rows, 16)
    images = [Image.of(pack(trees, coding, 10, 16), protection) for trees in members]
    return dict(enumerate(images)), coding.inputs(rows)


class Board:
    """A node with 16-bit values, written from the protocol's page. It trusts its arguments. Override `transmit`."""

    limits = Limits(1, 0b1111, 16, False, features=16, nodes=4, words=256, request_bytes=64)

    def __init__(self):
        self.memory = np.zeros(self.limits.words, np.uint64)
        self.format = self.last_sequence = None
        self.nodes, self.commands = [], []

    def transmit(self, command, reply):
        """What goes on the wire in answer to a command: pieces of bytes."""
        yield framing.frame(reply)

    def unframe(self, piece):
        return framing.unframe(piece)

    def answer(self, request):
        sequence, command = request[:2]
        self.commands.append(command)
        if command > Command.INFER:
            return bytes([sequence, command | 0x80, 1])
        if command > Command.RESET and self.format is None:
            return bytes([sequence, command | 0x80, 2])
        data = self.obey(command, request[2:], sequence == self.last_sequence)
        self.last_sequence = sequence
        return bytes([sequence, command | 0x80, 0]) + data

    def obey(self, command, arguments, repeated):
        address = int.from_bytes(arguments[:4], "little")
        if command == Command.HELLO:
            return struct.pack("<4BHHIH", *self.limits)
        if command == Command.RESET:
            self.format, self.nodes = struct.unpack("<HBB", arguments), []
        if command == Command.DEFINE:
            slot, *shape = struct.unpack("<4H", arguments[4:])
            self.nodes[slot:] = [(address, *shape)]
        if command == Command.LOAD or (command == Command.FLIP and not repeated):
            words = np.frombuffer(arguments[4:], "<u8")
            there = self.memory[address : address + len(words)]
            there[:] = words if command == Command.LOAD else there ^ words
        if command == Command.READ:
            return self.memory[address : address + int.from_bytes(arguments[4:], "little")].tobytes()
        if command == Command.INFER:
            rows = np.frombuffer(arguments, "<u2").reshape(-1, 1, self.format[0]).astype(np.uint32)
            return b"".join(self.result(row, *node) for row in rows for node in self.nodes)
        return b""

    def result(self, row, address, vertices, trees, depth):
        features, bits, protection = self.format
        words = self.memory[address : address + vertices * (3 if protection == 3 else 1)]
        program = TreeProgram(read(words, PROTECTIONS[protection])[0], bits, features, 1, trees, depth)
        (total,), (detected,) = Image(words, (PROTECTIONS[protection],), program).run(row)
        return struct.pack("<Bi", int(detected), total)


class Unplugged(Exception):
    """Raised by a board to close its end of the port."""


def _serve(board, wire, done):
    unread = b""
    with suppress(OSError, Unplugged), wire:
        while arrived := wire.read(4096):
            *pieces, unread = (unread + arrived).split(framing.END)
            for request in filter(None, map(board.unframe, pieces)):
                for piece in board.transmit(request[1], board.answer(request)):
                    if done.is_set():
                        return
                    wire.write(piece)


@contextmanager
def plugged(board, timeout_s=10, **keys):
    """A `serial` device whose port is a pseudo-terminal with this board at the far end."""
    (far, near), done = os.openpty(), threading.Event()
    thread = threading.Thread(target=_serve, args=(board, os.fdopen(far, "r+b", 0), done), daemon=True)
    thread.start()
    try:
        yield Serial(label="bench", url=os.ttyname(near), timeout_s=timeout_s, **keys)
    finally:
        done.set()
        with suppress(termios.error):  # an unplugged board has closed its end
            termios.tcflush(near, termios.TCIFLUSH)  # frees a board that is blocked in mid-babble
        os.close(near)
        thread.join(10)


@contextmanager
def networked(board):
    """A `serial` device whose URL leads to this board over TCP, for one connection."""

    def accept():
        with listener.accept()[0] as connection:
            _serve(board, connection.makefile("rwb", 0), threading.Event())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield Serial(url=f"socket://127.0.0.1:{listener.getsockname()[1]}", timeout_s=10)
