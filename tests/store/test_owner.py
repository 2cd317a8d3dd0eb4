"""The owner replaces or removes only what it wrote, and a folder holds the old files or the new, never a mix."""

import itertools
import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from noisyvote.store.owner import LEDGER, Owner
from noisyvote_hw.errors import InputError

OLD = {"a.csv": b"old a", "gone.csv": b"old", "figures/b.svg": b"old b"}
NEW = {"a.csv": b"new a", "added.csv": b"new", "figures/b.svg": b"new b"}


def held(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != LEDGER)
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


NAMES = st.sampled_from(["a", "b", "sub/c", "sub/d"])
STEPS = st.lists(st.tuples(st.sampled_from(["user writes", "owner writes"]), st.sets(NAMES)), max_size=8)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(STEPS)
def test_no_order_of_writes_loses_what_the_user_wrote(tmp_path_factory, steps):
    folder, users, owners = tmp_path_factory.mktemp("folder"), {}, {}
    for step, (who, names) in enumerate(steps):
        files = {name: f"{who} {step}".encode() for name in names}
        if who == "user writes":
            for name, content in files.items():
                (folder / name).parent.mkdir(exist_ok=True)
                (folder / name).write_bytes(content)
            users |= files
        elif names & users.keys():
            with pytest.raises(InputError, match="would be lost"):
                Owner(folder).replace("results", files.items())
        else:
            Owner(folder).replace("results", files.items())
            owners = files
        assert held(folder) == owners | users


def test_a_failure_while_the_files_are_made_changes_nothing(tmp_path):
    def fail_midway():
        yield "a.csv", b"half"
        raise OSError(28, "No space left on device")

    Owner(tmp_path / "old").replace("results", OLD.items())
    for folder in (tmp_path / "old", tmp_path / "new/deep"):
        with pytest.raises(OSError, match="No space"):
            Owner(folder).replace("results", fail_midway())
    assert held(tmp_path / "old") == OLD
    assert not (tmp_path / "new").exists()


def killed_at(step, folder):
    """Replace the files in a child process that dies at its nth change to the folder. Returns whether it died."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 0
    steps = itertools.count()

    def mortal(change):
        return lambda *arguments: os._exit(9) if next(steps) == step else change(*arguments)

    try:
        os.rename, os.replace, os.unlink = map(mortal, (os.rename, os.replace, os.unlink))
        Owner(folder).replace("results", NEW.items())
    finally:
        os._exit(0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_leaves_no_mix_and_the_next_command_completes_it(tmp_path):
    for step in itertools.count():
        folder = tmp_path / str(step)
        Owner(folder).replace("results", OLD.items())
        if not killed_at(step, folder):
            break
        visible = {name: content for name, content in held(folder).items() if not name.startswith(".")}
        assert visible.items() <= OLD.items() or visible.items() <= NEW.items()
        with Owner(folder).locked():
            assert held(folder) in (OLD, NEW)
    assert step > len(OLD) + len(NEW)
    assert held(folder) == NEW


def test_nothing_is_written_or_removed_through_a_link(tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    Owner(out).replace("results", OLD.items())
    (out / "figures").rename(elsewhere)
    (out / "figures").symlink_to(elsewhere)
    with pytest.raises(InputError, match="figures is a link"):
        Owner(out).replace("results", NEW.items())
    Owner(out).replace("results", [])
    assert held(elsewhere) == {"b.svg": b"old b"}


def test_a_ledger_cannot_name_a_file_outside_its_folder(tmp_path):
    Owner(tmp_path).replace("results", [("victim", b"mine")])
    (digest,) = json.loads((tmp_path / LEDGER).read_text())["groups"]["results"].values()
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / LEDGER).write_text(json.dumps({"groups": {"results": {"../victim": digest}}}))
    with pytest.raises(InputError, match="is damaged"):
        Owner(tmp_path / "out").replace("results", [])
    assert (tmp_path / "victim").exists()
