"""Recording a board that is upset, hangs and restarts, without the host's having asked for any of it."""

import numpy as np
import pytest
from pydantic import ValidationError

from noisyvote_hw.devices.backends.verilator import Verilator
from noisyvote_hw.devices.beam.attribution import harmless_outcome
from noisyvote_hw.devices.beam.surroundings import TrialSetting
from noisyvote_hw.devices.protocol.messages import Command
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image
from noisyvote_hw.programs.coder import FixedCoding
from noisyvote_hw.programs.trees.packing import pack
from noisyvote_hw.programs.trees.tree import Tree
from support.devices import Board, plugged

# A stump that gives 3 up to an input of 5, and else 100. Its words are the branch and the two leaves.
STUMP = Tree(*map(np.array, ([0, 0, 0], [5.0, 0, 0], [1, -1, -1], [2, -1, -1], [0.0, 3, 100])))
INPUTS = np.array([[2], [9]], np.uint32)
SOUND = [3, 100] * 5


def stump(protection="none"):
    return Image.of(pack([STUMP], FixedCoding(np.zeros(1), np.ones(1), 255), 1, 8), protection)


def recorded(board, changes, protection="none", **keys):
    """The outputs of 40 inferences, in tens, and the log. `changes` act before the inferences that key them."""
    keys = {"on_mismatch": "record", "read_back_every_s": 10} | keys
    outputs, setting = [], TrialSetting(size=1, rate_hz=1)
    with plugged(board, **keys) as device, device.hosting({0: stump(protection)}, INPUTS, setting) as host:
        for at in range(0, 40, 2):
            changes.get(at, lambda _: None)(host)
            outputs += np.nan_to_num(host.cores[0].outputs(at, at + 2).values, nan=-1).tolist()
    return np.reshape(outputs, (4, 10)).tolist(), host.log


def strike(board, word, mask):
    def flip(_):
        board.memory[word] ^= np.uint64(mask)

    return flip


@pytest.mark.parametrize(
    ("protection", "word", "mask", "second", "logged"),
    [
        ("none", 1, 0b1100, [3, 100] * 2 + [15, 100] * 3, ((2,), "silent", 3, 0)),
        ("none", 0, 0b1, SOUND, ((1,), "masked", 0, 0)),
        ("none", 1, 1 << 20, SOUND, ((), "unused", 0, 0)),
        ("parity", 2, 0b1, [3, 100] * 2 + [3, -1] * 3, ((1,), "detected", 0, 3)),
        ("parity", 2, 0b101, [3, 100] * 2 + [3, 97] * 3, ((1, 1), "silent", 3, 0)),
        ("secded", 2, 0b1, SOUND, ((1,), "corrected", 0, 0)),
        ("tmr", 4, 0b111, SOUND, ((3,), "corrected", 0, 0)),
    ],
)
def test_an_upset_is_scored_logged_and_repaired(protection, word, mask, second, logged):
    outputs, log = recorded(board := Board(), {14: strike(board, word, mask)}, protection)
    assert outputs == [SOUND, second, SOUND, SOUND]
    (upset,) = log.upsets
    assert (upset.time_s, upset.word, upset.mask) == (20, word, mask)
    assert (upset.widths, upset.outcome, upset.wrong, upset.flagged) == logged
    assert not log.events


@pytest.mark.parametrize(("protection", "mask"), [("parity", 1 << 63), ("secded", 0b11 << 57)])
def test_damaged_check_bits_that_no_inference_read_are_not_logged_as_corrected(protection, mask):
    """The data bits are sound, but a read would have raised a flag."""
    assert harmless_outcome(stump(protection), 1, np.array([0, mask, 0], np.uint64)) == "masked"


def test_the_blame_goes_to_the_upsets_that_did_the_harm():
    board = Board()
    _, log = recorded(board, {2: strike(board, 0, 1), 4: strike(board, 1, 1), 38: strike(board, 2, 1)})
    assert [(upset.outcome, upset.wrong) for upset in log.upsets] == [("masked", 0), ("silent", 3), ("silent", 1)]
    _, log = recorded(board, {2: strike(board, 3, 1), 6: strike(board, 4, 1)}, "tmr")
    assert [(upset.outcome, upset.wrong) for upset in log.upsets] == [("silent", 2)] * 2


def test_the_runs_own_upsets_and_scrubs_are_not_logged_and_hide_nothing():
    board = Board()
    changes = {2: lambda host: host.cores[0].flip(1, 4), 4: strike(board, 1, 8), 6: lambda host: host.cores[0].scrub()}
    outputs, log = recorded(board, changes)
    assert outputs[:2] == [[3, 100, 7, 100, 15, 100, 3, 100, 3, 100], SOUND]
    assert [(upset.mask, upset.wrong) for upset in log.upsets] == [(8, 1)]


def test_a_stuck_bit_is_logged_once_and_is_no_strike():
    class Weak(Board):
        def obey(self, command, arguments, repeated):
            self.memory[1] |= np.uint64(16)
            return super().obey(command, arguments, repeated)

    outputs, log = recorded(Weak(), {})
    assert outputs == [[19, 100] * 5] * 4
    assert [(upset.mask, upset.stuck, upset.widths) for upset in log.upsets] == [(16, 16, ())]
    assert not log.events


def test_a_restart_loses_the_words_until_the_next_read_back_and_that_time_is_not_watched():
    board = Board()
    outputs, log = recorded(board, {14: lambda _: Board.__init__(board), 32: strike(board, 0, 1)})
    assert outputs == [SOUND, [3, 100] * 2 + [-1] * 6, SOUND, SOUND]
    assert [(event.time_s, event.kind, event.inferences) for event in log.events] == [(14, "restart", 6)]
    assert (len(log.upsets), log.watched_s < log.elapsed_s) == (1, True)


class Hanging(Board):
    silent_for = 0

    def transmit(self, command, reply):
        self.silent_for -= 1
        return super().transmit(command, reply) if self.silent_for < 0 else ()


@pytest.mark.parametrize(("requests", "upsets"), [(4, 1), (17, 0)])
def test_a_hang_is_ridden_out_and_an_upset_before_it_is_kept_if_it_can_be_read(requests, upsets):
    board = Hanging()
    changes = {12: strike(board, 0, 1), 14: lambda _: setattr(board, "silent_for", requests)}
    outputs, log = recorded(board, changes, timeout_s=0.05)
    assert outputs == [SOUND, [3, 100] * 2 + [-1] * 6, SOUND, SOUND]
    assert ([event.kind for event in log.events], len(log.upsets)) == (["hang"], upsets)


def test_a_board_that_stays_dead_ends_the_run():
    board = Hanging()
    with pytest.raises(DeviceError, match=r"device 'bench'.* did not recover within 0 s"):
        recorded(board, {4: lambda _: setattr(board, "silent_for", 999)}, timeout_s=0.05, recover_within_s=0)


def test_wrong_outputs_with_sound_memory_are_an_event_and_the_node_is_defined_again():
    def hit_a_register(_):
        board.nodes[0] = (*board.nodes[0][:3], 0)  # a depth of 0

    outputs, log = recorded(board := Board(), {14: hit_a_register})
    assert outputs == [SOUND, [3, 100] * 2 + [-1] * 6, SOUND, SOUND]
    assert [(event.time_s, event.kind, event.inferences) for event in log.events] == [(14, "unexplained", 6)]
    assert (log.upsets, board.commands.count(Command.DEFINE)) == ([], 2)


def test_the_keys_of_a_recording_need_one_and_the_fluence_changes_no_result():
    for keys in ({"read_back_every_s": 1}, {"fluence_per_cm2": 1}, {"emulated_beam": {}}):
        with pytest.raises(ValidationError, match="on_mismatch: record"):
            Verilator(**keys)
    plain, measured = Verilator(on_mismatch="record"), Verilator(on_mismatch="record", fluence_per_cm2=1e9)
    assert Verilator().fingerprint() != plain.fingerprint() == measured.fingerprint()
