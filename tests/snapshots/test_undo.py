"""Undo and redo destroy nothing, and move back what was moved."""

import asyncio
import contextlib
import errno
import os
import tempfile
from functools import partial
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from my_agent.models.config import SnapshotOptions
from my_agent.snapshots import ignored
from my_agent.snapshots.store import SnapshotError
from tests.support.workbench import Workbench, picture

SMALL = SnapshotOptions(max_file_mb=0.001)
PLACES = ["a", "b", "secret", "x.db", "app/a", "app/secret", "app/x.db", "lib/a", "out/a"]
places = st.sampled_from([*PLACES, "app", "lib", "out"])
saves = st.tuples(st.just("save"), st.sampled_from(PLACES), st.sampled_from([1, 1, 1, 200]))
commands = st.tuples(st.sampled_from(["move", "move", "copy", "write", "remove"]), places, places)
history = st.lists(
    saves
    | st.tuples(st.just("run"), st.lists(st.lists(commands | saves, min_size=1, max_size=3), min_size=1, max_size=2))
    | st.tuples(st.sampled_from(["undo", "undo", "redo"]), st.integers(0, 2), st.none() | places),
    min_size=4,
    max_size=10,
)


def plain_files(*folders):
    return {data for folder in folders for _, data in picture(folder).values() if data}


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@example([("run", [[("move", "secret", "b")]]), ("undo", 0, None), ("save", "secret", 1), ("redo", 0, None)])
@example([("run", [[("save", "a", 1), ("save", "b", 1)]]), ("undo", 0, None), ("redo", 0, "a")])
@given(history)
def test_after_any_mix_of_commands_edits_undo_and_redo_nothing_that_the_user_wrote_is_gone(steps):
    """A user who saves over a file, or a command that does, may end its content. Undo and redo may not."""

    async def check(bench):
        root, aside, written, runs = bench.root, bench.folder / "store/set-aside", [], []

        def act(kind, place, other):
            with contextlib.suppress(OSError):
                if kind == "save":
                    written.append(f"user {len(written)}\n".encode() * other)
                    bench.write({place: written[-1]})
                elif kind == "move":
                    (root / other).parent.mkdir(exist_ok=True)
                    (root / place).rename(root / other)
                elif kind == "remove":
                    (root / place).unlink()
                else:
                    bench.write({other: (root / place).read_bytes() if kind == "copy" else f"made from {place}"})

        def act_all(call):
            for action in call:
                act(*action)

        bench.write({".gitignore": "/secret\n/app/secret\n*.db\n/out\n"})
        for place in ("a", "secret", "app/a", "app/secret", "app/x.db", "out/a"):
            act("save", place, 1)
        snapshots = bench.snapshots(SMALL)
        for kind, *details in steps:
            if kind == "save":
                act(kind, *details)
            elif kind == "run":
                runs.append([await bench.call(snapshots, partial(act_all, call)) for call in details[0]])
            elif runs:
                run, paths = runs[-1 - details[0] % len(runs)], [details[1]] if details[1] else []
                had, untouched = plain_files(root, aside), picture(root)
                with contextlib.suppress(SnapshotError):  # For a path that the run did not change.
                    await snapshots.undo(run, paths, redo=kind == "redo", dry_run=True)
                    assert picture(root) == untouched
                    await snapshots.undo(run, paths, redo=kind == "redo")
                assert had <= plain_files(root, aside)
        await bench.aclose()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Workbench(Path(folder).resolve())))


MOVES = {
    "into view": ["mv .env .env.local"],
    "and changed later": ["mv .env .env.local", "echo more >> .env.local"],
    "and replaced": ["mv .env .env.bak; cp app/main.py .env"],
    "over another file": ["mv .env app/main.py"],
    "out of view": ["mkdir -p new/place; mv data.db new/place/other.db"],
    "twice": ["mv data.db second.db", "mv second.db third.db"],
    "with its folder": ["mv app server"],
    "a folder": ["mv build public"],
    "out of an ignored folder": ["mv build/a/b data.csv"],
    "and still ignored": ["mv build/a/b b.db"],
    "a folder that is then changed": ["mv build public", "echo new | tee public/a/b public/c"],
    "a folder that is then emptied": ["mv build public", "mv public/a/b b.txt"],
    "in place of a deleted folder": ["rm -r lib", "mv build lib"],
    "too large": ["mv model.bin app/weights.bin"],
    "too large, over another file": ["mv model.bin app/main.py"],
    "too large, and replaced": ["mv model.bin old.bin; echo new > model.bin"],
    "too large and ignored": ["mv large.db app/main.py"],
    "too large, in its folder": ["mv data public"],
    "too many": ["mv many few"],
    "too many, in their folder": ["mv deep public"],
}


@pytest.mark.parametrize("scripts", MOVES.values(), ids=MOVES)
async def test_a_moved_file_that_snapshots_do_not_hold_is_moved_back_and_forth(bench, monkeypatch, scripts):
    monkeypatch.setattr(ignored, "MAX_NAMES", 20)
    names = [".env", "data.db", "app/main.py", "app/local.txt", "app/app.db", "app/node_modules/x/a", "app/.git/HEAD"]
    bench.write({".gitignore": ".env\n*.db\n/app/local.txt\n/build\n/data\n/many\n/deep\n", "build/a/b": "built"})
    bench.write({"model.bin": "x" * 2000, "large.db": "x" * 2001, "data/large": "x" * 2002, "data/small": "small"})
    bench.write({f"{folder}/{number}": folder for folder in ("many", "deep/many") for number in range(21)})
    bench.write({name: name for name in [*names, "lib/inner/old.py"]})
    (bench.root / "app").chmod(0o750)
    before, first = picture(bench.root), bench.snapshots(SMALL)
    segments = [await bench.call(first, script) for script in scripts]
    after, later = picture(bench.root), bench.snapshots(SMALL)
    for redo, expected in [(False, before), (True, after), (False, before)]:
        foreseen = await later.undo(segments, redo=redo, dry_run=True)
        done = await later.undo(segments, redo=redo)
        assert picture(bench.root) == expected and not done.kept
        assert (foreseen.restored, foreseen.moved, foreseen.set_aside) == (done.restored, done.moved, done.set_aside)
        again = await later.undo(segments, redo=redo)
        assert not (again.restored or again.moved or again.kept or again.folder)


@pytest.mark.parametrize("written", ["data.db", "other.db"])
async def test_a_moved_file_comes_back_as_it_was_though_a_tool_then_wrote_either_place(bench, written):
    bench.write({".gitignore": "*.db\n", "data.db": "the user's"})
    before, snapshots = picture(bench.root), bench.snapshots()
    segments = [await bench.call(snapshots, "mv data.db other.db")]
    snapshots.watch_path(bench.root / written)
    segments.append(await bench.call(snapshots, f"echo new > {written}"))
    after = picture(bench.root)
    for redo, expected in [(False, before), (True, after), (False, before)]:
        foreseen = await snapshots.undo(segments, redo=redo, dry_run=True)
        done = await snapshots.undo(segments, redo=redo)
        assert picture(bench.root) == expected and not done.kept
        assert (foreseen.restored, foreseen.moved, foreseen.set_aside) == (done.restored, done.moved, done.set_aside)
        again = await snapshots.undo(segments, redo=redo)
        assert not (again.restored or again.moved or again.kept)


@pytest.mark.parametrize(
    ("scripts", "place", "kept"),
    [
        (["mv data.db old.db"], "data.db", "old.db"),
        (["mv data.db old.txt", "mv old.txt older.txt"], "data.db", "older.txt"),
        (["mv raw.db old"], "raw.db/a", "old/a"),
        (["mv large.db old.txt"], "large.db", "old.txt"),
    ],
)
async def test_a_moved_file_whose_place_is_taken_stays_and_is_named(bench, scripts, place, kept):
    bench.write({".gitignore": "*.db\n", "data.db": "first", "raw.db/a": "other", "large.db": "x" * 2000})
    snapshots = bench.snapshots(SMALL)
    segments = [await bench.call(snapshots, script) for script in scripts]
    bench.write({place: "the user's"})
    after = picture(bench.root)
    assert (await snapshots.undo(segments)).reasons[kept] == "taken" and picture(bench.root) == after


async def test_a_move_there_and_back_is_not_redone(bench):
    bench.write({".gitignore": "/out\n", "node_modules/a": "1"})
    snapshots = bench.snapshots()
    segments = [await bench.call(snapshots, script) for script in ("mv node_modules out", "mv out node_modules")]
    after = picture(bench.root)
    for redo in (False, True):
        await snapshots.undo(segments, redo=redo)
        assert picture(bench.root) == after


async def test_a_new_file_with_the_inode_of_a_deleted_one_is_not_taken_for_it(bench):
    bench.write({".env": "key"})
    snapshots = bench.snapshots(hidden=[bench.root / ".env"])
    await snapshots.undo([await bench.call(snapshots, "mv .env new; echo other text > new")])
    assert not os.listdir(bench.root)


async def test_a_hidden_file_is_moved_back_too(bench):
    bench.write({".env": "key"})
    snapshots = bench.snapshots(hidden=[bench.root / ".env"])
    await snapshots.undo([await bench.call(snapshots, "mv .env old")])
    assert os.listdir(bench.root) == [".env"]


@pytest.mark.parametrize("same_disk", [True, False])
async def test_what_is_deleted_or_overwritten_is_set_aside_privately(bench, monkeypatch, same_disk):
    def elsewhere(*_, **__):
        raise OSError(errno.EXDEV, "another disk")

    bench.write({"sub/changed": "1\n", "deleted": "1\n"})
    snapshots = bench.snapshots()
    segment = await bench.call(snapshots, "echo 2 | tee sub/changed made; ln -s nowhere link; rm deleted")
    if not same_disk:
        monkeypatch.setattr(os, "link", elsewhere)
        monkeypatch.setattr(os, "rename", elsewhere)
    done = await snapshots.undo([segment])
    held = {name: data for name, (_, data) in picture(done.folder).items() if data}
    assert held == {"sub/changed": b"2\n", "made": b"2\n", "link": "nowhere"} and set(done.set_aside) == set(held)
    assert not done.folder.stat().st_mode & 0o077


async def test_a_file_that_cannot_be_set_aside_stays(bench):
    bench.write({"changed": "1\n", "../store/set-aside": "in the way"})
    snapshots = bench.snapshots()
    segment = await bench.call(snapshots, "echo 2 | tee changed made")
    after = picture(bench.root)
    assert (await snapshots.undo([segment])).reasons == {"changed": "unwritable", "made": "unwritable"}
    assert picture(bench.root) == after


async def test_undo_can_take_single_files_and_folders(bench):
    bench.write({".gitignore": ".env\n", ".env": "key"})
    snapshots = bench.snapshots()
    segments = [await bench.call(snapshots, "mkdir sub; touch a ab sub/c sub/d; mv .env moved")]
    assert (await snapshots.undo(segments, ["./a", "sub/"])).restored == ["a", "sub/c", "sub/d"]
    assert (await snapshots.undo(segments, ["moved"])).restored == [".env", "moved"]
    with pytest.raises(SnapshotError, match="did not change other"):
        await snapshots.undo(segments, ["ab", "other"])
    assert sorted(os.listdir(bench.root)) == [".env", ".gitignore", "ab"]
