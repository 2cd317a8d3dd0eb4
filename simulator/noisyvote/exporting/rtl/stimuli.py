"""The test vectors as bench.sv reads them: one list of 64-bit numbers, and the macros that describe it."""

from collections.abc import Iterator

import numpy as np

from noisyvote.circuit.circuit import Circuit
from noisyvote.circuit.clocks import walk_clocks
from noisyvote.circuit.results import Combined
from noisyvote.exporting.vectors import Vectors

_HEAD = """// A line for each vector. An inference gives its length; its flips, as a count and then node, address
// and mask; the features' bits; the nodes whose words are lost; the most clocks that it may take; whether a word
// overflows; the codes; and for each node a detected error and the words. Then, and alone for garbled words, comes what
// the combiner is given and what it gives. Last come the rows that must be refused.
"""


def stimuli(circuit: Circuit, vectors: Vectors) -> dict[str, str]:
    clocks = walk_clocks(circuit.design, vectors.inputs) + circuit.other_clocks
    cases = [list(_inference(circuit, vectors, case, int(most))) for case, most in enumerate(clocks)]
    cases = [[len(numbers), *numbers] for numbers in cases]
    cases += [list(_combination(circuit, vectors.garbled, case, None)) for case in range(len(vectors.garbled.words))]
    cases += vectors.refused.view(np.uint32).tolist()
    macros = {
        "VECTORS": len(vectors.inputs),
        "GARBLED": len(vectors.garbled.words),
        "REFUSED": len(vectors.refused),
        "NUMBERS": sum(map(len, cases)),
        "PASS_CLOCKS": f"64'd{circuit.scrub_clocks}",
        "TIME_OUT": f"64'd{circuit.time_out_clocks}",
    }
    return {
        "vectors.hex": _HEAD + "".join(" ".join(f"{int(n) % 2**64:x}" for n in numbers) + "\n" for numbers in cases),
        "vectors.vh": "".join(f"`define {name} {value}\n" for name, value in macros.items()),
    }


def _inference(circuit: Circuit, vectors: Vectors, case: int, clocks: int) -> Iterator[int]:
    yield len(vectors.flips[case])
    for flip in vectors.flips[case]:
        memory = circuit.memories[flip.node]
        address = memory.bases[flip.image] + memory.images[flip.image].addresses[flip.word]
        yield from (flip.node, address, memory.packed(np.array([flip.mask], np.uint64))[0])
    yield from vectors.features[case].view(np.uint32)
    yield from vectors.lost[case]
    yield circuit.most_clocks if vectors.flips[case] else clocks
    yield vectors.overflowed[case].any()
    yield from vectors.inputs[case]
    for detected, words in zip(vectors.detected[case], vectors.words[case], strict=True):
        yield from (detected, *words)
    yield from _combination(circuit, vectors, case, vectors.detected[case])


def _combination(circuit: Circuit, combined: Combined, case: int, detected: np.ndarray | None) -> Iterator[int]:
    """For each node, whether its words come (bit 0) and its samples (bit 1), and then each word and sample."""
    come = ~combined.lost[case] if detected is None else ~combined.lost[case] & ~detected
    for node, (words, samples) in enumerate(zip(combined.words[case], combined.samples[case], strict=True)):
        yield int(come[node]) + 2 * int(combined.arrived[case, node])
        yield from np.column_stack([words, samples]).ravel()
    yield not combined.arrived[case].all()
    yield combined.answered[case]
    yield from combined.scores[case]
    yield int(combined.results[case]) if circuit.design.class_names else 0
