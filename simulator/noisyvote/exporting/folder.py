"""Putting the parts of an export together, and writing them in place of an earlier export."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from noisyvote.exporting.c_check import c_check
from noisyvote.exporting.c_sources import c_sources
from noisyvote.exporting.cautions import cautions
from noisyvote.exporting.design import ExportedDesign
from noisyvote.exporting.page import page
from noisyvote.exporting.part import Part
from noisyvote.exporting.rtl.part import rtl
from noisyvote.exporting.vectors import Vectors, make_vectors
from noisyvote.store.owner import Owner
from noisyvote.store.switch import Digests, digest_of

PARTS: tuple[Callable[[ExportedDesign, Vectors], Part], ...] = (c_sources, c_check, rtl)
MANIFEST = "export.json"

_GROUP = "export"
_MAKEFILE = """# Written by noisyvote export. README.md says what each target does.
.PHONY: check clean

# All that the rules make on the way. Keep nothing of yours in it.
override WORK := .noisyvote-work

check: {checks}

clean:
{cleaning}\trm -rf $(WORK)
"""


def make_room(folder: Path) -> None:
    """Before any work: raise InputError if a file of the user's has a name that every export writes."""
    owner = Owner(folder)
    owner.settle()
    if not owner.knows(_GROUP) and (listed := _listed(folder)):
        owner.adopt({_GROUP: listed})
    owner.refuse_obstacles([MANIFEST, "Makefile", "README.md", "c/*", "check/*", "rtl/*"], _GROUP)


def write(design: ExportedDesign, folder: Path, table_rows: bool = False) -> list[str]:
    """Write the design, in place of any earlier export. Returns its page's cautions, and any on the folder."""
    vectors = make_vectors(design, table_rows)
    said = [str(caution) for caution in cautions(design)]
    parts = [part(design, vectors) for part in PARTS]
    checks = " ".join(check for part in parts for check in part.checks)
    head = _MAKEFILE.format(checks=checks, cleaning="".join(part.cleaning for part in parts))
    texts = {name: content for part in parts for name, content in part.files.items()}
    texts["Makefile"] = "\n".join([head, *(part.make for part in parts if part.make)])
    texts["README.md"] = page(design, vectors, said, [part.page for part in parts])
    files = {
        name: content.encode(errors="replace") if isinstance(content, str) else content
        for name, content in texts.items()
    }
    digests = {name: hashlib.sha256(files[name]).hexdigest() for name in sorted(files)}
    manifest = {"scenario_hash": design.key, "trial": design.trial, "combiner": design.combiner.name, "files": digests}
    files[MANIFEST] = json.dumps(manifest, indent=1).encode() + b"\n"
    if edited := Owner(folder).replace(_GROUP, files.items()):
        said.append(f"Edited files of the earlier export are left, but are no part of this one: {', '.join(edited)}.")
    return said


class _Manifest(BaseModel):
    scenario_hash: str
    files: Digests


def _listed(folder: Path) -> Digests:
    """The files of an export in a folder without a ledger, as its export.json lists them."""
    with suppress(ValidationError):
        if digest := digest_of(folder, MANIFEST):
            return _Manifest.model_validate_json((folder / MANIFEST).read_bytes()).files | {MANIFEST: digest}
    return {}
