"""Networks on the firmware, and on a board that speaks only version 1 of the protocol."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_iris

import noisyvote
from noisyvote_hw.devices.backends.qemu import Qemu
from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory import Image
from support.injections import on_rows
from support.networks import random_program
from support.tools import require


@pytest.fixture(scope="module")
def client():
    require("arm-none-eabi-gcc", "qemu-system-arm")
    with Qemu().connected() as connected:
        yield connected


@pytest.mark.parametrize("seed", range(24))
def test_the_firmware_equals_the_software_on_intact_and_damaged_images(client, seed, tmp_path):
    rng = np.random.default_rng(seed)
    _, program = random_program(seed, tmp_path)
    images = []
    for flips in (0, 1, 6, 60):
        image = Image.of(program, *rng.choice(PROTECTIONS, 3).tolist())
        words = image.words.copy()
        for word in rng.integers(len(words), size=flips).tolist():
            bank = image.bank_of(word)
            words[word] ^= np.uint64(bank.layout.mask(int(rng.integers(len(bank.stored_bits))), rng.choice([1, 1, 3])))
        images.append(replace(image, words=words))
    inputs = rng.integers(256, size=(3, program.features)).astype(np.uint32)
    client.install(images)
    for image, results in zip(images, np.hsplit(client.infer(inputs), len(images)), strict=True):
        sums, detected = image.run(inputs)
        assert results["sum"].T.ravel().tolist() == sums.tolist()
        assert results["detected"].T.ravel().tolist() == detected.tolist()


def test_a_board_of_version_1_is_told_apart(client, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "limits", client.limits._replace(version=1))
    with pytest.raises(InputError, match="speaks version 1 of the protocol, and networks need version 2"):
        client.install([Image.of(random_program(0, tmp_path)[1])])


def test_a_run_under_upsets_is_the_same_with_nodes_on_the_firmware():
    require("arm-none-eabi-gcc", "qemu-system-arm")
    keys = {
        "ensemble": {"kind": "network", "hidden": [4], "epochs": 50},
        "memory": {"protection": {"weight": "none", "bias": "tmr", "scale": "secded"}, "scrub_every_s": 0.05},
        "faults": [{"kind": "upset", "rate_per_bit_s": 0.2}],
        "combiners": ["native"],
        "run": {"trials": 1, "inferences": 300},
    }
    given = on_rows(*load_iris(return_X_y=True), "classification", **keys)
    in_software, on_device = (
        noisyvote.run(given | {"devices": devices}, workers=1).results.set_index("metric").value
        for devices in ([], [{"kind": "qemu", "nodes": [0, 2]}])
    )
    assert in_software["silent"] > 0
    assert on_device[in_software.index].tolist() == in_software.tolist()
