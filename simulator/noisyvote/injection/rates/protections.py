"""From the flips of an injection to one point's results, under each protection."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np

from noisyvote.design.specification import specification_of
from noisyvote.injection.memory.strikes import PROTECTIONS
from noisyvote.injection.memory.tallies import InjectionPart, PooledFlips, WordCounts
from noisyvote.injection.nodes.events import Company
from noisyvote.injection.rates.memory import RateModel
from noisyvote.injection.rates.timing import Service
from noisyvote.scenario.schema.injected import upsets_of
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote.store.records.injection import MIXED, InjectionResult, NodeBits, NodeRates, ProtectionResult
from noisyvote_hw.faults.upset import FIT_S, MBIT
from noisyvote_hw.memory import Protection, protection
from noisyvote_hw.memory.image import CHECK_FIELD


def injection_result(scenario: Scenario, injection: InjectionPart, lists_bits: bool = True) -> InjectionResult:
    """Work out a point's failure rates from all the flips of one case, which other points may share."""
    design = specification_of(scenario)
    codes = design.protections
    own = codes[0] if len(set(codes)) == 1 else MIXED
    unprotected = injection.pooled(["none"] * len(codes))
    pools: dict[str, PooledFlips] = {code: unprotected.under(code) for code in PROTECTIONS}
    if own == MIXED:
        pools[MIXED] = injection.pooled(codes)

    upsets = upsets_of(scenario)
    has_rate = any(not upset.is_inert for upset in upsets)
    service = Service.of(design, scenario.run.mission_s)
    company = Company.of(scenario)
    models = {code: RateModel(pool, upsets, service, company) for code, pool in pools.items()}
    protections = {}
    for code, model in models.items():
        bits, harmful = _single_flips(pools[code])
        rates = model.rates(with_limits=code == own) if has_rate else None
        protections[code] = ProtectionResult(
            bits=bits, silent_bits=harmful[:-1], detected_bits=harmful[-1], rates=rates
        )
    if has_rate and lists_bits:
        by_bank = injection.by_bank(len(codes))
        outcomes = range(len(design.combiners) + 1)
        for code in PROTECTIONS:
            fits = [models[code].by_bank(outcome, by_bank, len(codes))[0].tolist() for outcome in outcomes]
            node_bits = injection.bits(len(codes), code).tolist()
            protections[code].by_node = NodeRates(bits=node_bits, fit_silent=fits[:-1], fit_detected=fits[-1])

    per_bit_s = models[own].strikes_per_s / protections[own].bits
    return InjectionResult(
        rows=injection.sample.rows,
        columns=injection.sample.columns,
        protection=own,
        fit_per_mbit=per_bit_s * MBIT * FIT_S if has_rate else None,
        field_names=(*injection.field_names, CHECK_FIELD),
        nodes=list(_nodes(injection, codes, design.size)) if lists_bits else [],
        protections=protections,
        node_protections=tuple(codes),
        bank_names=design.bank_names,
        effort=scenario.run.injection_effort if unprotected.is_sampled else None,
        coder_bits=injection.coder_bits,
        is_noisy=injection.sample.independent_draws < math.inf,
    )


def _single_flips(injection: PooledFlips) -> tuple[int, list[int]]:
    """The number of stored bits, and for each outcome how many of them bring it about when flipped alone."""
    bits = 0
    harmful = np.zeros(1)
    for zone, tally in injection.tallies.items():
        if zone.height > 1:
            continue
        errors = zone.strikes.alone(zone.code, 1)
        seen = tally.flips[: tally.detected + 1, :, 1:].sum(axis=2)
        own = seen[:, :-1] @ errors.injected
        own[-1] += seen[-1, -1] * errors.flagged
        bits += tally.words * zone.word_bits
        harmful = harmful + own
    return bits, harmful.astype(int).tolist()


def _nodes(injection: InjectionPart, codes: Sequence[Protection], size: int) -> Iterator[NodeBits]:
    """A record for each bank of each image. A node's stored words are numbered through all of those in turn."""
    stored: Counter[int] = Counter()
    for (_, bank), grouped in groupby(injection.words, attrgetter("image", "bank")):
        node, runs = bank % size, list(grouped)
        yield _node_bits(node, stored[node], runs, codes[bank], check_field=len(injection.field_names))
        stored[node] += protection.copies(codes[bank]) * sum(int(run.weights.sum()) for run in runs)


def _node_bits(node: int, first_word: int, runs: list[WordCounts], code: Protection, check_field: int) -> NodeBits:
    strikes = runs[0].strikes
    harmed = np.concatenate([run.harmed for run in runs], axis=1)
    positions = strikes.layout(code).stored_bits
    patterns, is_flagged = strikes.single_flips(code)
    counts = np.where(patterns >= 0, harmed[:, :, patterns], 0)  # a flip that leaves no error harms nothing
    counts[-1][:, is_flagged] = harmed[-1, :, -1:]  # one that the code flags is detected on every read
    *silent, detected = counts.reshape(len(counts), -1).tolist()
    data_fields = np.concatenate([run.fields for run in runs])
    with_checks = np.pad(data_fields, [(0, 0), (0, len(positions) - strikes.data_bits)], constant_values=check_field)
    copies = protection.copies(code)
    fields = np.repeat(with_checks, copies, axis=0).ravel().tolist()
    indices, weights, layers = (np.concatenate(own) for own in zip(*(run[-3:] for run in runs), strict=True))
    is_sampled = weights.max() > 1
    return NodeBits(
        node=node,
        first_word=first_word,
        positions=positions,
        fields=fields,
        silent=silent,
        detected=detected,
        sampled_words=(copies * indices[:, None] + np.arange(copies)).ravel().tolist() if is_sampled else [],
        weights=np.repeat(weights, copies).tolist() if is_sampled else [],
        layers=np.repeat(layers, copies).tolist(),
    )
