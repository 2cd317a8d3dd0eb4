"""A board that hangs, dies, babbles or answers late is asked again, or named in an error."""

import os
import time

import numpy as np
import pytest

from noisyvote_hw.devices.backends.serial_port import Serial
from noisyvote_hw.devices.protocol.framing import frame
from noisyvote_hw.devices.protocol.link import ATTEMPTS
from noisyvote_hw.devices.protocol.messages import Command
from noisyvote_hw.errors import DeviceError
from support.devices import Board, Unplugged, models, networked, plugged

IMAGES, INPUTS = models()


@pytest.fixture(autouse=True)
def _compiled():
    IMAGES[0].run(INPUTS)


def upset_run(board, timeout_s):
    """Infer, flip and infer; check the outputs, and return the host."""
    stored = IMAGES[0].words.copy()
    stored[0] ^= np.uint64(1 << 56)
    with plugged(board, timeout_s) as device, device.hosting(IMAGES, INPUTS) as host:
        np.testing.assert_array_equal(host.cores[0].outputs(0, 7).values, IMAGES[0].outputs(INPUTS))
        host.cores[0].flip(0, 1 << 56)
        np.testing.assert_array_equal(host.cores[0].outputs(7, 14).values, IMAGES[0].outputs(INPUTS, stored))
    return host


def test_a_fault_free_board_is_never_asked_twice():
    assert upset_run(Board(), 10).retries == 0


@pytest.mark.parametrize("lost", sorted(set(Command) - {Command.SCRUB, Command.DEFINE_NETWORK, Command.CATEGORIES}))
def test_a_request_whose_reply_is_lost_is_asked_again_and_obeyed_once(lost):
    """Every command that a host of trees sends when it does the scrubbing itself."""

    class Lossy(Board):
        def transmit(self, command, reply):
            if command != lost or self.commands.count(lost) > 1:
                yield frame(reply)

    assert upset_run(Lossy(), 0.2).retries >= 1


@pytest.mark.parametrize("slow", [Command.FLIP, Command.INFER])
def test_a_reply_that_comes_after_the_time_out_is_taken_and_its_double_is_not(slow):
    class Slow(Board):
        """Holds its first reply to the command until it has been asked again."""

        def transmit(self, command, reply):
            asked = self.commands.count(slow) if command == slow else 0
            yield frame(reply) * {1: 0, 2: 2}.get(asked, 1)

    assert upset_run(Slow(), 0.2).retries >= 1


def test_a_late_reply_does_not_answer_the_next_request():
    class Late(Board):
        """Answers each READ again just before its next reply, which is often to another READ."""

        held = b""

        def transmit(self, command, reply):
            yield self.held + frame(reply)
            self.held = frame(reply) if command == Command.READ else b""

    board = Late()
    assert upset_run(board, 10).client.link.discarded == board.commands.count(Command.READ) - 1


def test_every_single_bit_corruption_of_a_reply_is_passed_over():
    class Noisy(Board):
        def transmit(self, command, reply):
            whole = frame(reply[:-1] + bytes([reply[-1] ^ 1]))  # were it accepted, the run would fail
            for bit in range(8 * len(whole) if command == Command.FLIP else 0):
                corrupted = bytearray(whole)
                corrupted[bit // 8] ^= 1 << bit % 8
                yield corrupted
            yield frame(reply)

    assert upset_run(Noisy(), 10).client.link.discarded >= 8 * 9


class Hangs(Board):
    def transmit(self, command, reply):
        if command != Command.INFER:
            yield frame(reply)


class Dies(Board):
    def transmit(self, command, reply):
        if command == Command.INFER:
            raise Unplugged
        yield frame(reply)


class Babbles(Board):
    def transmit(self, command, reply):
        while command == Command.INFER:
            time.sleep(0.01)
            yield b"all work and no play\xc0"
        yield frame(reply)


class Curt(Board):
    def transmit(self, command, reply):
        yield frame(reply[:-1] if command == Command.INFER else reply)


class Newer(Board):
    limits = Board.limits._replace(version=3)


@pytest.mark.parametrize(
    ("board", "said"),
    [
        (Hangs, f"no reply to INFER in {ATTEMPTS} tries of 0.2 s; .* raise timeout_s"),
        (Dies, "the connection was lost"),
        (Babbles, "no reply to INFER .* bytes of something else; check the baud rate"),
        (Curt, "it answered INFER with 69 bytes, not 70"),
        (Newer, "it does not speak version 1"),
    ],
)
def test_a_failure_names_the_device_and_its_port(board, said):
    with pytest.raises(DeviceError, match=f"^device 'bench' at /dev/[^ ]+: {said}"):
        upset_run(board(), 0.2)


def test_a_board_is_reached_by_url():
    with networked(Board()) as device, device.hosting(IMAGES, INPUTS) as host:
        np.testing.assert_array_equal(host.cores[2].outputs(0, 7).values, IMAGES[2].outputs(INPUTS))


def test_a_loopback_is_not_taken_for_a_node():
    with pytest.raises(DeviceError, match="at loop://: it echoes"), Serial(url="loop://").hosting(IMAGES, INPUTS):
        pass


@pytest.mark.parametrize("url", ["missing", os.devnull, "nonsense://", "loop://?nonsense"])
def test_a_port_that_cannot_be_opened_says_so(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DeviceError, match="cannot open the port"), Serial(url=url).connected():
        pass


def test_a_port_serves_one_run_at_a_time():
    with plugged(Board()) as device, device.connected(), pytest.raises(DeviceError, match="nothing else has it open"):
        device.connected().__enter__()
