"""The test vectors as bench.sv reads them: one list of 64-bit numbers, and the macros that describe it."""

from collections.abc import Iterator

import numpy as np

from noisyvote.exporting.rtl.circuit import Circuit
from noisyvote.exporting.vectors import Combined, Vectors

_HEAD = """// A line for each vector. An inference gives its length; its flips, as a count and then node, address
// and mask; the codes; the nodes whose words are lost; and for each node a detected error and the words.
// Then, and alone for garbled words, comes what the combiner is given and what it gives.
"""
_SLOWEST_STEP = 7  # clocks for a word, or for a bit or a place in the word's encoder and decoder


def stimuli(circuit: Circuit, vectors: Vectors) -> dict[str, str]:
    cases = [list(_inference(circuit, vectors, case)) for case in range(len(vectors.inputs))]
    cases = [[len(numbers), *numbers] for numbers in cases]
    garbled = len(vectors.garbled.words) if circuit.rule else 0
    cases += [list(_combination(circuit, vectors.garbled, case, None)) for case in range(garbled)]
    macros = {
        "VECTORS": len(vectors.inputs),
        "GARBLED": garbled,
        "NUMBERS": sum(map(len, cases)),
        "PASS_CLOCKS": f"64'd{circuit.scrub_clocks}",
        "PATIENCE": f"64'd{_patience(circuit)}",
    } | ({"COMBINES": 1} if circuit.rule else {})
    return {
        "vectors.hex": _HEAD + "".join(" ".join(f"{int(n) % 2**64:x}" for n in numbers) + "\n" for numbers in cases),
        "vectors.vh": "".join(f"`define {name} {value}\n" for name, value in macros.items()),
    }


def _inference(circuit: Circuit, vectors: Vectors, case: int) -> Iterator[int]:
    yield len(vectors.flips[case])
    for flip in vectors.flips[case]:
        memory = circuit.memories[flip.node]
        mask = memory.packed(np.array([flip.mask], np.uint64))[0]
        yield from (flip.node, memory.bases[flip.class_index] + flip.word, mask)
    yield from vectors.inputs[case]
    yield from vectors.lost[case]
    for detected, words in zip(vectors.detected[case], vectors.words[case], strict=True):
        yield from (detected, *words)
    if circuit.rule:
        yield from _combination(circuit, vectors, case, vectors.detected[case])


def _combination(circuit: Circuit, combined: Combined, case: int, detected: np.ndarray | None) -> Iterator[int]:
    """For each node, whether its words come (bit 0) and its samples (bit 1), and then each word and sample."""
    come = ~combined.lost[case] if detected is None else ~combined.lost[case] & ~detected
    for node, (words, samples) in enumerate(zip(combined.words[case], combined.samples[case], strict=True)):
        yield int(come[node]) + 2 * int(combined.arrived[case, node])
        yield from np.column_stack([words, samples]).ravel()
    yield combined.answered[case]
    yield from combined.scores[case]
    yield int(combined.results[case]) if circuit.design.class_names else 0


def _patience(circuit: Circuit) -> int:
    """More clocks than any one vector takes, after which the bench says that the design hangs."""
    images = [image for own in circuit.design.node_images for image in own]
    steps = sum(image.program.most_reads + len(image.words) + 1000 for image in images) + images[0].program.features
    return _SLOWEST_STEP * steps
