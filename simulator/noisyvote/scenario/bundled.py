"""The scenarios that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
FOLDER = _PACKAGE / "scenarios" if (_PACKAGE / "scenarios").is_dir() else _PACKAGE.parent.parent / "scenarios"


def bundled() -> dict[str, Path]:
    """By name, such as `quickstart` or `faults/crashes`."""
    files = sorted(FOLDER.rglob("*.yaml"), key=lambda file: (len(file.parts), file))
    return {file.relative_to(FOLDER).with_suffix("").as_posix(): file for file in files}


def named(name: str) -> Path | None:
    """The folder and the suffix may be left out."""
    name = name.removesuffix(".yaml").removeprefix("scenarios/")
    return next((file for full, file in bundled().items() if name in (full, file.stem)), None)
