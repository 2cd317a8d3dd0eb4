"""The warnings of a run in words, each given once however many designs it holds for."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache

from noisyvote.analysis.cautions import cautions, fewer_sites
from noisyvote.analysis.findings import Finding
from noisyvote.analysis.stored_run import StoredRun
from noisyvote.report.phrases import designs_named
from noisyvote.wording import Message

_FONT = "DejaVu Sans"  # Matplotlib ships it, and embeds it in each figure's PDF


def warnings(stored: StoredRun, is_wanted: Callable[[list[Finding]], bool] = bool) -> list[str]:
    """List each warning once, and name its designs unless it holds for all.

    `is_wanted` is given the designs for which a warning holds, and says whether to list it.
    """
    designs_of = defaultdict(list)
    for finding in stored.findings:
        messages = [*cautions(finding), *_undrawable_labels(finding), *fewer_sites(finding, stored.findings)]
        for text in dict.fromkeys(map(str, messages)):
            designs_of[text].append(finding)
    return [
        text if len(designs) == len(stored.findings) else f"{text} This holds for {designs_named(designs)}."
        for text, designs in designs_of.items()
        if is_wanted(designs)
    ]


def _undrawable_labels(finding: Finding) -> Iterator[Message]:
    """A warning for each of a design's labels that has a character which the figures' font lacks."""
    plan = finding.plan
    effects = [name.partition(".")[2] for name in plan.effects]
    classes = finding.first.classes if finding.first else []
    for label in (*plan.labels, *effects, *map(str, plan.values.values()), *classes):
        if label.isascii():
            continue
        if missing := [character for character in dict.fromkeys(label) if ord(character) not in _glyphs()]:
            yield Message.of("run.undrawable_label", label=label, characters=missing)


@cache
def _glyphs() -> frozenset[int]:
    from matplotlib.font_manager import findfont, get_font

    return frozenset(get_font(findfont(_FONT)).get_charmap())
