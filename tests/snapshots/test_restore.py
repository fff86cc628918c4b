import asyncio
import contextlib
import os
import shutil
import stat
import tempfile
from functools import partial
from pathlib import Path

from hypothesis import example, given, settings
from hypothesis import strategies as st

from my_agent.models.evidence import Segment
from tests.support.workbench import Workbench, picture

NAMES = ["a", "b", "第 3 章.md", '-q"\\\n*', os.fsdecode(b"\xd6\xd0")]
paths = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3).map("/".join)
contents = st.binary(max_size=80) | st.lists(st.sampled_from([b"x\n", b"y\r\n", b"\n", b"-- z", b"\r"])).map(b"".join)
actions = st.lists(
    st.tuples(st.just("write"), paths, contents)
    | st.tuples(st.sampled_from(["rewrite", "append"]), st.integers(0, 20), contents)
    | st.tuples(st.sampled_from(["link", "folder"]), paths, paths)
    | st.tuples(st.sampled_from(["rename", "remove"]), st.integers(0, 20), paths)
    | st.tuples(st.just("chmod"), st.integers(0, 20), st.sampled_from([0o700, 0o755, 0o777, 0o750, 0o555])),
    min_size=1,
    max_size=8,
)


def act(root, kind, which, argument):
    """A number picks among the names that exist. Whatever is in the way is replaced."""

    def remove(path):
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)

    def make_room(name):
        for folder in reversed(Path(name).parents[:-1]):
            if (root / folder).is_symlink() or not (root / folder).is_dir():
                remove(root / folder)
                (root / folder).mkdir()
        remove(root / name)
        return root / name

    if kind == "write":
        make_room(which).write_bytes(argument)
    elif kind == "link":
        make_room(which).symlink_to(argument)
    elif kind == "folder":
        make_room(which).mkdir()
    elif existing := sorted(picture(root)):
        name = existing[which % len(existing)]
        path = root / name
        if kind == "remove":
            remove(path)
        elif kind == "rename":
            path.rename(make_room(argument))
        elif kind == "rewrite":
            make_room(name).write_bytes(argument)
        elif not path.is_symlink():
            path.chmod(argument) if kind == "chmod" else path.write_bytes(path.read_bytes() + argument)


def apply(root, steps):
    for step in steps:
        with contextlib.suppress(OSError):
            act(root, *step)


def as_git_sees(root):
    return {name: (mode & 0o170100, data) for name, (mode, data) in picture(root).items() if data is not None}


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@example([("link", "a", "a")], [[("write", "a/a", b"")]])
@example([("write", "a/a", b"")], [[("write", "a/b", b""), ("chmod", 0, 0o555)]])
@given(actions, st.lists(actions, min_size=1, max_size=3))
def test_any_changes_are_undone_exactly_and_their_patch_makes_them_again(start, calls):
    async def check(bench):
        apply(bench.root, start)
        original, snapshots, segments = picture(bench.root), bench.snapshots(), []
        for call in calls:
            before = await snapshots.take()
            apply(bench.root, call)
            segments.append(Segment(before=before, after=await snapshots.take()))
        changed, changes = as_git_sees(bench.root), await snapshots.changes(segments)
        patch = await snapshots.patch(changes)

        outcome = await snapshots.restore(changes)
        assert picture(bench.root) == original and not outcome.kept
        again = await snapshots.restore(changes)
        assert picture(bench.root) == original and (again.restored, again.kept) == ([], [])
        await bench.aclose()

        # Git looks through a link that its own patch replaces by a folder, and may stumble on what is behind it.
        if any(
            stat.S_ISLNK(mode) and c.path.startswith(f"{name}/")
            for name, (mode, _) in original.items()
            for c in changes
        ):
            return
        if patch:
            (bench.folder / "patch").write_bytes(patch)
            # A checkout has no empty folders.
            bench.sh("chmod -R u+w .; find . -mindepth 1 -type d -empty -delete; git apply ../patch")
        assert as_git_sees(bench.root) == changed

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Workbench(Path(folder).resolve())))


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    st.sampled_from(["a", "files/a\nb/", "*", "*.md\nfiles/b/*"]), actions, st.lists(actions, min_size=1, max_size=3)
)
def test_any_changes_to_ignored_files_are_undone_and_redone_exactly(rules, start, calls):
    async def check(bench):
        bench.write({".gitignore": rules})
        (root := bench.root / "files").mkdir()
        apply(root, start)
        original, snapshots = picture(root), bench.snapshots()
        segments = [await bench.call(snapshots, partial(apply, root, call)) for call in calls]
        changed = picture(root)
        for redo, expected in [(False, original), (True, changed)]:
            assert not (await snapshots.undo(segments, redo=redo)).kept and picture(root) == expected
        await bench.aclose()

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Workbench(Path(folder).resolve())))


async def test_later_work_is_kept_and_named(bench):
    bench.write({"edited": "1", "deleted": "1", "plain": "1"})
    snapshots = bench.snapshots()
    changes = await bench.changes(snapshots, "mkdir new; echo 2 | tee edited plain made new/a; rm deleted")
    mine = dict.fromkeys(["edited", "deleted", "made", "new/mine"], "mine")
    bench.write(mine)
    outcome = await snapshots.restore(changes)
    assert (outcome.restored, outcome.kept) == (["new/a", "plain"], ["deleted", "edited", "made"])
    assert {name: (bench.root / name).read_text() for name in mine} == mine


async def test_what_the_user_did_between_two_calls_stays_theirs(bench):
    bench.write({"shared": "1\n", "theirs": "1\n", "runs": "1\n"})
    snapshots = bench.snapshots()
    first = await bench.segment(snapshots, "echo run | tee -a shared runs")
    bench.sh("echo user | tee -a shared theirs")
    second = await bench.segment(snapshots, "echo run | tee -a shared runs")
    outcome = await snapshots.restore(await snapshots.changes([first, second]))
    assert (outcome.restored, outcome.kept) == (["runs"], ["shared"])
    assert all("user" in (bench.root / name).read_text() for name in ("shared", "theirs"))


async def test_a_new_folder_goes_with_its_caches_and_an_old_empty_one_stays(bench):
    (bench.root / "empty").mkdir()
    before, snapshots = picture(bench.root), bench.snapshots()
    changes = await bench.changes(snapshots, "mkdir pkg", "mkdir pkg/__pycache__; touch {pkg,pkg/__pycache__,empty}/a")
    assert [change.path for change in changes] == ["empty/a", "pkg/a"]
    await snapshots.restore(changes)
    assert picture(bench.root) == before


async def test_nothing_is_written_or_removed_through_a_link(bench):
    bench.write({"sub/gone": "1", "sub/stays": "1", "../elsewhere/made": ""})
    snapshots = bench.snapshots()
    changes = await bench.changes(snapshots, "rm sub/gone; touch sub/made")
    bench.sh("rm -r sub; ln -s ../elsewhere sub")
    assert (await snapshots.restore(changes)).kept == ["sub/gone"]
    assert os.listdir(bench.folder / "elsewhere") == ["made"]


async def test_the_diff_reads_like_gits(bench):
    bench.write({"计算.py": "".join(f"{n}\n" for n in range(20)), "logo": b"\0old"})
    snapshots = bench.snapshots()
    diff = await snapshots.diff(
        await bench.changes(snapshots, r"sed -i s/^9/九/ 计算.py; printf '\0new' > logo; mkdir out")
    )
    assert "--- a/计算.py\n+++ b/计算.py\n@@ -7,7 +7,7 @@\n 6\n 7\n 8\n-9\n+九\n 10\n 11\n 12\n" in diff
    assert "Binary files a/logo and b/logo differ\n" in diff and "Folder out/ was added\n" in diff


async def test_a_patch_of_long_files_applies(bench):
    bench.sh("seq 20000 > long; seq 100 > short; head -c 5000 /dev/urandom > binary")
    snapshots = bench.snapshots()
    changes = await bench.changes(snapshots, "sed -i '/7$/d' long; sed -i '/5$/d' short; echo x >> binary")
    after, patch = picture(bench.root), await snapshots.patch(changes)
    await snapshots.restore(changes)
    bench.write({"../patch": patch})
    bench.sh("git apply ../patch")
    assert picture(bench.root) == after
