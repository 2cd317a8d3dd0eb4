"""`trace`: one inference, stage by stage."""

import math
from pathlib import Path

from threadpoolctl import threadpool_limits

from noisyvote.campaign.folder import Folder
from noisyvote.campaign.keys import Keys
from noisyvote.campaign.stored import Stored
from noisyvote.cli.terminal import say, table
from noisyvote.engine.design import Bench, prepare
from noisyvote.engine.replay import Replay, replay
from noisyvote.engine.training import train
from noisyvote.report import summary
from noisyvote.report.wording import listed, number
from noisyvote.scenario.document import Mapping
from noisyvote.scenario.source import Source
from noisyvote.scenario.study import load, parse_override
from noisyvote_hw.errors import InputError


def show(given: str, overrides: list[str], point: int | None, trial: int | None, inferences: list[int]) -> None:
    stored = Stored.read(Folder(Path(given))) if Path(given, "run.json").is_file() else None
    study = load(_source(stored) if stored else given, dict(map(parse_override, overrides)))
    if stored and not overrides:
        finding = summary.focus(stored, point)
        point = stored.findings.index(finding)
        if not inferences and trial is None and (worst := finding.worst.get(label := summary.chosen(stored, finding))):
            say(f"The worst inference of {label}:")
            trial, inferences = worst.trial, [worst.inference]
        if Keys().of_point(study.points[point].scenario) != finding.plan.key:
            say(
                "Warning: the data, a model, a plug-in or noisyvote has changed since the run, so this may differ from it."
            )
    if (point or 0) >= len(study.points):
        raise InputError(f"there is no point {point}; the points are 0 to {len(study.points) - 1}")
    chosen, trial = study.points[point or 0], trial or 0
    where = "".join(f", {path} = {value}" for path, value in chosen.values.items())
    with threadpool_limits(1):
        with chosen.source.locating():
            bench = prepare(chosen.scenario, train(chosen.scenario, trial), trial)
        for one in replay(bench, inferences or [0]):
            say(f"Inference {one.inference} of trial {trial}{where}, at {one.time_s:.9g} s")
            _print(bench, one)


def _source(stored: Stored) -> Source:
    if stored.manifest.written is None:
        raise InputError(
            "this run was given a model from Python, which its folder does not hold; save it and give `file`"
        )
    return Source(Mapping(stored.manifest.written), stored.folder.path / "run.json", Path(stored.manifest.folder))


def _print(bench: Bench, one: Replay) -> None:
    truth, rig = bench.truth, bench.rig
    exact = (
        bench.model.ensemble.predict(one.stages["model"][:, None])[0]
        if truth.task == "regression"
        else truth.decisions[one.row]
    )
    row = bench.model.split.evaluation.numbers[one.row]
    say(f"Row {row} of the data has the target {truth.targets[one.row]:.7g}, and the exact ensemble gives {exact:.7g}.")
    active = [effect.name for effect, _ in rig.effects() if effect.onset_s <= one.time_s < (effect.end_s or math.inf)]
    say(
        f"Active then: {listed(active, 20) or 'no fault or channel'}. A * marks where a fault or channel changed a word.\n"
    )
    stages, rows = list(one.stages.items()), []
    for node in range(rig.size):
        cells, before = [], math.nan
        for name, values in stages:
            cell = "no word" if math.isnan(values[node]) else f"{values[node]:.7g}"
            changed = name not in ("model", "memory", "sent") and values[node] != before and not math.isnan(before)
            cells.append(cell + "*" * changed)
            before = values[node]
        rows.append([node, number(rig.gains[node]), *cells, "; ".join(one.remarks[node])])
    table(["node", "gain", *(name.removeprefix("faults.").removeprefix("channels.") for name in one.stages), ""], rows)
    say()
    labels = [combiner.name for combiner in bench.scenario.combiners]
    header = (
        ["combiner", "score", "decision"] if truth.task == "classification" else ["combiner", "prediction", "error"]
    )
    table(header, ([label, *_outcome(bench, one, result)] for label, result in zip(labels, one.results, strict=True)))
    say("" if one.latency_s is None else f"\nThe decision came {number(one.latency_s, 6)} s after the arrival.\n")


def _outcome(bench: Bench, one: Replay, result: float) -> list[str]:
    truth = bench.truth
    if truth.task == "regression":
        prediction = truth.centres.result if math.isnan(result) else result
        return [
            f"{prediction:.7g}" + " (unanswered)" * math.isnan(result),
            f"{prediction - truth.targets[one.row]:.6g}",
        ]
    if math.isnan(result):
        return ["–", "unanswered"]
    decision = 1 if result >= 0 else -1
    return [f"{result:.6g}", f"{decision:+d}" + ", a mismatch" * bool(decision != truth.decisions[one.row])]
