"""Giving an export's names a prefix of the user's, so that several designs go into one program or one FPGA."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from noisyvote_hw.errors import InputError

_DEFAULT = "noisyvote"
_IN_C = (".c", ".h", ".cpp", ".mk")
_IN_VERILOG = (".v", ".sv", ".vh")
_C_NAME = r"(?<![\w.\\-])(noisyvote(?=_|\.h\b)|NOISYVOTE(?=_))"
_STRING = r'(?<!#include )"(?:[^"\\\n]|\\.)*"'  # which may hold a name of the user's
_SYNTHESISED = r"parameters\.vh|segments\.hex|node\d*\.hex"  # beside the modules' own files


def check(prefix: str) -> None:
    """Raise InputError unless the prefix makes names that are valid in both languages, and files of their own."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*", prefix) or len(prefix) > 32:
        raise InputError("the prefix must be up to 32 letters, digits and single underscores, and start with a letter")


def in_c(text: str, prefix: str | None) -> str:
    """The text with the prefix in place of `noisyvote` in each name of the C. Strings are left alone.

    >>> in_c('#include "noisyvote.h"  NOISYVOTE_OK noisyvote_code("noisyvote_x") /* by noisyvote */', "fan")
    '#include "fan.h"  FAN_OK fan_code("noisyvote_x") /* by noisyvote */'
    """
    if prefix is None:
        return text
    names = {_DEFAULT: prefix, _DEFAULT.upper(): prefix.upper()}
    return re.sub(f'#include "[^"]*"|{_STRING}|{_C_NAME}', lambda found: _replaced(found, names), text)


def _replaced(found: re.Match[str], names: Mapping[str, str]) -> str:
    if found[1]:
        return names[found[1]]
    return f'#include "{names[_DEFAULT]}.h"' if found[0] == f'#include "{_DEFAULT}.h"' else found[0]


def with_prefix(files: Mapping[str, str | bytes], prefix: str | None) -> dict[str, str | bytes]:
    """The files of an export with the prefix in their C names, and before their Verilog modules and those's files."""
    if prefix is None:
        return dict(files)
    modules = "|".join(PurePosixPath(name).stem for name in files if name.endswith((".v", ".sv")))
    renamed: dict[str, str | bytes] = {}
    for name, content in files.items():
        if name.endswith(_IN_C) and isinstance(content, str):
            content = in_c(content, prefix)
        elif name.endswith(_IN_VERILOG) and isinstance(content, str):
            content = _in_verilog(content, modules, prefix)
        new_name = re.sub(rf"^rtl/(?=({modules})\.s?v$|({_SYNTHESISED})$)", f"rtl/{prefix}_", name)
        new_name = f"c/{prefix}.h" if name == f"c/{_DEFAULT}.h" else new_name
        renamed[new_name] = content
    headers = [name.lower() for name in renamed if name.endswith(".h")]
    if len(renamed) < len(files) or sum(name.endswith(f"/{prefix.lower()}.h") for name in headers) > 1:
        raise InputError(f"the exported code has a {prefix}.h of its own; choose another prefix")
    return renamed


def _in_verilog(text: str, modules: str, prefix: str) -> str:
    declared = rf"(?<=^module )(?=({modules})\b)"
    named_file = rf'(?<![\w.])(?=({modules})\.s?v\b|{_SYNTHESISED}|(?<=")node")'
    text = re.sub(f"{declared}|{named_file}", f"{prefix}_", text, flags=re.MULTILINE)
    instantiated = rf"^(\s*(?:\(\*.*?\*\) )?)(?=(?:{modules}) (?:#\(|\w+ \())"
    return re.sub(instantiated, rf"\g<1>{prefix}_", text, flags=re.MULTILINE)
