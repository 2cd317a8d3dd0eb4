"""The keys under which results are stored. Whatever can change a result changes its key."""

import hashlib
import json
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import noisyvote_hw
from noisyvote.scenario.schema.deaths import comparison_settings
from noisyvote.scenario.schema.dependence import bracketed_fault, keeps_curve, paired_inferences, requires_outcomes
from noisyvote.scenario.schema.injected import injected_design
from noisyvote.scenario.schema.scenario import Scenario
from noisyvote_hw.base import Section
from noisyvote_hw.netlist.build import yosys_version

_WITHOUT_EFFECT = ("description", "preset", "run", "requirements", "prices")
_NOT_COMPUTING = ("cli", "exporting", "report", "scenarios", "api")
_SOURCES = (".py", ".c", ".h", ".ld", ".cpp", ".v", ".vh")  # firmware and RTL compute results too


@cache
def installation() -> str:
    """Return a SHA-256 digest of the code that computes results, and of the libraries' versions."""
    digest = hashlib.sha256(" ".join(map(version, ("numpy", "scipy", "scikit-learn", "numba"))).encode())
    for root in (Path(__file__).parents[1], Path(noisyvote_hw.__file__).parent):
        for file in sorted(root.rglob("*")):
            if file.suffix in _SOURCES and file.relative_to(root).parts[0] not in _NOT_COMPUTING:
                digest.update(file.read_bytes())
    return digest.hexdigest()


class CacheKeys:
    """Computes the keys of points and of trained models. Each section is hashed once, however many points share it."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Section, str]] = {}

    def of_point(self, scenario: Scenario) -> str:
        """Return the key of a point's stored results. It omits the number of trials, so that a run can be extended."""
        run = scenario.run
        settings = [
            run.freeze,
            run.inferences,
            run.tolerance,
            run.injection_effort,
            run.mission_s,
            run.sampling,
            paired_inferences(scenario),
            requires_outcomes(scenario),
            keeps_curve(scenario),
            *comparison_settings(scenario),
            bracketed_fault(scenario) is not None,
        ]
        # Fault sites count only in the FIT, and change no trial.
        sections = [value for name, value in scenario if name not in (*_WITHOUT_EFFECT, "sites")]
        return self._digest([*sections, settings, installation()])

    def of_scenario(self, scenario: Scenario) -> str:
        """Return the SHA-256 of a design: all keys and files but the description, `run` and the requirements.

        It does not depend on the installation. A report and an export of one design both give it.
        """
        return self._sha256([value for name, value in scenario if name not in _WITHOUT_EFFECT])

    def of_injection(self, scenario: Scenario) -> str:
        """Return the key of the parts of a bit injection, which points with the same flips' outcomes share."""
        return self._digest(["injection", self.of_point(injected_design(scenario))])

    def of_logic(self, scenario: Scenario) -> str:
        """Return the key of the logic's failure rates; empty if no site injects into it."""
        site = scenario.logic
        return self._digest([self.of_logic_parts(scenario), self.of_point(scenario), site]) if site else ""

    def of_logic_parts(self, scenario: Scenario) -> str:
        """Return the key of the upsets injected into the logic, which other rates, missions and sample sizes share."""
        site, memory = scenario.logic, scenario.memory
        work = site and memory and [site.hardening, site.rows, memory.protection, memory.scrub_every_s]
        return self._digest(["logic", self.of_injection(scenario), work, yosys_version()])

    def of_model(self, scenario: Scenario) -> str:
        """Return the key of the trained ensemble. Points with the same key can share each trial's ensemble."""
        return self._digest([scenario.seed, scenario.run.freeze, scenario.data, scenario.ensemble])

    def _digest(self, parts: list[Any]) -> str:
        return self._sha256(parts)[:32]

    def _sha256(self, parts: list[Any]) -> str:
        return hashlib.sha256(json.dumps(parts, default=self._fingerprint).encode()).hexdigest()

    def _fingerprint(self, section: Section) -> str:
        if id(section) not in self._known:
            self._known[id(section)] = section, section.fingerprint()
        return self._known[id(section)][1]
