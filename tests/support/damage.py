"""Damaging a network's file at random."""

import numpy as np

from noisyvote.models.networks.importers.readers import read_network
from noisyvote_hw.errors import InputError


def assert_survives_damage(content, path, count=150):
    """Each cut or corrupted copy is refused under the file's name, or else is a network that can be run."""
    rng, refusals = np.random.default_rng(0), []
    for attempt in range(count):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(len(damaged), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes() if attempt % 5 else content[: rng.integers(len(content))])
        try:
            network = read_network(path)
        except InputError as error:
            refusals.append(str(error))
            continue
        if not network.is_quantised:
            assert network.real_outputs(np.ones((2, network.features))).shape == (2, network.outputs)
    assert count // 5 < len(refusals) < count
    assert all(message.startswith(path.name) for message in refusals)
