"""What each fault, channel and delay does to the words that it acts on.

A kind is a function from an `Effect` and a table of words to another table. Lasting states enter at their stationary
chances, since every metric is a mean over single inferences.
"""

from dataclasses import dataclass
from functools import cache, reduce
from itertools import pairwise

import numpy as np
from scipy.special import i0e, ndtr
from scipy.stats import ncx2

from audit.design import FIT_S
from audit.oracle.air import over_the_air
from audit.oracle.hardware import Hardware
from audit.oracle.networks import struck_networks
from audit.oracle.words import OutOfReach, Situations, Words

_FADE_PANELS = np.array([-30, -22, -16, -11, -7, -4.5, -2.5, -1.2, 0, 1, 2, 3.3])  # their edges, in ln a²
_MOST_EXPOSURES = 40


@dataclass
class Effect:
    """One entry of `faults` or `channels`, in its surroundings."""

    keys: dict
    hardware: Hardware
    situations: Situations

    def of(self, words, key, default=0):
        """Its value of this key for each entry."""
        return self.hardware.by_node(self.keys, key, default)[words.node]

    def elapsed_s(self, words):
        return self.situations.age_s[words.situation] - self.keys.get("onset_s", 0)

    def gains(self, words):
        """How far each entry was raised above its link's noise."""
        return (self.hardware.gains * self.hardware.paths)[words.node] * words.fade

    def applied(self, kind, words, outlasts_its_end=False):
        """The table once this effect has acted on its own nodes in its own time."""
        acts = np.isin(words.node, self.hardware.placed(self.keys)) & (self.hardware.gains[words.node] > 0)
        if not outlasts_its_end:
            acts &= is_active(self.keys, self.situations.age_s)[words.situation]
        if not acts.any():
            return words
        return Words.joined(words[~acts], kind(self, words[acts])).merged()


def is_active(keys, ages_s):
    return (keys.get("onset_s", 0) <= ages_s) & (ages_s < keys.get("end_s", np.inf))


def gauss_legendre(edges, points):
    """The nodes and weights of a rule with so many points between each two edges."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    places = [low + (high - low) * (nodes + 1) / 2 for low, high in pairwise(edges)]
    return np.concatenate(places), np.outer(np.diff(edges), weights / 2).ravel()


def _flipped(effect, words, chances_of):
    """Flip each of a node's words by itself. `chances_of` gives the chance of each mask, and last that of a loss."""
    codec = effect.hardware.codec
    for word in range(words.values.shape[2]):
        words, masks = words.split(chances_of(words))
        is_lost = masks == 2**codec.bits
        masks = np.where(is_lost, 0, masks)[:, None]
        words.values[..., word] = codec.altered(words.values[..., word], words.node[:, None], masks.__xor__)
        words.values[is_lost] = np.nan
        words = words.merged()
    return words


# Faults


def bit_flip(effect, words):
    bits = effect.hardware.codec.bits
    flips = np.bitwise_count(np.arange(2**bits))
    rates = effect.hardware.by_node(effect.keys, "rate")[:, None]
    by_node = rates**flips * (1 - rates) ** (bits - flips)
    return _flipped(effect, words, lambda own: by_node[own.node])


def down_chance(keys, up_s, down_s, elapsed_s):
    """The chance that a crash has a node down, so long after its onset."""
    if "mean_down_s" in keys:
        return np.broadcast_to(down_s / (up_s + down_s), elapsed_s.shape)
    if "mean_up_s" in keys:
        return -np.expm1(-np.maximum(elapsed_s, 0) / up_s)
    return np.ones(len(elapsed_s))


def crash(effect, words):
    if effect.keys.get("together"):
        chance = 1.0 * effect.situations.supply_is_down[words.situation]
    else:
        means = effect.of(words, "mean_up_s"), effect.of(words, "mean_down_s")
        chance = down_chance(effect.keys, *means, effect.elapsed_s(words))
    words, is_down = words.happening(chance)
    words.values[is_down] = np.nan
    words.is_flagged[is_down] = False
    words, is_noticed = words.happening(is_down * effect.of(words, "diagnostic_coverage"))
    words.is_flagged |= is_noticed
    return words


def drift(effect, words):
    elapsed_s = effect.elapsed_s(words)
    words.values *= (1 + effect.of(words, "gain_per_s") * elapsed_s)[:, None, None]
    words.values += (effect.of(words, "offset_per_s") * elapsed_s)[:, None, None]
    words.variance += (effect.of(words, "walk_per_root_s") ** 2 * elapsed_s)[:, None]
    return words


def lying(effect, words):
    hardware = effect.hardware
    lies = 2 * hardware.training_mean(hardware.sent).mean(axis=1)[words.node, None, None] - words.values
    if effect.keys.get("mode") == "push":
        seen = hardware.sent[hardware.build.training > 0]
        classes = np.arange(seen.shape[2]) if seen.shape[2] > 1 else np.ones(1)
        ends = (end(axis=(0, 2))[words.node, None, None] for end in (seen.max, seen.min))
        lies = np.where(classes == effect.keys["towards"], *ends) + 0 * words.values
    words.values = hardware.formatted(lies, words.node[:, None, None])
    return words


def stuck_at(effect, words):
    words.values = np.where(np.isnan(words.values), np.nan, effect.of(words, "value")[:, None, None])
    words.variance[:] = 0
    return words


def stuck_bit(effect, words):
    bit = effect.of(words, "bit").astype(int)[:, None, None]
    level = effect.of(words, "level").astype(int)[:, None, None]
    nodes = words.node[:, None, None]
    words.values = effect.hardware.codec.altered(words.values, nodes, lambda codes: codes & ~(1 << bit) | level << bit)
    return words


def strike_rate(keys):
    """An upset's strikes per bit and second in the field."""
    return keys.get("rate_per_bit_s") or keys["fit_per_mbit"] / 1e6 / FIT_S


def upset(effect, words):
    """It must act first, as it replaces the words. Scrubs are taken to come far more often than onsets and ends."""
    keys = effect.keys
    hardware = effect.hardware
    memory = hardware.memory
    situations = effect.situations
    if "scrub_every_s" in hardware.design.scenario["memory"]:
        exposed_s = situations.since_scrub_s * is_active(keys, situations.age_s)
    else:
        exposed_s = np.maximum(np.minimum(situations.age_s, keys.get("end_s", np.inf)) - keys.get("onset_s", 0), 0)
    exposures, state = np.unique(exposed_s * strike_rate(keys) * keys.get("acceleration", 1), return_inverse=True)
    if len(exposures) > _MOST_EXPOSURES:
        raise OutOfReach("too many states of memory")
    if hardware.build.networks:
        return struck_networks(hardware, words, exposures, state[words.situation], situations.row[words.situation])
    readings = np.array([memory.readings(exposure, keys.get("adjacent", [1])) for exposure in exposures])
    for word in range(words.values.shape[2]):
        chances = np.array([memory.result_chances(node, word, readings) for node in range(hardware.size)])
        words, results = words.split(chances[words.node, state[words.situation], situations.row[words.situation]])
        outputs = memory.values[results] * memory.steps[words.node, word]
        words.values[:, 0, word] = hardware.formatted(outputs, words.node)
        words.is_flagged |= np.isnan(outputs)
        words = words.merged()
    return words


# Channels


def awgn(effect, words):
    words.variance += (effect.of(words, "variance") / effect.gains(words) ** 2)[:, None]
    return words


def burst(effect, words):
    bad = effect.of(words, "enter") / (effect.of(words, "enter") + effect.of(words, "leave"))
    return words.losing(bad * effect.of(words, "bad_loss", 1) + (1 - bad) * effect.of(words, "good_loss"))


@cache
def _decoded(code, bits):
    """A code's length, and for each pattern of errors the mask left on the word, or 2^bits if it is dropped."""
    checks = {"none": 0, "parity": 1, "hamming": next(r for r in range(2, 9) if 2**r - r > bits)}[code]
    patterns = np.arange(2 ** (bits + checks))
    if code != "hamming":
        is_dropped = (np.bitwise_count(patterns) % 2 == 1) & (code == "parity")
        return bits + checks, np.where(is_dropped, 2**bits, patterns >> checks)
    columns = [2**j for j in range(checks)] + [n for n in range(3, 2**checks) if n.bit_count() > 1][:bits]
    syndromes = reduce(np.bitwise_xor, [(patterns >> place & 1) * column for place, column in enumerate(columns)])
    repairs = np.full(2**checks, -1)
    repairs[[0, *columns]] = [0, *2 ** np.arange(len(columns))]
    return len(columns), np.where(repairs[syndromes] < 0, 2**bits, (patterns ^ repairs[syndromes]) >> checks)


def _error_patterns(modulation, snr, length):
    """The chance of each pattern of errors in so many bits. Under 16-QAM two neighbours share an axis."""
    if modulation == "qam16":
        near, middle, far = ndtr(-np.sqrt(4 * snr / 5) * np.array([1, 3, 5]))
        wrong = (3 * near + 2 * middle - far) / 4
        both = middle - far / 2
    else:
        wrong = ndtr(-np.sqrt(2 * snr))
        both = wrong**2
    pair = [1 - 2 * wrong + both, wrong - both, wrong - both, both]
    parts = [[1 - wrong, wrong]] * (length % 2) + [pair] * (length // 2)
    return np.ravel(reduce(np.multiply.outer, parts))


def digital(effect, words):
    bits = effect.hardware.codec.bits
    length, masks = _decoded(effect.keys.get("code", "none"), bits)

    def chances_of(own):
        snrs = 10 ** (effect.of(own, "ebn0_db") / 10) * effect.gains(own) ** 2 * bits / length
        snrs, which = np.unique(snrs, return_inverse=True)
        patterns = [_error_patterns(effect.keys.get("modulation"), snr, length) for snr in snrs]
        return np.array([np.bincount(masks, chances, 2**bits + 1) for chances in patterns])[which]

    return _flipped(effect, words, chances_of)


def erasure(effect, words):
    return words.losing(effect.of(words, "rate"))


def fading(effect, words):
    """A quadrature over ln a². It is finer where the fade multiplies the word, as the loss may then jump."""
    k = effect.keys.get("k_factor", 0)
    equalises = effect.keys.get("equalise", True)
    lowest = effect.keys["outage_db"] / 10 * np.log(10) if "outage_db" in effect.keys else _FADE_PANELS[0]
    logs, widths = gauss_legendre([lowest, *_FADE_PANELS[lowest < _FADE_PANELS]], 4 if equalises else 40)
    powers = (k + 1) * np.exp(logs)
    densities = powers * np.exp(-((np.sqrt(powers) - np.sqrt(k)) ** 2)) * i0e(2 * np.sqrt(k * powers))
    outage = ncx2.cdf(2 * (k + 1) * np.exp(lowest), 2, 2 * k) if "outage_db" in effect.keys else 0
    chances = densities * widths * (1 - outage) / (densities @ widths)
    words, which = words.split(np.append(chances, outage))
    amplitudes = np.append(np.exp(logs / 2), 1)[which]
    if equalises:
        words.fade *= amplitudes
    else:
        words.values *= amplitudes[:, None, None]
        words.variance *= amplitudes[:, None] ** 2
    words.values[which == len(chances)] = np.nan
    return words


def impulsive(effect, words):
    for word in range(words.values.shape[2]):
        words, is_hit = words.happening(effect.of(words, "rate"))
        words.variance[:, word] += is_hit * effect.of(words, "variance") / effect.gains(words) ** 2
    return words


def measured(effect, words):
    """The truth is that of the link which was recorded, and not that of the recording."""
    capture = effect.hardware.design.capture
    for word in range(words.values.shape[2]):
        words, which = words.split(capture.chances)
        errors = capture.errors[which] * effect.of(words, "scale", 1) / effect.gains(words)
        words.values[..., word] += errors[:, None]
    return words


def path_loss(effect, words):
    """The other channels meet it in `Effect.gains`."""
    return words


def deadline(effect, words):
    """A link's delay has no queue, so it loses each word that it makes late, independently."""
    link = effect.keys["link"]
    times = effect.keys["deadline_s"] / effect.hardware.by_node(link, "mean_s")
    return words.losing(DELAYS[link["kind"]](link, times)[words.node])


FAULTS = {kind.__name__: kind for kind in (bit_flip, crash, drift, lying, stuck_at, stuck_bit, upset)}
CHANNELS = {kind.__name__: kind for kind in (awgn, burst, digital, erasure, fading, impulsive, measured, path_loss)}
# The chance that a delay is over so many times its mean.
DELAYS = {
    "constant": lambda link, times: 1.0 * (times < 1),
    "exponential": lambda link, times: np.exp(-times),
    "lognormal": lambda link, times: ndtr(-np.log(times) / link["sigma"] - link["sigma"] / 2),
    "uniform": lambda link, times: np.clip((1 + link["jitter"] - times) / (2 * link["jitter"]), 0, 1),
}
_FIRST = {"upset": 0, "fading": 0, "digital": 1}  # these act before the others, wherever they are listed


def _in_order(effects):
    return sorted(effects, key=lambda keys: _FIRST.get(keys["kind"], len(_FIRST)))


def through_faults(hardware, situations, words, faults):
    for keys in _in_order(faults):
        words = Effect(keys, hardware, situations).applied(FAULTS[keys["kind"]], words, keys["kind"] == "upset")
    return words


def through_links(hardware, situations, words):
    scenario = hardware.design.scenario
    words.values[hardware.gains[words.node] == 0] = np.nan
    channels = scenario.get("channels", [])
    shared = [keys for keys in channels if keys["kind"] == "over_the_air"]
    for keys in _in_order([keys for keys in channels if keys not in shared]):
        words = Effect(keys, hardware, situations).applied(CHANNELS[keys["kind"]], words)
    if "timing" in scenario:
        words = Effect(scenario["timing"], hardware, situations).applied(deadline, words)
    return over_the_air(shared[0], hardware, words).merged() if shared else words
