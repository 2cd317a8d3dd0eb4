"""Software, C and RTL agree word for word."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote_hw.devices import samples
from noisyvote_hw.devices.protocol.messages import PROTECTIONS
from noisyvote_hw.errors import InputError
from noisyvote_hw.memory.core import SoftwareCore
from noisyvote_hw.memory.image import Image
from noisyvote_hw.programs.trees.program import TreeProgram
from support.devices import emulated, full_trees, models

KINDS = ["qemu", "verilator"]


@pytest.fixture(scope="module", params=KINDS)
def client(request):
    with emulated(request.param).connected() as client:
        yield client


def assert_agrees(client, images, inputs):
    for image, results in zip(images, client.infer(inputs).T, strict=True):
        sums, detected = image.run(inputs)
        np.testing.assert_array_equal(results["detected"], detected)
        np.testing.assert_array_equal(results["sum"], sums)


@pytest.mark.parametrize("protection", PROTECTIONS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(seed=st.integers(0, 2**32), bits=st.integers(2, 32), features=st.integers(1, 9), vertices=st.integers(1, 40))
def test_on_random_models_inputs_and_damage(client, protection, seed, bits, features, vertices):
    rng = np.random.default_rng(seed)
    image = samples.random_image(rng, protection, min(bits, client.limits.value_bits), features, vertices)
    images = [image, replace(image, words=samples.damaged(rng, image))]
    client.install(images)
    assert_agrees(client, images, samples.random_inputs(rng, image, 8))


@pytest.mark.parametrize("protection", PROTECTIONS)
def test_on_every_single_upset_of_a_small_image(client, protection):
    images, inputs = full_trees(1, 1, protection)
    image, inputs = images[0], inputs[:2]
    client.install([image])
    for word in range(len(image.words)):
        for position in image.stored_bits:
            stored = image.words.copy()
            stored[word] ^= np.uint64(1 << position)
            client.flip(word, 1 << position)
            assert_agrees(client, [replace(image, words=stored)], inputs)
            client.flip(word, 1 << position)


@pytest.mark.parametrize("protection", ["none", "secded"])
def test_on_the_widest_fields_and_the_largest_sums(client, protection):
    """A chain of the most negative leaves fills the memory, behind one branch on the last feature."""
    limits = client.limits
    vertices, bits, features = min(limits.words, 2500), limits.value_bits, limits.features
    data = np.uint64(1 << 56 | 1 << bits - 1) | (np.arange(1, vertices + 1) % vertices << 42).astype(np.uint64)
    data[0] = 2**bits - 2 | features - 1 << 32 | 1 << 42
    image = Image.of(TreeProgram(data, bits, features, 1.0, trees=vertices - 2, depth=1), protection)
    inputs = np.zeros((2, features), np.uint32)
    inputs[1, -1] = 2**bits - 1
    client.install([image])
    assert client.infer(inputs)["sum"].ravel().tolist() == [-(vertices - 2) * 2 ** (bits - 1)] * 2
    assert_agrees(client, [image], inputs)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("protection", PROTECTIONS)
def test_a_history_of_upsets_and_scrubs_gives_the_software_nodes_outputs(kind, protection):
    rng, (images, inputs) = np.random.default_rng(1), models(protection=protection, vertices=7)
    software, taken, now = {node: SoftwareCore(images[node], inputs) for node in images}, dict.fromkeys(images, 0), 0
    with emulated(kind).hosting(images, inputs) as host:
        for step in range(60):
            node, now = int(rng.choice(list(images))), now + int(rng.integers(1, 6))
            image, count = images[node], now - taken[node]
            due = software[node].outputs(taken[node], now)
            due = due.values if due else np.roll(image.outputs(inputs), -taken[node])
            np.testing.assert_array_equal(host.cores[node].outputs(taken[node], now).values, np.resize(due, count))
            taken[node], word, bit = now, int(rng.integers(len(image.words))), int(rng.choice(image.stored_bits))
            for core in (software[node], host.cores[node]):
                core.scrub() if step % 20 == 19 else core.flip(word, 1 << bit)
    assert (host.served, host.retries) == (now, 0)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "depth"), [(10, 6), (60, 1), (256, 1)])
def test_a_device_holds_many_nodes(kind, count, depth):
    images, inputs = full_trees(count, depth)
    with emulated(kind).hosting(images, inputs) as host:
        for node, image in images.items():
            np.testing.assert_array_equal(host.cores[node].outputs(0, 20).values, image.outputs(inputs))


def test_the_rtl_refuses_what_its_block_ram_cannot_hold():
    with pytest.raises(InputError, match="'verilator' holds 2,048 words, and its nodes need 3,810 with TMR"):
        emulated("verilator").hosting(*full_trees(10, 6, "tmr")).__enter__()


@pytest.mark.parametrize(("protection", "extra"), [("none", 0), ("parity", 1), ("secded", 2), ("tmr", 3)])
def test_the_rtls_compute_time_is_the_documented_count_at_the_clock(protection, extra):
    cycles = 2 * (6 * (3 + extra) + 2 + extra)  # two trees of six branches and a leaf
    with emulated("verilator", clock_hz=40e6).hosting(*full_trees(2, 6, protection, trees_each=2)) as host:
        for core in host.cores.values():
            ticks = core.outputs(0, 30).compute_ticks
            assert (ticks.dtype, ticks.tolist()) == (np.int64, [25 * cycles] * 30)


def test_the_table_of_compute_times_follows_each_rows_path():
    images, inputs = models(features=2, vertices=31)
    with emulated("verilator", clock_hz=1e9).hosting(images, inputs) as host:
        table = host.compute_ticks()
    assert (list(table), host.served) == (list(images), 0)
    for node, image in images.items():  # 3 cycles for each vertex, less 1 for each leaf
        np.testing.assert_array_equal(table[node], 3 * image.reads(inputs).sum(axis=0) - image.program.trees)
    with emulated("verilator").hosting(images, inputs) as host:
        assert host.compute_ticks() == {}
