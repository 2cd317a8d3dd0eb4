"""The plain name and the unit of each scenario key, for readers who have never seen a scenario file."""

import math
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

_UNITS = {  # by how a key ends; the first that fits
    "rate_per_bit_s": "1/(bit s)",
    "fit_per_mbit": "FIT/Mbit",
    "_per_cm2": "1/cm²",
    "_per_cm2_s": "1/(cm² s)",
    "_per_cm2_h": "1/(cm² h)",
    "hangs_per_s": "1/s",
    "restarts_per_s": "1/s",
    "offset_per_s": "output/s",
    "gain_per_s": "1/s",
    "walk_per_root_s": "output/√s",
    "_j_per_bit": "J/bit",
    "scrub_per_s": "",
    "_s": "s",
    "_hz": "Hz",
    "_db": "dB",
    "_j": "J",
    "_m": "m",
    "_w": "W",
    "bits": "bits",
    "baud": "bit/s",
    "variance": "output²",
    "value": "output",
    "inferences": "inferences",
    "window": "inferences",
    "block": "words",
}
# A title is looked up as `section.key` or `kind.key`, then as `key`. Any other key reads well without its underscores.
_TITLES = {
    "allocation.bits": "sharing of bits",
    "allocation.links": "assignment of links",
    "adjacent": "shares of strikes on 1, 2, … bits",
    "across_words": "shares of strikes on 1, 2, … words",
    "bad_loss": "loss in a burst",
    "baud": "baud rate",
    "bit_flip.rate": "bit flip probability",
    "block": "fade length",
    "budget": "power budget",
    "channels": "links",
    "clock_hz": "clock",
    "compute.mean_s": "compute time",
    "compute_j": "energy per output",
    "cycle_j": "energy per cycle",
    "data.file": "data file",
    "data.test_file": "test file",
    "data.name": "data set",
    "distance_m": "distance",
    "ebn0_db": "Eb/N0",
    "end_s": "end time",
    "ensemble.file": "model file",
    "ensemble.nodes": "nodes",
    "ensemble.size": "ensemble size",
    "enter": "probability that a burst begins",
    "erasure.rate": "word loss probability",
    "exponent_bits": "exponent",
    "fit_per_mbit": "upset rate",
    "field_flux_per_cm2_h": "flux in the field",
    "fluence_per_cm2": "fluence",
    "flux_per_cm2_s": "flux",
    "fixed_point": "combiner in fixed point",
    "format": "word format",
    "freeze": "frozen trial",
    "hangs_per_s": "hang rate",
    "read_back_every_s": "read-back period",
    "restarts_per_s": "restart rate",
    "format.bits": "sent word length",
    "fraction_bits": "fraction",
    "gain_per_s": "gain drift",
    "gains.values": "gains",
    "good_loss": "loss between bursts",
    "idle_w": "idle power",
    "impulsive.rate": "impulse probability",
    "input_bits": "combiner's sample length",
    "inputs": "input coding",
    "k_factor": "Rician K-factor",
    "leave": "probability that a burst ends",
    "link.mean_s": "link delay",
    "link_j_per_bit": "energy per bit sent",
    "loss_at_1m_db": "loss at 1 m",
    "mantissa_bits": "mantissa",
    "max_bits": "longest word",
    "max_depth": "tree depth",
    "max_gain": "highest gain",
    "mean_down_s": "mean time to repair",
    "mean_up_s": "mean time to a crash",
    "memory.bits": "stored word length",
    "min_bits": "shortest word",
    "min_gain": "lowest gain",
    "mission_s": "mission length",
    "offset_per_s": "offset drift",
    "onset_s": "onset time",
    "outage_db": "outage level",
    "prices.bit": "price of a bit",
    "prices.energy_j": "price of energy per inference",
    "prices.scrub_per_s": "price of a scrub a second",
    "profile": "noise profile",
    "rate_hz": "inference rate",
    "rate_per_bit_s": "upset rate",
    "scrub_every_s": "scrub period",
    "scrub_j_per_bit": "energy per bit scrubbed",
    "snr_db": "SNR",
    "stuck_at.value": "stuck value",
    "total_bits": "bits for all words",
    "train_fraction": "training share",
    "variance": "noise variance",
    "walk_per_root_s": "random walk",
    "at_least": "lower limit",
    "at_most": "upper limit",
    "branch_cycles": "cycles for a branch",
    "calibrate": "calibrated",
    "dangerous": "dangerous share",
    "fit": "FIT",
    "leaf_cycles": "cycles for a leaf",
    "parity_cycles": "further cycles under parity",
    "reconfigure_every_s": "reconfiguration period",
    "secded_cycles": "further cycles under SECDED",
    "start_cycles": "cycles to start",
    "survive": "deaths survived",
    "tmr_cycles": "further cycles under TMR",
    "weight_bits": "weight length",
    "worst": "worst nodes lost",
}
_PREFIXES = {-4: "p", -3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
_SCALED = {"s": 0, "J": 0, "W": 0, "J/bit": 0, "Hz": 3}  # the units that take a prefix, each with its largest
_SHARED = ("nodes", "onset_s", "end_s", "rate", "kind", "file", "calibrate", "intercept")  # said with their owner
_KINDS = {
    "awgn": "Gaussian noise",
    "bit_flip": "bit flips in sent words",
    "burst": "bursts of lost words",
    "crash": "crashes",
    "digital": "digital radio",
    "erasure": "lost words",
    "fixed": "fixed-point words",
    "float": "floating-point words",
    "imported": "imported model",
    "impulsive": "impulsive noise",
    "lying": "lying nodes",
    "measured": "recorded link errors",
    "over_the_air": "summation over the air",
    "real_adaboost": "Real AdaBoost",
    "recorded": "recorded outputs",
    "sign": "one-bit words",
    "stuck_at": "stuck output",
    "upset": "memory upsets",
}
_METRICS = {
    "abs_error_p99": ("99th-percentile absolute error", ""),
    "abs_error_p999": ("99.9th-percentile absolute error", ""),
    "balanced_error": ("balanced error rate", ""),
    "caught": ("share of changed words caught", ""),
    "channel_uses": ("channel uses per inference", ""),
    "detected": ("detected error rate", ""),
    "detection_delay": ("detection delay", "inferences"),
    "energy_j": ("energy per inference", "J"),
    "error": ("error rate", ""),
    "false_alarms": ("false alarm rate", ""),
    "faults_missed": ("share of faults missed", ""),
    "fit_detected": ("detected FIT", ""),
    "fit_silent": ("silent FIT", ""),
    "gain_db": ("gain", "dB"),
    "latency_p50_s": ("median latency", "s"),
    "latency_p99_s": ("99th-percentile latency", "s"),
    "latency_p999_s": ("99.9th-percentile latency", "s"),
    "mae": ("MAE", ""),
    "masked": ("masked share", ""),
    "mismatch": ("mismatch rate", ""),
    "mse": ("MSE", ""),
    "mse_generalisation": ("MSE without faults or noise", ""),
    "mse_noise": ("MSE from faults and noise", ""),
    "nmse": ("normalised MSE", ""),
    "power": ("power sent", ""),
    "silent": ("silent error rate", ""),
    "snr_saved_db": ("SNR saved", "dB"),
    "trivial_error": ("trivial rule's error rate", ""),
    "unanswered": ("unanswered share", ""),
}
_VALUES = {
    "protection": {"secded": "SECDED", "tmr": "TMR"},
    "modulation": {"bpsk": "BPSK", "qpsk": "QPSK", "qam16": "16-QAM"},
    "code": {"hamming": "Hamming"},
    "scrub_every_s": {"null": "never"},
}


class Name(NamedTuple):
    """The title and unit that a reader sees in place of a key. As text it suits an axis or a column: `SNR (dB)`."""

    title: str
    unit: str = ""
    key: str = ""

    def __str__(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit not in ("", *self.title.split()) else self.title

    def bare(self, value: Any) -> str:
        """A value of this key without its unit. Of a file's absolute path, only the name is given."""
        if isinstance(value, list | tuple):
            shown = ", ".join(map(self.bare, value[:4]))
            return f"{shown}, …" if len(value) > 4 else shown
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, float):
            return f"{value:.10g}".replace("e-0", "e-").replace("e+", "e")
        text = "null" if value is None else str(value)
        if self.key in ("file", "test_file") and PurePath(text).is_absolute():
            return PurePath(text).name
        return _VALUES.get(self.key, {}).get(text, "none" if text == "null" else text)

    def quantity(self, value: Any) -> str:
        """A value of this key, with its unit if it is a number.

        >>> [name_of(path).quantity(value) for path, value in (("clock_hz", 4e7), ("mean_s", 2e-5), ("end_s", 3600))]
        ['40 MHz', '20 µs', '3600 s']
        """
        if self.unit in _SCALED and type(value) in (int, float) and value > 0:
            power = min(max(math.floor(math.log10(value) / 3 + 1e-9), -4), _SCALED[self.unit])
            return f"{self.bare(value / 1000**power)} {_PREFIXES[power]}{self.unit}"
        first = value[0] if isinstance(value, list | tuple) and value else value
        has_unit = self.unit and type(first) in (int, float) and "output" not in self.unit
        return f"{self.bare(value)} {self.unit}" if has_unit else self.bare(value)


def unit_of(key: str) -> str:
    return next((unit for ending, unit in _UNITS.items() if key.endswith(ending)), "")


def kind_title(kind: str) -> str:
    """What a kind of ensemble, format, fault or channel is called. A plug-in goes by its class."""
    return _KINDS.get(kind) or kind.rpartition(":")[2].replace("_", " ")


def metric_title(metric: str) -> Name:
    return Name(*_METRICS.get(metric, (metric.replace("_", " "), "")), metric)


def key_name(owner: str, key: str) -> Name:
    """The name of a key, for a place where its section or kind (`owner`) is already known to the reader."""
    unit = "" if (owner, key) in (("allocation", "bits"), ("prices", "energy_j")) else unit_of(key)
    stem = key.rpartition("_")[0] if unit and key.rpartition("_")[2] in ("s", "hz", "db", "j", "w") else key
    return Name(_TITLES.get(f"{owner}.{key}") or _TITLES.get(key) or stem.replace("_", " "), unit, key)


def name_of(path: str) -> Name:
    """The name of a dotted path.

    >>> [str(name_of(path)) for path in ("channels.awgn.snr_db", "memory.scrub_every_s", "faults.supply.nodes")]
    ['SNR (dB)', 'scrub period (s)', 'supply nodes']
    """
    *above, key = path.split(".")
    owner = above[-1] if above else ""
    name = key_name(owner, key)
    if key == "kind" and above:
        return name_of(".".join(above))
    if key in _SHARED and f"{owner}.{key}" not in _TITLES and not owner.isdecimal():
        return name._replace(title=f"{owner.replace('_', ' ')} {name.title}")
    return name


def names_of(paths: Mapping[str, Any] | list[str]) -> dict[str, Name]:
    """The names of several paths. Those that would read alike are followed by their paths."""
    names = {path: name_of(path) for path in paths}
    titles = [name.title for name in names.values()]
    for path, name in names.items():
        if titles.count(name.title) > 1:
            names[path] = name._replace(title=f"{name.title} of {path.rpartition('.')[0] or path}")
    return names


def described(values: Mapping[str, Any], only: list[str] | None = None) -> str:
    """Swept values in words, or those of `only` these paths.

    >>> described({"channels.awgn.snr_db": -10, "memory.protection": "tmr"})
    'SNR = -10 dB, protection = TMR'
    """
    names = names_of(values)
    return ", ".join(
        f"{names[path].title} = {names[path].quantity(values[path])}" for path in (values if only is None else only)
    )
