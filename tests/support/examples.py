"""Running the code blocks of a Markdown page.

A block whose first line is a comment with a file's name is saved as that file. Other Python blocks run in order, in
one namespace. A YAML block that is a whole scenario must load.

In the tutorial and the guides, the commands of `sh` blocks run too. A `text` block there quotes lines that the `sh`
block before it printed.
"""

import math
import os
import re
import runpy
import shlex
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

from noisyvote.report import page as report_page
from noisyvote.scenario.loading.document import parse
from noisyvote.scenario.loading.study import load
from support.commands import command
from support.tools import PROGRAMS, require

ROOT = Path(__file__).parents[2]
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?")
# A quoted figure may be this far off, as another processor or library can train a slightly different model.
_FIGURE_TOLERANCE = 0.1


def examples(page):
    """The language and the text of each block that `run_examples` acts on."""
    has_commands = page.parent.name == "guides" or page.stem == "tutorial"
    languages = ("python", "yaml", "sh", "text") if has_commands else ("python", "yaml")
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(language, text) for language, text in blocks if language in languages]


def run_examples(page, folder, allowed_statuses):
    """Run a page's examples in this folder. `allowed_statuses` maps a command line to the exit statuses it may give."""
    names = {}
    printed = ""
    with chdir(folder), patch.dict(report_page._UNDATED):
        del report_page._UNDATED["pdf"]  # the figures' second copies take a third of the time; tests/report has them
        for language, text in examples(page):
            if file := re.match(r"# ((\w+)\.(py|yaml))\n", text):
                Path(file[1]).write_text(text, encoding="utf-8")
                if file[3] == "py":
                    sys.modules.pop(file[2], None)  # another page may have had a plug-in of this name
            elif language == "python":
                exec(text, names)
            elif language == "yaml" and {"data", "ensemble", "combiners"} <= parse(text).keys():
                assert load(parse(text)).points
            elif language == "sh":
                lines = text.replace("\\\n", "").splitlines()
                printed = "".join(_run_command(line, allowed_statuses(line)) for line in lines)
            elif language == "text":
                assert misquoted(text, printed) == [], printed


def misquoted(quotation, printed):
    """The lines of a quotation that were not printed. Spacing may differ, and figures within their tolerance."""
    lines = printed.splitlines()
    return [quoted for quoted in quotation.splitlines() if quoted and not any(_agree(quoted, line) for line in lines)]


def _agree(quoted, printed):
    if _NUMBER.sub("#", quoted).split() != _NUMBER.sub("#", printed).split():
        return False
    pairs = zip(_NUMBER.findall(quoted), _NUMBER.findall(printed), strict=True)
    return all(_same_number(*pair) for pair in pairs)


def _same_number(quoted, printed):
    if quoted.isdigit() and len(quoted) <= 2:  # a count, a class or the number of a design
        return quoted == printed
    return math.isclose(float(quoted.replace(",", "")), float(printed.replace(",", "")), rel_tol=_FIGURE_TOLERANCE)


def _run_command(line, statuses):
    """Returns what the command printed."""
    for emulator in ("qemu", "verilator"):
        if re.search(rf"(kind: |device check |check-){emulator}", line):
            require(*PROGRAMS[emulator])
    program, *arguments = shlex.split(line, comments=True)
    if program == "python":
        runpy.run_path(arguments[0])
        return ""
    if program == "make":
        require("make", "cc")
        shell = {**os.environ, "PWD": str(Path.cwd())}  # as a shell sets it; `ROWS` is relative to that
        return subprocess.run([program, *arguments], check=True, stdout=subprocess.PIPE, text=True, env=shell).stdout

    ran = command(*arguments)
    assert ran.status in statuses, f"{line}\n{ran.out}{ran.err}"
    if arguments[0] in ("run", "inject"):
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else f"results/{Path(arguments[1]).stem}"
        for name in ("run.json", "results.csv", "report.html"):
            assert Path(out, name).stat().st_size > 0, line
    return ran.out
