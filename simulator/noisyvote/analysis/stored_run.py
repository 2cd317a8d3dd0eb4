"""A stored run, analysed. Tables, the summary and the report are made from this and from nothing else."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from noisyvote.analysis.estimates.samples import TrialSamples
from noisyvote.analysis.findings import Finding, find
from noisyvote.analysis.sweeps.savings import snr_saved
from noisyvote.analysis.sweeps.tradeoffs import allow_for_choice
from noisyvote.analysis.verdicts.failure_rates import left_to_memory
from noisyvote.store.folder import ResultsFolder
from noisyvote.store.manifest import Manifest
from noisyvote.store.records.plan import PointPlan
from noisyvote.store.records.trial import TrialResult
from noisyvote.tasks import TASKS, Task
from noisyvote.wording import Message
from noisyvote_hw import progress
from noisyvote_hw.errors import InputError


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A results folder with its manifest, and the analysis (a Finding) of each point of its sweep."""

    folder: ResultsFolder
    manifest: Manifest
    findings: list[Finding]

    @classmethod
    def read(cls, folder: ResultsFolder) -> "StoredRun":
        """Read and analyse a folder. Raises InputError if it holds no finished trial, injection or board's log."""
        manifest = folder.manifest()
        for number, plan in enumerate(manifest.points):
            plan.number = number
        with folder.store() as store, progress.phase("Analysing"):
            plans = progress.steps(manifest.points)
            findings = [
                find(TrialSamples.stored(store, plan), store.injections(plan), store.board_logs(plan)) for plan in plans
            ]
            for finding in findings:
                finding.mix = store.mix(finding.plan, left_to_memory(finding.fmeda)) if finding.fmeda else None
        if not any(finding.has_results for finding in findings):
            raise InputError(str(Message.of("run.nothing_finished", folder=str(folder.path))))
        allow_for_choice(findings)
        for finding, figure in list(snr_saved(findings, TASKS[manifest.task].headline)):
            finding.figures[figure.combiner, figure.metric] = figure
        return cls(folder, manifest, findings)

    def trial_results(self, plan: PointPlan) -> Iterator[TrialResult]:
        with self.folder.store() as store:
            yield from store.trial_results(plan)

    @property
    def headline(self) -> str:
        return self.task.headline

    @property
    def task(self) -> Task:
        return TASKS[self.manifest.task]

    @property
    def swept_paths(self) -> list[str]:
        """The swept paths, such as `channels.awgn.snr_db`."""
        return list(self.manifest.points[0].values)

    @cached_property
    def labels(self) -> list[str]:
        """The labels of the combiners, over all points."""
        return list(dict.fromkeys(label for plan in self.manifest.points for label in plan.labels))

    @cached_property
    def simulated(self) -> list[Finding]:
        """The findings of the points that have at least one finished trial."""
        return [finding for finding in self.findings if finding.trials]

    @cached_property
    def test_count(self) -> int:
        """The number of statistical tests against theory, over all points."""
        return sum(test.p_value is not None for finding in self.findings for test in finding.tests)

    @property
    def passes(self) -> bool:
        """Whether every requirement is shown to be met at every point."""
        return all(finding.passes for finding in self.findings)
