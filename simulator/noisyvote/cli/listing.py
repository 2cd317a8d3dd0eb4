"""`list` and `new`."""

import json
from pathlib import Path
from textwrap import shorten

from noisyvote.cli.terminal import say, table
from noisyvote.scenario import bundled
from noisyvote.scenario.document import parse
from noisyvote_hw.errors import InputError


def print_all() -> None:
    from noisyvote.datasets.section import NAMES
    from noisyvote.scenario.schema import FAMILIES, first_sentence
    from noisyvote_hw.presets.preset import presets

    say("Scenarios")
    descriptions = {name: parse(file.read_bytes())["description"] for name, file in bundled.bundled().items()}
    table([], ([name, shorten(first_sentence(text), 110)] for name, text in descriptions.items()))
    say("\nPresets")
    table([], ([name, preset.description] for name, preset in presets().items()))
    say(f"\nData sets\n  {', '.join(NAMES)}")
    for key, family in FAMILIES.items():
        say(f"\nKinds for {key}")
        table([], ([name, shorten(first_sentence(kind.__doc__ or ""), 110)] for name, kind in family.kinds().items()))


def print_schema() -> None:
    from noisyvote.scenario.schema import json_schema

    print(json.dumps(json_schema(), indent=1))


def copy_out(name: str, file: Path | None) -> None:
    original = bundled.named(name) or bundled.bundled()["quickstart"]
    file = file or Path(Path(name).name.removesuffix(".yaml") + ".yaml")
    try:
        with file.open("xb") as copy:
            copy.write(original.read_bytes())
    except FileExistsError:
        raise InputError(f"{file} exists already; give another FILE after the name") from None
    except OSError as error:
        raise InputError(f"cannot write {file} ({error.strerror}); give another FILE after the name") from None
    origin = original.stem if bundled.named(name) else f"quickstart, as no bundled scenario is called {name}"
    say(f"Wrote {file}, a copy of {origin}. Edit it, then: noisyvote run {file}")
