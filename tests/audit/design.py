"""The plain data that the generator hands to the oracle and to the runner."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

FIT_METRICS = ("fit_silent", "fit_detected")
# These are near 1, and are limited from below. Their truth is given as the shortfall from 1.
COMPLEMENTS = ("availability", "masked")
FIT_S = 3600e9  # a FIT is one failure in this many seconds
RATE_HZ = 1000  # the default of `timing.rate_hz`
_NOTED_KEYS = "worst", "together", "diagnostic_coverage", "onset_s", "end_s"  # of faults and channels


def has_rate(fault):
    """Whether a fault is a row of the FMEDA. Any other is simply present."""
    return fault["kind"] in ("upset", "bit_flip") or "mean_up_s" in fault


class Source(NamedTuple):
    """The few types of row that there are, and the share of each among the rows that a requirement is about."""

    features: np.ndarray  # (types, columns)
    targets: np.ndarray  # numbers, or classes from 0; of two classes, 1 is the positive one
    shares: np.ndarray


class Stump(NamedTuple):
    """A tree with one split. Each leaf has a value for each word that the node sends."""

    feature: int
    threshold: float
    leaves: np.ndarray  # (2, words)


class Capture(NamedTuple):
    """The errors of a link, with NaN for a lost word, their true chances, and a recording of them."""

    errors: np.ndarray
    chances: np.ndarray
    recording: np.ndarray


class Networks(NamedTuple):
    """The networks that a trial trained or quantised."""

    programs: list  # of each node: its layers and its data words
    codes: np.ndarray  # the coded inputs of each type of row
    exact: np.ndarray  # the words in floating point, (types, nodes, words)


class Build(NamedTuple):
    """What one trial built: the training rows of each type, and the columns of `weights.csv` if any are fitted."""

    training: np.ndarray
    weights: np.ndarray | None = None
    intercept: float = 0.0
    gains: np.ndarray | None = None
    networks: Networks | None = None


@dataclass
class Design:
    """A scenario, what is asked of it, and all that is known of its rows."""

    scenario: dict[str, Any]  # without the table and the requirements; the last combiner is the one that is judged
    metric: str
    classes: int  # 0 for regression
    over: str = "rows"
    is_from_below: bool = False  # whether the limit is an `at_least` on a metric that is not among the complements
    source: Source | None = None
    types: np.ndarray | None = None  # of each row of the table
    subjects: np.ndarray | None = None  # of each row of the table
    first_held_out: int | None = None  # the row from which on the table goes into `data.test_file`
    stumps: list[Stump] = field(default_factory=list)  # of an imported model
    has_networks: bool = False
    capture: Capture | None = None
    is_fitted: bool = False  # whether weights or gains must be read from a run
    is_learned: bool = False  # whether the words or their combination depend on the training rows
    changes_slowly: bool = False  # whether a trial is one observation, or few
    observations: float = np.inf  # the independent rows or captured words that a verdict can rest on
    rarest: float = 1e-10  # the least truth, as a share of the worst loss, that an affordable run can decide

    @property
    def words(self) -> int:
        """How many words a node sends."""
        return self.classes if self.classes > 2 else 1

    @property
    def combiner(self) -> dict[str, Any]:
        return self.scenario["combiners"][-1]

    @property
    def is_split_at_random(self) -> bool:
        return self.over == "field" and self.first_held_out is None

    @property
    def counts(self) -> np.ndarray:
        """How many rows of each type the table has, without those of a test file."""
        return np.bincount(self.types[: self.first_held_out], minlength=len(self.source.shares))

    @property
    def traits(self) -> list[str]:
        """Its kinds as `family:kind`, by the families' packages, and likewise its task, metric and sampler."""
        scenario = self.scenario
        sections = {
            "models": [scenario["ensemble"]],
            "formats": [scenario.get("format")],
            "faults": scenario.get("faults", []),
            "channels": scenario.get("channels", []),
            "timing": [scenario.get("timing", {}).get("link")],
            "allocation": [scenario.get("gains")],
            "combiners": [self.combiner],
            "sites": scenario.get("sites", []),
        }
        found = [f"{family}:{each['kind']}" for family, listed in sections.items() for each in listed if each]
        for effect in sections["faults"] + sections["channels"]:
            found += [f"key:{key}" for key in _NOTED_KEYS if key in effect]
            if effect["kind"] == "upset":
                given = scenario["memory"]["protection"]
                found.append(f"protection:{'by_field' if isinstance(given, dict) else given}")
        if self.has_networks:
            found.append("programs:networks")
        if "mission_s" in scenario["run"]:
            found.append("key:mission_s")
        if self.subjects is not None:
            found.append("key:group")
        if self.first_held_out:
            found.append("key:test_file")
        task = {0: "regression", 2: "classification"}.get(self.classes, "many_classes")
        side = "at_least" if self.is_from_below or self.metric in COMPLEMENTS else "at_most"
        found += [f"task:{task}", f"metric:{self.metric}", f"over:{self.over}", f"limit:{side}"]
        found.append(f"sampler:{scenario['run'].get('sampling', 'plain')}")
        return sorted(set(found))
