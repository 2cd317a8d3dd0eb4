"""Kinds: interchangeable sections, such as faults, that a scenario picks by name."""

import hashlib
import importlib
import inspect
import pkgutil
import sys
from contextlib import suppress
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self
from uuid import uuid4

from pydantic import Field, ValidationInfo, field_validator

from noisyvote_hw.base.section import NodeList, Section
from noisyvote_hw.errors import InputError, suggest

_EFFECTS = ("faults", "channels")  # the two families that users confuse


class Kind(Section):
    """A scenario section that is chosen by name from a family of alternatives, such as `awgn` among the channels.

    A family is a subclass that sets `package`. Its built-in kinds are the subclasses in that package that give `kind` a
    default. A user's own kind (a plug-in) is named as `module:Class`, or by an entry point in the group
    `noisyvote.<last part of package>`.
    """

    package: ClassVar[str]
    kind: str = Field(description="Which kind this is.")

    @classmethod
    def kinds(cls) -> dict[str, type[Self]]:
        """The family's built-in kinds, by name."""
        return {name: kind for name, kind in _kinds_in(cls.package).items() if issubclass(kind, cls)}

    @classmethod
    def parse(cls, given: Any, info: ValidationInfo) -> Self:
        """Turn `name` or `{kind: name, ...}` into that kind's model."""
        if isinstance(given, cls):
            return given
        given = {"kind": given} if isinstance(given, str) else given
        if not isinstance(given, dict) or not isinstance(given.get("kind"), str):
            raise InputError(f"needs a kind, as a bare name or as {{kind: name, ...}}: one of {', '.join(cls.kinds())}")
        folder = (info.context or {}).get("folder", Path.cwd())
        return cls._named(given["kind"], folder).variant(given, folder).model_validate(given, context=info.context)

    @classmethod
    def variant(cls, given: dict[str, Any], folder: Path) -> type[Self]:
        """The class that takes these keys. One name may stand for several subclasses, as `imported` does."""
        return cls

    @classmethod
    def _named(cls, name: str, folder: Path) -> type[Self]:
        """Find the class for a kind's name: a built-in kind, an installed entry point, or `module:Class`."""
        if name in (kinds := cls.kinds()):
            return kinds[name]
        installed = {point.name: point.value for point in entry_points(group=f"noisyvote.{cls.family()}")}
        target = installed.get(name, name)
        if ":" not in target:
            home = next((family for family in _EFFECTS if name in _kinds_in(f"noisyvote_hw.{family}")), None)
            remedy = f"it belongs under {home}" if home else suggest(name, [*kinds, *installed])
            raise InputError(f"unknown kind '{name}'; {remedy}", "kind")
        found = _import(target, folder)
        if not (isinstance(found, type) and issubclass(found, cls)):
            raise InputError(f"{target} is not among the {cls.family()}; derive it from {cls.__name__}", "kind")
        if inspect.isabstract(found):
            raise InputError(f"{target} is unfinished; define {', '.join(sorted(found.__abstractmethods__))}", "kind")
        return found

    @classmethod
    def family(cls) -> str:
        """The family's name, such as `faults`."""
        return cls.package.rpartition(".")[2]

    @property
    def is_plug_in(self) -> bool:
        return not type(self).__module__.startswith(self.package)

    def content(self) -> dict[str, Any]:
        """The values that the fingerprint covers. For a plug-in they include digests of its source code."""
        return super().content() | ({"source": _source(type(self))} if self.is_plug_in else {})


class Labelled(Kind):
    """A kind that is listed in a scenario, where `sweep`, `--set` and the results address it by its label."""

    label: str | None = Field(
        None, min_length=1, max_length=80, description="Its name in paths and results. Default: its kind."
    )

    @field_validator("label")
    @classmethod
    def _printable(cls, label: str | None) -> str | None:
        if label is not None and not (label.isprintable() and label.strip()):
            raise InputError("must be printable text on one line")
        return label

    @property
    def name(self) -> str:
        return self.label or self.kind


class Placed(Labelled):
    """A listed kind that applies to a chosen subset of the nodes."""

    nodes: NodeList | None = Field(None, description="The nodes it acts on, counted from 0. Default: all.")

    def placed(self, size: int) -> list[int]:
        """The indices of the nodes that it applies to, validated for an ensemble of `size` nodes."""
        if self.nodes is None:
            return list(range(size))
        if max(self.nodes) >= size:
            raise InputError(f"there is no node {max(self.nodes)}; the {size} nodes are 0 to {size - 1}", "nodes")
        if len(set(self.nodes)) < len(self.nodes):
            raise InputError("names a node twice; list each once", "nodes")
        return list(self.nodes)


@cache
def _kinds_in(package: str) -> dict[str, type[Kind]]:
    """Import a package and its subpackages, and return the kinds of its family by name."""
    paths = importlib.import_module(package).__path__
    modules = [importlib.import_module(module.name) for module in pkgutil.walk_packages(paths, f"{package}.")]
    classes = [value for module in modules for value in vars(module).values() if inspect.isclass(value)]
    kinds = [cls for cls in classes if issubclass(cls, Kind) and getattr(cls, "package", None) == package]
    kinds.sort(key=lambda cls: -len(cls.__mro__))  # so that a name goes to the class that gave it, and not to a variant
    named = {cls.model_fields["kind"].default: cls for cls in kinds if not cls.model_fields["kind"].is_required()}
    return dict(sorted(named.items()))


def _import(target: str, folder: Path) -> object:
    """Import `module:Class`, looking beside the scenario first."""
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(target)
    except Exception as error:
        remedy = "put the module beside the scenario, or install it"
        raise InputError(f"cannot load {target} ({type(error).__name__}: {error}); {remedy}", "kind") from error
    finally:
        sys.path.remove(str(folder))


def modules_of(plug_in: type) -> list[ModuleType]:
    """The loaded modules in a plug-in's package or folder, which are taken to be the user's own code."""
    home = getattr(sys.modules.get(plug_in.__module__), "__file__", None)
    if home is None:
        return []
    top = plug_in.__module__.partition(".")[0]
    folder = Path(home).parent
    found = []
    for name, module in sorted(sys.modules.copy().items()):
        file = vars(module).get("__file__") if inspect.ismodule(module) else None
        is_beside = file and Path(file).parent == folder and folder.name != "site-packages"
        if file and (is_beside or name.partition(".")[0] == top):
            found.append(module)
    return found


@cache
def _source(plug_in: type) -> list[str]:
    """SHA-256 digests of a plug-in's source files, as they were when it was first used."""
    digests = []
    for module in modules_of(plug_in):
        with suppress(OSError):
            digests.append(hashlib.sha256(Path(str(module.__file__)).read_bytes()).hexdigest())
    return digests or [uuid4().hex]  # typed at a prompt: there is no text to compare, so no stored result is trusted
