"""Judging the design that is exported, by a run in which every trial has that design."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from noisyvote.analysis.stored_run import StoredRun
from noisyvote.analysis.verdicts.requirements import Judgement
from noisyvote.campaign.runner import ExecutionOptions, run_study
from noisyvote.exporting.design import ExportedDesign
from noisyvote.report.files import publish
from noisyvote.report.phrases import interval
from noisyvote.report.topics.cautions import warnings
from noisyvote.scenario.loading.source import ScenarioInput
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.dependence import design_varies
from noisyvote.store.folder import ResultsFolder
from noisyvote.wording import worded
from noisyvote_hw.errors import InputError


class Verdicts(NamedTuple):
    """The judgement of each requirement that applies to the exported combiner or to the hardware."""

    judgements: list[Judgement]
    warnings: list[str]  # of the run

    @property
    def passed(self) -> bool:
        return all(judgement.verdict == "passes" for judgement in self.judgements)

    @property
    def records(self) -> list[dict[str, Any]]:
        """The judgements in words, for the page, the manifest and the terminal."""
        return [
            {
                "requirement": str(judgement.requirement),
                "verdict": judgement.verdict,
                "figure": interval(judgement.estimate),
                "reason": worded(judgement.reason),
            }
            for judgement in self.judgements
        ]


def judge(
    design: ExportedDesign,
    source: ScenarioInput,
    overrides: Mapping[str, Any],
    options: ExecutionOptions,
    results: Path | None = None,
) -> Verdicts:
    """Run the scenario that the design came from, if it has requirements. `results` keeps the run and its report."""
    scenario, label = design.scenario, design.combiner.name
    if not (results or any(each.combiner in (None, label) for each in scenario.requirements)):
        return Verdicts([], [])
    if scenario.recorded_devices:
        remedy = "give its measured rate as an `upset` fault, and export with --set devices=null"
        raise InputError(f"an export judges its design by simulation, and would expose the recorded device; {remedy}")
    if design_varies(scenario) and (design.trial or scenario.run.trials > 1 or scenario.run.precision):
        overrides = {**overrides, "run.freeze": design.trial}

    with ExitStack() as stack:
        folder = ResultsFolder(results or Path(stack.enter_context(TemporaryDirectory(prefix="noisyvote-"))))
        stack.enter_context(folder.locked())
        run_study(load(source, overrides), folder, options)
        stored = StoredRun.read(folder)
        if results:
            publish(stored)
    (finding,) = stored.findings
    return Verdicts([each for each in finding.judgements if each.combiner in ("", label)], warnings(stored))
