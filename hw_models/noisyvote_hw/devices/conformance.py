"""The conformance suite, which tests a device against the software node. It overwrites the device's memory."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from noisyvote_hw.devices import samples
from noisyvote_hw.devices.protocol import framing, messages
from noisyvote_hw.devices.protocol.client import Client
from noisyvote_hw.devices.protocol.messages import ADDRESS, PROTECTIONS, REQUEST_HEAD, RESET, Command, Status
from noisyvote_hw.errors import DeviceError
from noisyvote_hw.memory import Image, Protection
from noisyvote_hw.memory.protection import copies
from noisyvote_hw.programs.base import Inputs

Check = Callable[[Client, np.random.Generator], None]  # raises DeviceError if the device fails it

_VALUE = 0xDBC0  # both of the bytes that a frame must escape
_SCRUB_PERIOD_US, _SCRUB_WAIT_S = 200, 5


def checks(client: Client) -> dict[str, Check]:
    """The checks that apply to this device, keyed by a description of what each verifies."""
    agreement = {
        f"agrees with the software node on intact and damaged images, protection {name}": partial(_agrees, name)
        for name in client.limits.protections
    }
    optional: dict[str, Check] = {}
    if client.has_scrubber:
        optional["scrubs on request, and then by itself until it is reset"] = _scrubs
    if client.knows(Command.CATEGORIES):
        optional["looks categories up in sets, in intact and damaged images"] = _looks_up_sets
    return {
        "keeps every stored bit, at both ends of its memory": _keeps_words,
        **agreement,
        "flips once when a request is repeated": _flips_once,
        "rejects every single-bit corruption of a frame": _rejects_corruption,
        "recovers from noise, and from cut and overlong frames": _recovers,
        "refuses unknown commands and bad arguments": _refuses,
        **optional,
    }


def outcomes(client: Client, seed: int = 0) -> Iterator[tuple[str, DeviceError | None]]:
    """Run each check, and yield its name and its failure or None. A device that stops answering ends the suite."""
    for name, check in checks(client).items():
        try:
            check(client, np.random.default_rng(seed))
        except DeviceError as failure:
            yield name, failure
            client.link.ask(Command.HELLO)
        else:
            yield name, None


def _keeps_words(client: Client, rng: np.random.Generator) -> None:
    limits = client.limits
    features = client.most_features(limits.value_bits)
    for protection in limits.protections:
        most_words = min(limits.words // copies(protection), 64)
        image = samples.random_image(rng, protection, limits.value_bits, features, most_words)
        client.install([image])
        mask = np.uint64(sum(1 << position for position in image.stored_bits))
        words = rng.integers(0, 2**64, min(limits.words // 2, 16), np.uint64) & mask
        written = {0: words, limits.words - len(words): words ^ mask}
        for address, content in written.items():
            client.load(address, content)
        for address, content in written.items():
            _expect(np.array_equal(client.read(address, len(content)), content), f"words from {address} on differ")


def _agrees(protection: Protection, client: Client, rng: np.random.Generator) -> None:
    """Check that the device matches the reference walk on random images, both intact and damaged."""
    limits = client.limits
    nodes = min(limits.nodes, 4)
    most = client.most_features(limits.value_bits)
    sizes = [min(size, limits.words // nodes // copies(protection)) for size in (27, 15, 5, 1)[:nodes]]
    narrow = int(rng.integers(2, limits.value_bits + 1))
    few = min(int(rng.integers(3, 8)), most)
    for bits, features, rows, rounds in [(limits.value_bits, few, 12, 8), (narrow, 1, 8, 4), (narrow, most, 1, 1)]:
        images = [samples.random_image(rng, protection, bits, features, size) for size in sizes]
        _agrees_on(client, rng, images, rows, rounds)


def _looks_up_sets(client: Client, rng: np.random.Generator) -> None:
    """Check trees with bitmaps of one word and of several, beside a number where the device has the inputs for it."""
    limits = client.limits
    features = min(client.most_features(limits.value_bits), 3)
    set_words = (0, 3)[-features:]
    for protection in limits.protections:
        size = min(60, limits.words // copies(protection))
        for bits in limits.value_bits, int(rng.integers(2, limits.value_bits + 1)):
            _agrees_on(client, rng, [samples.random_image(rng, protection, bits, features, size, set_words)], 12, 4)
    refused = client.link.ask(Command.CATEGORIES, messages.CATEGORIES.pack(features))[0] == Status.BAD_ARGUMENT
    _expect(refused, "CATEGORIES with an input past the last was not refused")


def _agrees_on(client: Client, rng: np.random.Generator, intact: list[Image], rows: int, rounds: int) -> None:
    """Compare results on these images, and then on so many damaged versions of them."""
    addresses = client.install(intact)
    _same_results(client, intact, samples.random_inputs(rng, intact[0], rows))
    held = intact
    for _ in range(rounds):
        before = held
        held = [replace(image, words=samples.damaged(rng, image)) for image in intact]
        for address, old, new in zip(addresses, before, held, strict=True):
            masks = old.words ^ new.words
            for at in np.flatnonzero(masks).tolist():
                client.flip(address + at, int(masks[at]))
        _same_results(client, held, samples.random_inputs(rng, intact[0], rows))


def _same_results(client: Client, images: list[Image], inputs: Inputs) -> None:
    for slot, (image, results) in enumerate(zip(images, client.infer(inputs).T, strict=True)):
        sums, detected = image.run(inputs)
        where = f"node {slot}, with {image.program.value_bits}-bit values and {image.program.features} features,"
        _expect(np.array_equal(results["detected"], detected), f"{where} detects errors on other rows")
        _expect(np.array_equal(results["sum"], sums), f"{where} gives {results['sum']}, not {sums}")
        _expect(not client.limits.counts_cycles or results["cycles"].all(), f"{where} counts 0 cycles")


def _flips_once(client: Client, _: np.random.Generator) -> None:
    value = _one_word(client)
    client.flip(0, 1)
    client.link.ask(Command.FLIP, messages.FLIP.pack(0, 1), again=True)
    _expect(client.read(0, 1)[0] == value ^ 1, "a repeated FLIP undid itself")
    client.flip(0, 1)
    _expect(client.read(0, 1)[0] == value, "a new FLIP was taken for a repeat")


def _rejects_corruption(client: Client, _: np.random.Generator) -> None:
    value = _one_word(client)
    whole = _flip_frame(value)
    for bit in range(8 * len(whole)):
        corrupted = bytearray(whole)
        corrupted[bit // 8] ^= 1 << bit % 8
        _ignores(client, bytes(corrupted), value, f"a FLIP with bit {bit} inverted")


def _recovers(client: Client, rng: np.random.Generator) -> None:
    value = _one_word(client)
    whole = _flip_frame(value)
    overlong = REQUEST_HEAD.pack(0, Command.HELLO).ljust(client.limits.request_bytes + 1, b"\0")
    for name, sent in {
        "noise": rng.bytes(300),
        "a cut frame": whole[:-3],
        "a frame that ends in ESC": whole[:-1] + framing.ESC,
        "a frame too short for a request": framing.frame(b"\0"),
        "an overlong frame": framing.frame(overlong),
        "a reply": framing.frame(REQUEST_HEAD.pack(0, Command.HELLO | messages.REPLY)),
    }.items():
        _ignores(client, sent, value, name)


def _refuses(client: Client, _: np.random.Generator) -> None:
    limits = client.limits
    value = _one_word(client)
    _expect(client.link.ask(0x7F)[0] == Status.UNKNOWN_COMMAND, "an unknown command was not refused as one")
    for name, (command, arguments) in {
        "too wide a value": (Command.RESET, RESET.pack(1, limits.value_bits + 1, 0)),
        "too many features": (Command.RESET, RESET.pack(limits.features + 1, 2, 0)),
        "an unknown protection": (Command.RESET, RESET.pack(1, 2, len(PROTECTIONS))),
        "a node past the end of memory": (Command.DEFINE, messages.DEFINE.pack(limits.words - 1, 0, 3, 1, 1)),
        "a node out of turn": (Command.DEFINE, messages.DEFINE.pack(0, 1, 1, 1, 0)),
        "a node without trees": (Command.DEFINE, messages.DEFINE.pack(0, 0, 1, 0, 0)),
        "words past the end of memory": (Command.LOAD, ADDRESS.pack(limits.words - 1) + bytes(16)),
        "part of a word": (Command.LOAD, ADDRESS.pack(0) + bytes(10)),
        "an address that wraps": (Command.READ, messages.READ.pack(2**32 - 1, 2)),
        "no arguments": (Command.FLIP, b""),
        "no nodes": (Command.INFER, bytes(4)),
    }.items():
        refused = client.link.ask(command, arguments) == (Status.BAD_ARGUMENT, b"")
        _expect(refused, f"{command.name} with {name} was not refused")
    _expect(client.read(0, 1)[0] == value, "a refused request changed the memory")


def _scrubs(client: Client, rng: np.random.Generator) -> None:
    """Check each protection that the device can restore: all with an intact copy, and else those that correct."""
    limits = client.limits
    for protection in limits.protections:
        image = samples.random_image(rng, protection, limits.value_bits, 1, min(limits.words // copies(protection), 5))
        client.install([image])
        count = len(image.words)
        repairs, has_copy = client.scrub(0, 0)
        _expect(repairs == 0, "RESET did not clear the count of repairs")
        if not (has_copy or protection in ("secded", "tmr")):
            continue
        mask = image.layout.mask(0, 2 if has_copy else 1)
        client.flip(count - 1, mask)
        _expect(client.scrub(0, count - copies(protection))[0] == 0, "a scrub went beyond its words")
        _expect(client.scrub(0, count, _SCRUB_PERIOD_US)[0] == 1, f"a scrub under {protection} did not count 1 repair")
        _expect(_becomes(client, image, 0), f"a scrub under {protection} did not restore the image")
        client.flip(0, mask)
        _expect(_becomes(client, image, _SCRUB_WAIT_S), "the scrubber did not run by itself")
        client.install([image])
        client.flip(0, mask)
        _expect(not _becomes(client, image, 50e-6 * _SCRUB_PERIOD_US), "RESET did not stop the scrubber")
    refused = client.link.ask(Command.SCRUB, messages.SCRUB.pack(limits.words - 1, 2, 0))[0] == Status.BAD_ARGUMENT
    _expect(refused, "SCRUB with words past the end of memory was not refused")


def _becomes(client: Client, image: Image, wait_s: float) -> bool:
    """Whether the memory holds this image within so many seconds. Asking keeps an emulated clock running."""
    end = time.monotonic() + wait_s
    while not np.array_equal(client.read(0, len(image.words)), image.words):
        if time.monotonic() >= end:
            return False
    return True


def _ignores(client: Client, sent: bytes, value: int, name: str) -> None:
    """Check that the device neither obeys nor answers the bytes `sent`, and still serves the next request."""
    link = client.link
    discarded = link.discarded
    retries = link.retries
    link.send(sent)
    _expect(client.read(0, 1)[0] == value and link.discarded == discarded, f"{name} was obeyed or answered")
    _expect(link.retries == retries, f"the request after {name} was lost")


def _one_word(client: Client) -> int:
    """Leave the device with no nodes, and a known value at address 0."""
    bits = client.limits.value_bits
    protection = PROTECTIONS.index(client.limits.protections[0])
    _expect(client.link.ask(Command.RESET, RESET.pack(1, bits, protection))[0] == Status.OK, "RESET was refused")
    value = _VALUE % 2**bits
    client.load(0, np.array([value], np.uint64))
    return value


def _flip_frame(mask: int) -> bytes:
    return framing.frame(REQUEST_HEAD.pack(0, Command.FLIP) + messages.FLIP.pack(0, mask))


def _expect(holds: bool | np.bool_, failure: str) -> None:
    if not holds:
        raise DeviceError(failure)
