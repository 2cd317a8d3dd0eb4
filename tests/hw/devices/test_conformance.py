"""The firmware and the RTL pass the suite, and boards with one defect each fail the check that is meant for it."""

import numpy as np
import pytest

from noisyvote_hw.devices import conformance, samples
from noisyvote_hw.devices.protocol import framing
from noisyvote_hw.devices.protocol.messages import PROTECTIONS, Command
from noisyvote_hw.errors import DeviceError
from support.devices import Board, emulated, plugged


@pytest.mark.parametrize("kind", ["qemu", "verilator"])
def test_the_device_conforms(kind):
    with emulated(kind).connected() as client:
        assert client.limits.protections == list(PROTECTIONS)
        assert [failure for _, failure in conformance.outcomes(client, seed=1)] == [None] * 11


class Forgetful(Board):
    def obey(self, command, arguments, repeated):
        return super().obey(command, arguments, False)


class Credulous(Board):
    def unframe(self, piece):
        """Takes a frame whose last bit is wrong."""
        return framing.unframe(piece) or (piece and framing.unframe(piece[:-1] + bytes([piece[-1] ^ 1])))


class Narrow(Board):
    def obey(self, command, arguments, repeated):
        self.memory &= ~np.uint64(1 << 15)
        return super().obey(command, arguments, repeated)


class Unguarded(Board):
    """Does not check parity."""

    def obey(self, command, arguments, repeated):
        return super().obey(command, arguments[:3] + b"\0" if command == Command.RESET else arguments, repeated)


@pytest.mark.parametrize(
    ("board", "words"),
    [(Forgetful, "flips once"), (Credulous, "single-bit"), (Narrow, "keeps every"), (Unguarded, "protection parity")],
)
def test_a_defect_is_found(board, words):
    def run(board):
        with plugged(board) as device, device.connected() as client:
            (check,) = [check for name, check in conformance.checks(client).items() if words in name]
            check(client, np.random.default_rng(0))

    run(Board())
    with pytest.raises(DeviceError):
        run(board())


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_the_damage_is_masked_silent_and_detected_in_turn(protection):
    rng, seen = np.random.default_rng(0), set()
    image = samples.random_image(rng, protection, 8, 3, 15)
    inputs = samples.random_inputs(rng, image, 12)
    for _ in range(30):
        sums, detected = image.run(inputs, samples.damaged(rng, image))
        seen |= set(np.where(detected, "detected", np.where(sums == image.run(inputs)[0], "masked", "silent")))
    assert seen == {"masked", "silent", "detected"}
