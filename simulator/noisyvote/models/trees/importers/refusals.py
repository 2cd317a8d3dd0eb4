"""The errors for models that nodes cannot hold."""

from collections.abc import Iterable, Mapping
from typing import TypeVar

from noisyvote_hw.errors import InputError

Meaning = TypeVar("Meaning")


def only_known(source: str, what: str, found: Iterable[object], known: str) -> None:
    """Refuse whatever is not among the `known` words. A newer library may mean by it something that changes results."""
    if unknown := sorted(set(map(str, found)) - set(known.split())):
        cause = f"this {source} has the {what} '{unknown[0]}', which is not known here and may change its predictions"
        raise InputError(f"{cause}; train it without that feature, or with an earlier version of its library")


def one_class(source: str) -> InputError:
    return InputError(f"this {source} has one class; train it on rows of two classes or more")


def multiple_targets(source: str) -> InputError:
    return InputError(f"this {source} predicts several targets, and the nodes serve one; train a model on one target")


def task_of(source: str, objective: object, usable: Mapping[str, Meaning]) -> Meaning:
    """Look up an objective among those whose meaning is known."""
    if objective not in usable:
        cause = f"this {source} has the objective '{objective}', whose output is not known from the sum of its trees"
        raise InputError(f"{cause}; train it with one of: {', '.join(usable)}")
    return usable[str(objective)]
