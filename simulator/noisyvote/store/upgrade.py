"""Reading what earlier releases stored: plain JSON is brought to the current format before it is validated.

Format 1 has two forms. Release 1.0 wrote the short one, and release 1.1 added fields to it. Whatever they lack is
filled in here and nowhere else, with a value that is true of such a run or else errs on the side of caution.
A stored unit omits the fields that are at their defaults, so a default that changes needs a step here too.
"""

import math
import re
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from noisyvote.combiners import Combiner
from noisyvote.scenario.loading.file_names import renamed, short_names
from noisyvote.store.records.plan import PointPlan
from noisyvote.wording import Message

FORMAT_VERSION = 2

Json = dict[str, Any]

_QUOTED_LINE = re.compile(r"""((?:line|row) [\d,]+) \(['"].*['"]\)""")


def upgraded_manifest(manifest: Json) -> Json:
    """The content of a run.json in the current format. The given one may be changed."""
    if manifest["format_version"] == 1:
        for plan in manifest["points"]:
            plan["cautions"] = [_verbatim(text) for text in _without_quoted_lines(plan.get("cautions", []))]
            plan["stopped"] = _stop_reason(plan.get("stopped", ""), plan["trials"])
        if "digests" not in manifest:
            _extend_manifest(manifest)
        names = short_names([plan["values"] for plan in manifest["points"]])
        manifest["scenario"] = renamed(manifest["scenario"], names)
        manifest["notes"] = [_verbatim(text) for text in _without_quoted_lines(manifest["notes"])]
        ports = short_names([device["address"] for plan in manifest["points"] for device in plan["devices"]])
        manifest["scenario"] = renamed(manifest["scenario"], ports)
        for plan in manifest["points"]:
            plan["devices"] = renamed(plan["devices"], ports)
            _mark_boards(plan)
            plan["values"] = renamed(plan["values"], names)
            _add_fit_cases(plan, manifest["scenario"])
            plan["keeps_curve"] = _reads_named_sets_only(manifest)
            for combiner in plan["combiners"]:
                combiner["may_decline"] = combiner["kind"] == "oracle" or combiner["kind"] not in Combiner.kinds()
            plan.setdefault("counts_memory_copy", plan["scrub_every_s"] is not None)
            plan["rows"] = _rows(manifest)
            for site in (site for site in plan["sites"] if site.get("declared")):
                fit, detected, silent = site["declared"]
                site["latent"] = [0, 0, max(fit - detected - silent, 0)]  # as if no share were stated
    return manifest | {"format_version": FORMAT_VERSION}


def _rows(manifest: Json) -> Json:
    """Format 1 did not record why a row was dropped, nor look for rows that depend on each other."""
    data, size = manifest["scenario"]["data"], manifest["data"]
    dropped = 0 if data["name"] or data.get("gaps") else size["dropped_rows"]
    return {"dropped_share": dropped / (dropped + size["rows"]), "assumptions": [Message.of("assumption.not_searched")]}


def upgraded_trial(trial: Json, stored_format: int, plan: PointPlan) -> Json:
    """A trial, or a stretch of one, in the current format. The given one may be changed."""
    if stored_format == 1:
        if "coder_bits" not in trial["design"]:
            _extend_trial(trial, plan)
        if not plan.keeps_curve:
            trial.pop("curve", None)  # it holds the user's rows
        for exposure in trial.get("exposures", {}).values():
            exposure["settles"] = plan.settles
        for score in trial["scores"]:
            forecast = score.get("forecast", {})
            forecast |= {key: _verbatim(forecast.get(key)) for key in ("missing", "unbounded")}
    return trial


def upgraded_injection(injection: Json, stored_format: int) -> Json:
    """A bit injection in the current format. The given one may be changed."""
    if stored_format == 1:
        if "coder_bits" not in injection:
            _extend_injection(injection)
        else:
            for protected in injection["protections"].values():
                for limits in (protected["rates"] or {}).get("limits", []):
                    limits["doubt"] = _verbatim(limits.get("doubt"))
        _add_corrected(injection)
        injection["field_names"] = ["threshold", "leaf_value", "feature", "pointer", "leaf_flag", "check"]
    return injection


def _add_corrected(injection: Json) -> None:
    """Format 1 did not count the upsets that a code corrects. They stay among the safe ones, and all may be latent."""
    for name, protected in injection["protections"].items():
        if rates := protected["rates"]:
            most = 0 if name in ("none", "parity") else _every_upset(injection, protected)
            rates["fit_corrected"] = [[0, 0, 0]] * len(rates["fit_silent"])
            rates["fit_latent"] = [[0, 0, most]] * len(rates["fit_silent"])


def _every_upset(injection: Json, protected: Json) -> float:
    """The FIT of all the upsets under one protection."""
    return float(protected["bits"] * (injection["fit_per_mbit"] or math.inf) / 1e6)


def _add_fit_cases(plan: Json, scenario: Json) -> None:
    """Format 1 injected only into the first trial's memory, with its links on and every other fault off."""
    is_fitted = plan["trains_model"] or any(combiner["is_fitted"] for combiner in plan["combiners"])
    has_trials = max(plan["trials"], scenario["run"]["trials"]) > 1
    plan["fit_cases"] = {
        "is_retrained": is_fitted and plan["design_varies"] and has_trials,
        "splits_rows": plan["design_varies"] and not plan["on_training_rows"],
    }
    for path, effect in plan["effects"].items():
        is_steady = effect.get("persistence", 0) is not None and not (effect.get("onset_s") or effect.get("end_s"))
        if is_steady and not path.startswith(("faults.", "devices.")):
            effect["in_fit"] = "condition"


def _verbatim(text: str | None) -> Message | None:
    """The record for a warning or a reason that format 1 stored in words."""
    return Message.of("verbatim", text=text) if text else None


def _stop_reason(text: str, trials: int) -> Message | None:
    """The record for the words in which format 1 said why a run to a stated precision ended."""
    if not text:
        return None
    if (precision := re.search("±(.+)%", text)) is None:
        return Message.of("precision.unmeasured", trials=trials)
    if text.startswith("reached"):
        return Message.of("precision.reached", percent=float(precision[1]), trials=trials)
    return Message.of("precision.capped", percent=float(precision[1]), trials=trials)


def _without_quoted_lines(notes: list[str]) -> list[str]:
    """Format 1 quoted the text of the table's lines, as in `Skipped line 1 ('Plant 7') as a title`."""
    return [_QUOTED_LINE.sub(r"\1", note) for note in notes]


def _mark_boards(plan: Json) -> None:
    """Give a point with a recorded device at a port its exposure, which is stored under the point's own key."""
    for device in plan["devices"]:
        if device.get("recording") and device["address"]:
            device["recording"]["is_measured"] = True
            plan["exposure"] = {"key": plan["key"], "most_trials": plan["trials"]}


def _reads_named_sets_only(manifest: Json) -> bool:
    is_swept = _swept(manifest["points"][0], "data", "data.file", "data.table")
    return manifest["scenario"]["data"]["name"] is not None and not is_swept


def _swept(plan: Json, *paths: str) -> list[Any]:
    """The point's values of those among these paths that are swept."""
    return [plan["values"][path] for path in paths if path in plan["values"]]


# From the short form of format 1 to the extended one


def _extend_manifest(manifest: Json) -> None:
    for plan in manifest["points"]:
        _extend_plan(plan, manifest["scenario"])
    manifest |= {"date": "an unrecorded date", "digests": [], "overrides": []}
    for section in _sections_with_files(manifest["scenario"]):
        path = section["file"]
        section["file"] = name = (PurePosixPath if path.startswith("/") else PureWindowsPath)(path).name
        manifest["notes"] = [note.replace(path, name) for note in manifest["notes"]]


def _sections_with_files(value: Any) -> Iterator[Json]:
    if isinstance(value, dict) and isinstance(value.get("file"), str):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _sections_with_files(item)


def _extend_plan(plan: Json, scenario: Json) -> None:
    policies = _swept(plan, "gains", "gains.kind") or [scenario["gains"]["kind"]]
    plan |= {
        # What did not exist yet
        "mission_s": None,
        "is_weighted": False,
        "can_be_weighted": False,
        "prices": None,
        "sites": [],
        "logic_key": "",
        # What is not known, and is taken to be as bad as it can
        "settles": False,
        "longest_s": None,
        "training_rows": 0,
        "trains_model": True,
        "losses_depend_on_rows": True,
        # What is not known, and is left out of the analysis
        "is_overloaded": False,
        "deadline_s": None,
        "subjects_per_row": 1,
        "counts_memory_copy": False,
        "sha256": "not recorded",
        # What follows from the rest
        "gains_are_fitted": any(re.search(r"\bjoint\b", str(policy)) for policy in policies),
        "outline": _outline(plan),
        "cautions": [],
    }
    if scenario["memory"] or _swept(plan, "memory"):
        plan["cautions"] = [Message.of("run.images_only_counted")]
    if not _can_queue(plan, scenario):
        plan["persistence"] = 0  # it was the longest of the queues' and the effects', so else it stays as a bound
    for combiner in plan["combiners"]:
        combiner["is_fitted"] = True


def _can_queue(plan: Json, scenario: Json) -> bool:
    is_swept = any(path.split(".")[0] == "timing" for path in plan["values"])
    return bool(is_swept or scenario["timing"]["compute"] or plan["devices"])


def _outline(plan: Json) -> dict[str, list[str]]:
    """Only the faults and the links can be described, by their labels."""
    effects = [name.partition(".") for name in plan["effects"]]
    return {
        "faults": [f"fault '{label}'" for family, _, label in effects if family == "faults"],
        "links": [f"channel '{label}'" for family, _, label in effects if family == "channels"],
    }


def _extend_trial(trial: Json, plan: PointPlan) -> None:
    trial["design"]["coder_bits"] = 0  # they were not counted
    anything = {"state": 1, "strike": 1, "reach": None, "counter": "injected"}
    trial["exposures"] = dict.fromkeys(plan.effects, anything)


def _extend_injection(injection: Json) -> None:
    """Its intervals hold for the rows that were tried. The only limit that holds beyond is the rate of all upsets."""
    injection["coder_bits"] = 0
    doubt = Message.of("basis.fit.earlier_release")
    for protected in injection["protections"].values():
        if rates := protected["rates"]:
            every_upset = _every_upset(injection, protected)
            rates["limits"] = [
                {
                    "on_rows": interval,
                    "unmasked": every_upset,
                    "without_pile_up": [every_upset, every_upset],
                    "with_more_rows": [],
                    "with_shorter_scrubs": [],
                    "doubt": doubt,
                }
                for interval in (*rates["fit_silent"], rates["fit_detected"])
            ]
