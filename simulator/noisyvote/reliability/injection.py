"""Exhaustive bit injection into one trial's nodes, under each protection."""

from collections import Counter
from typing import get_args

import numpy as np

from noisyvote.engine.design import Bench
from noisyvote.engine.trial import Progress
from noisyvote.reliability.coincidences import coincidences
from noisyvote.reliability.fit import Ledger
from noisyvote.reliability.flips import Flipper, Harm
from noisyvote.reliability.vulnerability import FIELDS, Injection, NodeBits, Protected
from noisyvote_hw.faults.upset import FIT_S, MBIT, Upset
from noisyvote_hw.memory.image import Image
from noisyvote_hw.memory.layout import Protection


def inject(bench: Bench, progress: Progress | None = None) -> Injection:
    memory, rig, flipper = bench.scenario.memory, bench.rig, Flipper(bench)
    assert memory is not None
    images = {
        one: bench.model.loaded(memory.model_copy(update={"protection": one})).images for one in get_args(Protection)
    }
    settings = len(bench.fitted), flipper.group_columns, bench.truth.rows, memory.scrub_every_s, rig.timing.rate_hz
    ledgers = {one: Ledger(*settings) for one in images}
    harmful = {one: np.zeros(len(bench.fitted) + 1, int) for one in images}
    nodes, strikes_per_s = [], 0.0
    for done, node in enumerate(rig.live.tolist(), 1):
        rates = _strike_rates(bench, node)
        strikes_per_s += sum(rates.values()) * rig.images[node].size_bits
        singles = {one: flipper.harm(node, images[one][node]) for one in images}
        for one, single in singles.items():
            harmful[one] += np.vstack([single.silent.any(axis=2), single.detected.any(axis=1)]).sum(axis=1)
            for width, rate in rates.items():
                harm = single if width == 1 else flipper.harm(node, images[one][node], width)
                ledgers[one].add_strikes(harm, rate)
            if one != "none":
                ledgers[one].add_coincidences(coincidences(images[one][node], rates), singles["none"])
        nodes.append(_node_bits(node, rig.images[node], singles[memory.protection]))
        if progress:
            progress(done / len(rig.live))
    protections = {
        one: Protected(
            bits=sum(images[one][node].size_bits for node in rig.live),
            silent_bits=harmful[one][:-1].tolist(),
            detected_bits=harmful[one][-1],
            rates=ledgers[one].rates() if strikes_per_s else None,
        )
        for one in images
    }
    fit_per_mbit = strikes_per_s / protections[memory.protection].bits * MBIT * FIT_S
    return Injection(
        rows=bench.truth.rows,
        columns=flipper.columns,
        protection=memory.protection,
        fit_per_mbit=fit_per_mbit or None,
        nodes=nodes,
        protections=protections,
    )


def _strike_rates(bench: Bench, node: int) -> dict[int, float]:
    """Strikes per bit and second in the field, by how many neighbouring bits they flip."""
    rates: Counter[int] = Counter()
    for fault in bench.scenario.faults:
        if isinstance(fault, Upset) and (fault.nodes is None or node in fault.nodes):
            rates.update({width: share * fault.field_rate_per_bit_s for width, share in enumerate(fault.adjacent, 1)})
    return dict(+rates)


def _node_bits(node: int, image: Image, harm: Harm) -> NodeBits:
    fields = [FIELDS.index(image.field(word, at)) for word in range(len(image.words)) for at in image.stored_bits]
    silent, detected = harm.silent.sum(axis=2).tolist(), harm.detected.sum(axis=1).tolist()
    return NodeBits(node=node, positions=image.stored_bits, fields=fields, silent=silent, detected=detected)
