"""The report's sections after its first page, in order."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report import summary
from noisyvote.report.blocks import Block, Bullets, Table
from noisyvote.report.topics import (
    beam,
    deaths,
    designs,
    failure_rates,
    failures,
    logic,
    memory,
    metrics,
    power,
    protection,
    record,
    requirements,
    theory,
    tradeoffs,
)


class Section(NamedTuple):
    """One section of the page.

    A `folded` section starts closed, and is always printed. A `screen` section is printed only if it has been opened.
    """

    title: str
    build: Callable[[StoredRun, Finding], Iterator[Block]]
    shown: Literal["open", "folded", "screen"] = "folded"

    def blocks(self, stored: StoredRun, finding: Finding) -> Iterator[Block]:
        """Its content, with `finding` as the design in detail."""
        for block in self.build(stored, finding):
            if not isinstance(block, Table):
                yield block
            elif block.rows:
                yield from block.around(finding, len(stored.findings))


def _findings(stored: StoredRun, finding: Finding) -> Iterator[Block]:
    yield Bullets(summary.findings(stored, finding))


SECTIONS = (
    Section("The designs", designs.overview, "open"),
    Section("Findings", _findings, "open"),
    Section("What the recorded devices met", beam.recorded, "open"),
    Section("Requirements", requirements.verdict_table),
    Section("What each verdict rests on", requirements.uncertainty_budgets, "open"),
    Section("Measured values", metrics.measured),
    Section("Importance sampling", metrics.importance_sampling),
    Section("Over the mission", metrics.over_the_mission),
    Section("More plots", metrics.curves, "screen"),
    Section("Power", power.sent, "open"),
    Section("When nodes die", deaths.planned, "open"),
    Section("Trade-offs", tradeoffs.across_points),
    Section("Costs", tradeoffs.costs, "screen"),
    Section("Combiners compared", metrics.compared),
    Section("Combining in fixed point", metrics.fixed_point, "screen"),
    Section("Error budget", failures.error_budget, "screen"),
    Section("Outcomes, latency and the worst case", failures.outcomes),
    Section("The guard", failures.guards),
    Section("Failure rates by site (FMEDA)", failure_rates.fmeda_table, "open"),
    Section("Upsets in the logic", logic.injected),
    Section("Upsets in memory", memory.injected),
    Section("Which nodes to protect", protection.by_node),
    Section("The memory that is built", protection.footprint, "screen"),
    Section("How the memory's FIT is worked out", memory.method, "screen"),
    Section("Vulnerable bits", memory.vulnerable, "screen"),
    Section("Gains and weights", tradeoffs.loading, "screen"),
    Section("One trial", failures.one_trial, "screen"),
    Section("Against theory", theory.verdicts, "screen"),
    Section("What was injected, and where the nodes ran", record.injected, "screen"),
    Section("Assumptions", record.assumptions),
    Section("Terms", record.terms),
    Section("The scenario", record.scenario, "screen"),
    Section("Record", record.provenance, "open"),
)
