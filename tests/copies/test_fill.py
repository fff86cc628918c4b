"""What a check's copy holds, also when it is kept and used again."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from my_agent.copies import fill, slots
from tests.support.workbench import Workbench, copied, picture

FILES = ["a", "b", "x.db", "app/a", "app/x.db", "app/deep/a", "out/a", "out/deep/a"]
places = st.sampled_from([*FILES, "app", "app/deep", "out", "lib"])
kinds = st.sampled_from(["write", "write", "same size and time", "remove", "move", "link", "folder", "chmod"])
edits = st.lists(st.tuples(kinds, places, places), max_size=4)


@pytest.fixture(autouse=True)
def _every_copy_is_kept(monkeypatch):
    monkeypatch.setattr(slots, "KEEP_FROM_FILES", 1)
    monkeypatch.setattr(fill, "is_settled", lambda *_: True)


def edit(root, kind, place, other, number):
    path = root / place
    if any(folder.is_symlink() for name in (place, other) for folder in (root / name).parents):
        return
    with contextlib.suppress(OSError):
        if kind in ("remove", "link", "folder", "write") and os.path.lexists(path):
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        if kind == "write":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{number:09}")
        elif kind == "link":
            path.symlink_to(other)
        elif kind == "folder":
            path.mkdir()
        elif kind == "move":
            path.rename(root / other)
        elif kind == "chmod" and not path.is_symlink():
            path.chmod(path.stat().st_mode ^ 0o011)
        elif kind == "same size and time" and not path.is_symlink():
            was = path.stat()
            path.write_text(f"{number:09}")
            while path.stat().st_ctime_ns == was.st_ctime_ns:  # The file system's clock moves in ticks.
                path.touch()
            os.utime(path, ns=(was.st_atime_ns, was.st_mtime_ns))


@settings(max_examples=60)
@example([([], [("same size and time", "a", "a")]), ([("same size and time", "x.db", "a")], [])])
@given(st.lists(st.tuples(edits, edits), min_size=2, max_size=4))
def test_a_kept_copy_equals_the_workspace_after_any_edits_on_either_side(rounds):
    async def check(bench):
        bench.write({".gitignore": "*.db\n/out\n"} | dict.fromkeys(FILES, "as it was"))
        snapshots, numbers = bench.snapshots(), iter(range(1000))
        for in_workspace, in_copy in [*rounds, ([], [])]:
            for action in in_workspace:
                edit(bench.root, *action, next(numbers))
            expected = picture(bench.root)
            async with copied(snapshots) as copy:
                assert picture(copy) == expected
                for action in in_copy:
                    edit(copy, *action, next(numbers))
            assert copy.exists() and picture(bench.root) == expected
        await bench.aclose()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Workbench(Path(folder).resolve())))


async def test_a_revert_does_not_linger_in_the_next_copy(bench):
    bench.write({"same": "1", "changed": "old"})
    snapshots = bench.snapshots()
    async with copied(snapshots, await bench.changes(snapshots, "printf new > changed; touch added")) as copy:
        assert (copy / "changed").read_text() == "old" and not (copy / "added").exists()
    async with copied(bench.snapshots()) as again:
        assert picture(again) == picture(bench.root)


@pytest.mark.parametrize("settled", [True, False])
async def test_a_kept_copy_follows_the_time_of_a_file_whose_content_is_the_same(bench, monkeypatch, settled):
    monkeypatch.setattr(fill, "is_settled", lambda *_: settled)
    bench.write({"app/a": "1"})
    for seconds in (1000, 1000, 2000):
        if (bench.root / "app/a").stat().st_mtime != seconds:
            os.utime(bench.root / "app/a", (seconds, seconds))
        async with copied(bench.snapshots()) as copy:
            assert (copy / "app/a").stat().st_mtime == seconds


def after_the_scan(snapshots, act):
    """The snapshots, with `act` done once, between the next scan and whatever follows it."""

    async def take():
        del snapshots.take
        snapshot = await snapshots.take()
        act()
        return snapshot

    snapshots.take = take
    return snapshots


async def test_a_file_saved_after_the_snapshot_is_not_taken_for_what_was_recorded(bench):
    bench.write({"a": "recorded"})
    snapshots = bench.snapshots()
    async with copied(after_the_scan(snapshots, lambda: bench.write({"a": "later"}))):
        bench.write({"a": "recorded"})
    async with copied(snapshots) as copy:
        assert (copy / "a").read_text() == "recorded"


@pytest.mark.parametrize("place", ["file", "app", "app/file", "extra", ".", "..", "../..", f"../../{slots._STAMPS}"])
@pytest.mark.parametrize("target", ["elsewhere", "elsewhere/file"])
async def test_a_link_that_a_check_leaves_in_the_copy_is_never_followed(bench, place, target):
    bench.write({"file": "1", "app/file": "1", "../elsewhere/file": "[1]", "../elsewhere/other": "mine"})
    snapshots, untouched = bench.snapshots(), picture(bench.folder / "elsewhere")
    async with copied(snapshots) as copy:
        link = os.path.normpath(copy / place)
        bench.sh(f"rm -rf {link}; ln -s {bench.folder / target} {link}")
    bench.write({"file": "2", "app/file": "2"})
    async with copied(snapshots) as copy:
        assert picture(copy) == picture(bench.root) and copy.resolve() == copy
    assert picture(bench.folder / "elsewhere") == untouched


async def test_two_checks_at_once_have_a_copy_each_and_one_is_kept(bench):
    bench.write({"a": "1"})
    async with copied(bench.snapshots()) as first, copied(bench.snapshots()) as second:
        (first / "a").write_text("2")
        assert (second / "a").read_text() == "1"
    assert first.exists() and not second.exists()


async def test_a_small_copy_goes_at_once_and_a_kept_one_after_a_day_unless_it_is_in_use(bench, monkeypatch):
    bench.write({"a": "1"})
    snapshots = bench.snapshots()
    async with copied(snapshots) as copy:
        os.utime(copy.parents[1], (0, 0))
        slots.prune_copies(bench.folder)
        assert copy.exists()
    slots.prune_copies(bench.folder)
    assert not copy.exists()
    monkeypatch.setattr(slots, "KEEP_FROM_FILES", 2)
    async with copied(snapshots) as copy:
        assert copy.exists()
    assert not copy.exists()


async def test_key_files_never_reach_a_copy(bench):
    bench.write({"a": "1", "keys.env": "secret", "log/run": "1"})
    snapshots = bench.snapshots(hidden=[bench.root / "keys.env"], own=[bench.root / "log"])
    async with copied(snapshots) as copy:
        assert os.listdir(copy) == ["a"]


async def test_a_folder_swapped_between_the_scan_and_the_copy_leaves_no_trace_in_the_next(bench):
    bench.write({"lib/v": "recorded", "../other/v": "swapped in"})
    snapshots = bench.snapshots()
    async with copied(after_the_scan(snapshots, lambda: bench.sh("mv lib ../held; mv ../other lib"))):
        bench.sh("mv lib ../other; mv ../held lib")
    async with copied(snapshots) as copy:
        assert (copy / "lib/v").read_text() == "recorded"


@pytest.mark.parametrize("mode", [0o400, 0o666, 0o777, 0o2755])
async def test_a_copy_has_every_byte_and_the_mode_whatever_the_umask(bench, mode):
    for size in (0, 1, 200_000):
        (bench.root / str(size)).write_bytes(os.urandom(size))
        (bench.root / str(size)).chmod(mode)
    usual = os.umask(0o077)
    try:
        async with copied(bench.snapshots()) as copy:
            assert picture(copy) == picture(bench.root)
    finally:
        os.umask(usual)


async def test_a_file_too_fresh_to_trust_is_copied_again(bench, monkeypatch):
    """On a disk with a coarse clock, a second write can leave a file's identity as it was."""
    monkeypatch.setattr(fill, "is_settled", lambda *_: False)
    monkeypatch.setattr(fill, "identity_of", lambda found: found.st_size)
    for content in ("1", "2"):
        bench.write({"app/a": content})
        async with copied(bench.snapshots()) as copy:
            assert (copy / "app/a").read_text() == content


async def test_a_folder_that_can_no_longer_be_listed_leaves_no_old_files_in_the_copy(bench, monkeypatch):
    def listdir(folder, real=os.listdir):  # No mode keeps root out.
        if folder == str(bench.root / "out"):
            raise PermissionError(folder)
        return real(folder)

    bench.write({".gitignore": "out\n", "out/flag": "old"})
    async with copied(bench.snapshots()) as copy:
        assert (copy / "out/flag").exists()
    monkeypatch.setattr(os, "listdir", listdir)
    async with copied(bench.snapshots()) as copy:
        assert not (copy / "out").exists()
