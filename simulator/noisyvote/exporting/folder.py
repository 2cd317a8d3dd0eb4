"""Judging a design, putting the parts of its export together, and writing them in place of an earlier export."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from noisyvote.campaign.runner import ExecutionOptions
from noisyvote.exporting import prefix
from noisyvote.exporting.c_check import c_check
from noisyvote.exporting.c_sources import c_sources
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.page import page
from noisyvote.exporting.rtl.part import rtl
from noisyvote.exporting.vectors import make_vectors
from noisyvote.exporting.verdicts import Verdicts, judge
from noisyvote.scenario.loading.source import ScenarioInput
from noisyvote.scenario.loading.study import load
from noisyvote.scenario.schema.assumptions import assumptions_of_use
from noisyvote.store.owner import Owner
from noisyvote.store.switch import Digests, digest_of
from noisyvote_hw.errors import InputError

MANIFEST = "export.json"

_GROUP = "export"
_MAKEFILE = """# Written by noisyvote export. README.md says what each target does.
.PHONY: check clean
MAKEFLAGS += --no-print-directory

# All that the rules make on the way. Keep nothing of yours in it.
override WORK := .noisyvote-work

check: {checks}

clean:
{cleaning}\trm -rf $(WORK)
"""


class ExportOptions(NamedTuple):
    """What to export, and where. None stands for the default."""

    folder: Path | None = None
    combiner: str | None = None
    trial: int | None = None
    prefix: str | None = None
    results: Path | None = None  # where to keep the run that judges the design
    table_rows: bool = False  # whether the test vectors may hold rows of the table


class Written(NamedTuple):
    folder: Path
    design: ExportedDesign
    verdicts: Verdicts
    warnings: list[str]  # of the run that judged it, and on the folder


def export_design(
    source: ScenarioInput, overrides: Mapping[str, Any], options: ExportOptions, execution: ExecutionOptions
) -> Written:
    """Judge one design of a scenario, and write it in place of any earlier export, whatever the verdicts."""
    if options.prefix is not None:
        prefix.check(options.prefix)
    study = load(source, overrides)
    folder = options.folder or Path("exports", study.name)
    if options.results and options.results.resolve() == folder.resolve():
        raise InputError("the export and the results need a folder each")
    _make_room(folder)
    design = ExportedDesign.of(study, options.combiner, options.trial)
    verdicts = judge(design, source, overrides, execution, options.results)
    warnings = list(verdicts.warnings)
    if edited := Owner(folder).replace(_GROUP, _files(design, verdicts, options).items()):
        warnings.append(
            f"Edited files of the earlier export are left, but are no part of this one: {', '.join(edited)}."
        )
    return Written(folder, design, verdicts, warnings)


def _make_room(folder: Path) -> None:
    """Before any work: raise InputError if a file of the user's has a name that every export writes."""
    owner = Owner(folder)
    owner.settle()
    if not owner.knows(_GROUP) and (listed := _listed(folder)):
        owner.adopt({_GROUP: listed})
    owner.refuse_obstacles([MANIFEST, "Makefile", "README.md", "c/*", "check/*", "rtl/*"], _GROUP)


def _files(design: ExportedDesign, verdicts: Verdicts, options: ExportOptions) -> dict[str, bytes]:
    """All the files of an export, by their paths in its folder."""
    vectors = make_vectors(design, options.table_rows)
    parts = c_sources(design), c_check(design, vectors), rtl(design, vectors, options.prefix)
    texts = prefix.with_prefix({name: text for part in parts for name, text in part.files.items()}, options.prefix)
    checks = " ".join(check for part in parts for check in part.checks)
    head = _MAKEFILE.format(checks=checks, cleaning="".join(part.cleaning for part in parts))
    texts["Makefile"] = prefix.in_c("\n".join([head, *(part.make for part in parts if part.make)]), options.prefix)
    assumptions = [prefix.in_c(str(each), options.prefix) for each in assumptions_of_use(design.scenario)]
    texts["README.md"] = page(design, vectors, verdicts, assumptions, [part.page for part in parts], options.prefix)

    files = {name: text.encode(errors="replace") if isinstance(text, str) else text for name, text in texts.items()}
    manifest = {
        "scenario_hash": design.key,
        "trial": design.trial,
        "combiner": design.combiner.name,
        "prefix": options.prefix,
        "requirements": verdicts.records,
        "assumptions": assumptions,
        "files": {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)},
    }
    return files | {MANIFEST: json.dumps(manifest, indent=1).encode() + b"\n"}


class _Manifest(BaseModel):
    scenario_hash: str
    files: Digests


def _listed(folder: Path) -> Digests:
    """The files of an export in a folder without a ledger, as its export.json lists them."""
    with suppress(ValidationError):
        if digest := digest_of(folder, MANIFEST):
            return _Manifest.model_validate_json((folder / MANIFEST).read_bytes()).files | {MANIFEST: digest}
    return {}
