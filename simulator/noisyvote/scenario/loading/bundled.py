"""The scenarios that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]
# An installed package holds the scenarios. In a checkout they are at the top of the repository.
FOLDER = _PACKAGE / "scenarios" if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent.parent / "scenarios"


def bundled() -> dict[str, Path]:
    """Return the file of each bundled scenario by its name, such as `quickstart` or `faults/radio`."""
    files = sorted(FOLDER.rglob("*.yaml"), key=lambda file: (len(file.parts), file))
    return {file.relative_to(FOLDER).with_suffix("").as_posix(): file for file in files}


def named(name: str) -> Path | None:
    """Return the file of the bundled scenario with this name, with or without its folder, or else None.

    `radio.yaml` does not count as a name, so that a user's missing copy is not silently replaced by the original.
    """
    if name.startswith("scenarios/"):
        name = name.removeprefix("scenarios/").removesuffix(".yaml")
    return next((file for full, file in bundled().items() if name in (full, file.stem)), None)
