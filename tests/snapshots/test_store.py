import asyncio
import contextlib
import os
import random
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest

from my_agent.models.config import SnapshotOptions
from my_agent.models.evidence import Segment
from my_agent.snapshots import scanner
from my_agent.snapshots.store import SnapshotError, Snapshots
from tests.support.workbench import picture

SMALL = SnapshotOptions(max_file_mb=0.001)
TAKER = """
import asyncio, sys
from pathlib import Path
from my_agent.models.config import SnapshotOptions
from my_agent.models.evidence import Segment
from my_agent.workspace.layout import Layout
from my_agent.snapshots.store import Snapshots

async def main(name):
    snapshots = Snapshots(Layout(Path.cwd(), Path("/spill")), Path("../store"), SnapshotOptions(), print)
    for number in range(30):
        before = await snapshots.take()
        Path(name).write_text(str(number))
        await snapshots.prune()
        changes = await snapshots.changes([Segment(before=before, after=await snapshots.take())])
        assert [await snapshots.read(c.new) for c in changes if c.path == name] == [str(number).encode()]
    print(before)

asyncio.run(main(sys.argv[1]))
"""


def told(changes):
    return {change.path: change.status for change in changes}


def travel(monkeypatch, days):
    later = time.time() + days * 86_400
    monkeypatch.setattr(time, "time", lambda: later)


async def test_an_unchanged_workspace_keeps_its_id_and_starts_no_process(bench, monkeypatch):
    bench.sh("git init -q; mkdir pkg; echo a > pkg/a.py")
    snapshots = bench.snapshots()
    first = await snapshots.take()
    bench.sh(
        "touch pkg/a.py; mkdir pkg/__pycache__ .pytest_cache; touch pkg/__pycache__/a.pyc; mkfifo pipe; git add pkg"
    )
    monkeypatch.setattr(subprocess, "Popen", None)
    assert await snapshots.take() == first


async def test_the_net_effect_of_several_segments_is_reported(bench):
    bench.write({"changed": "1", "gone": "1", "back": "1"})
    snapshots = bench.snapshots()
    changes = await bench.changes(
        snapshots, "printf 2 | tee changed back made brief", "printf 3 > changed; printf 1 > back; rm gone brief"
    )
    assert told(changes) == {"changed": "modified", "gone": "deleted", "made": "added"}
    assert [await snapshots.read(ref) for ref in (changes[0].old, changes[0].new)] == [b"1", b"3"]


@pytest.mark.parametrize("pause", [0, 0.1], ids=["same-tick", "settled"])
async def test_a_change_that_keeps_size_and_time_is_seen(bench, pause):
    snapshots, path, ids = bench.snapshots(), bench.root / "a", set()
    for number in range(5):
        path.write_text(str(number))
        os.utime(path, ns=(1, 1))
        await asyncio.sleep(pause)
        ids.add(await snapshots.take())
    assert len(ids) == 5


async def test_a_change_is_seen_where_the_clock_is_coarse(bench, monkeypatch):
    monkeypatch.setattr(scanner, "identity_of", lambda found: (found.st_ctime_ns // 10**9, found.st_size))
    monkeypatch.setattr(time, "time_ns", lambda: (bench.root / "a").stat().st_ctime_ns + 1)
    snapshots, ids = bench.snapshots(), set()
    for number in range(10):
        bench.write({"a": str(number)})
        ids.add(await snapshots.take())
    assert len(ids) == 10


async def test_settled_files_are_not_read_again_even_by_a_later_process(bench, monkeypatch):
    bench.write({"a": "1", "sub/b": "2"})
    await asyncio.sleep(0.1)
    first = await bench.snapshots().take()
    monkeypatch.setattr(scanner, "read_entry", None)
    assert await bench.snapshots().take() == first


async def test_ignored_files_dependencies_and_the_agents_own_are_left_out(bench):
    bench.write({".gitignore": "*.log\n!keep.log\nbuild/\n", "sub/.gitignore": "/local\n", ".env": "KEY=1"})
    snapshots = bench.snapshots(hidden=[bench.root / ".env"], own=[bench.root / "log/runs"])
    script = """mkdir -p build node_modules/x .venv env/lib target/debug log/runs
        touch env/pyvenv.cfg target/CACHEDIR.TAG; echo 2 >> .env
        touch {a,keep}.log {.,sub}/local {build,node_modules/x,.venv,env/lib,target/debug,log/runs}/file"""
    assert told(await bench.changes(snapshots, script)) == {"keep.log": "added", "local": "added"}


async def test_a_file_that_comes_into_or_leaves_view_is_no_change(bench):
    bench.write({".gitignore": "old*\nwatched\n", "old": "1", "olds/a": "1", "new": "1", "news/a": "1", "watched": "1"})
    snapshots = bench.snapshots()
    before = await snapshots.take()
    snapshots.watch(["watched"])
    bench.write({".gitignore": "new*\nwatched\n"})
    changes = await snapshots.changes([Segment(before=before, after=await snapshots.take())])
    assert told(changes) == {".gitignore": "modified"}
    assert set(told(await bench.changes(snapshots, "echo 2 | tee old olds/a watched"))) == {"old", "olds/a", "watched"}


async def test_ignoring_a_file_does_not_hide_a_change_to_it(bench, monkeypatch):
    bench.write({"tests/test_a.py": "1", "tests/test_b.py": "1"})
    changes = await bench.changes(bench.snapshots(), "echo tests > .gitignore", "echo 2 > tests/test_a.py")
    assert told(changes) == {".gitignore": "added", "tests/test_a.py": "modified"}
    assert told(await bench.changes(bench.snapshots(), "rm tests/test_b.py")) == {"tests/test_b.py": "deleted"}
    travel(monkeypatch, days=2)
    assert not await bench.changes(bench.snapshots(), "echo 3 > tests/test_a.py")


async def test_a_marker_dropped_among_source_hides_nothing(bench):
    bench.write({"tests/test_a.py": "1"})
    changes = await bench.changes(bench.snapshots(), "touch tests/CACHEDIR.TAG", "touch tests/conftest.py")
    assert "tests/conftest.py" in told(changes)


async def test_a_file_that_git_tracks_is_recorded_though_ignored(bench):
    bench.sh("git init -q; mkdir dist; echo dist > .gitignore; touch dist/{kept,other}; git add -f dist/kept")
    assert told(await bench.changes(bench.snapshots(), "echo 2 | tee dist/*")) == {"dist/kept": "modified"}


async def test_watching_reaches_ignored_files_but_dependencies_only_by_name(bench):
    names = ["gen/deep/conftest.py", "gen/other.txt", "gen/one.txt", "data/a.csv", "node_modules/.bin/jest"]
    names += ["node_modules/x/conftest.py", ".venv/lib/conftest.py", "env/lib/conftest.py"]
    bench.write({".gitignore": "gen\ndata\n", "env/pyvenv.cfg": "", **dict.fromkeys(names, "1")})
    snapshots = bench.snapshots()
    await asyncio.sleep(0.1)
    snapshots.watch(["*.py", "./data/*.csv", "/node_modules/.bin/jest"])
    await snapshots.take()
    snapshots.watch_path(bench.root / "gen/one.txt")
    changes = await bench.changes(snapshots, f"echo 2 | tee gen/new.py {' '.join(names)}")
    assert set(told(changes)) == {"gen/deep/conftest.py", "gen/new.py", "gen/one.txt", "data/a.csv", names[4]}


async def test_git_neither_affects_snapshots_nor_is_touched_by_them(bench):
    bench.sh("git config --global core.autocrlf true; git init -q; echo '*' > .gitignore", cwd=bench.folder)
    bench.write({".gitattributes": "* text=auto ident\n", "a": b"$Id: 1 $\r\nmixed\n", "inner/b": "1"})
    bench.sh("git init -q; git add .; git commit -qm one; echo 2 > b; git stash -q", cwd=bench.root / "inner")
    before, snapshots = (picture(bench.root), picture(bench.folder / ".git")), bench.snapshots()
    changes = await bench.changes(snapshots, "echo x | tee a inner/b")
    assert (await snapshots.restore(changes)).restored == ["a", "inner/b"]
    assert (picture(bench.root), picture(bench.folder / ".git")) == before


async def test_a_large_file_is_warned_about_once_and_left_alone(bench):
    bench.write({"big": "x" * 2000, "grows": "x", "shrinks": "x" * 2000, "idle": "x" * 2000})
    snapshots = bench.snapshots(SMALL)
    changes = await bench.changes(snapshots, "echo y >> big; cp big grows; cp big new; echo y > shrinks")
    after = picture(bench.root)
    assert (await snapshots.restore(changes)).reasons == dict.fromkeys(["big", "grows", "new", "shrinks"], "too_large")
    assert picture(bench.root) == after
    assert sum(" big," in warning and "max_file_mb" in warning for warning in bench.warnings) == 1
    assert await snapshots.patch(changes) == b"" and "patch leaves out" in bench.warnings[-1]


async def test_what_lies_past_the_limits_is_warned_about(bench, monkeypatch):
    monkeypatch.setattr(scanner, "MAX_BYTES_READ", 10)
    bench.write({"a": "x" * 8, "b": "x" * 8, "d/" * (scanner.MAX_DEPTH + 5) + "deep": ""})
    await bench.snapshots().take()
    assert [("folders deep" in w, "takes in at most" in w) for w in bench.warnings] == [(True, False), (False, True)]


async def test_a_later_process_undoes_an_earlier_ones_changes(bench):
    bench.write({"a": "1"})
    first = bench.snapshots()
    segment = await bench.segment(first, "rm a")
    await first.aclose()
    later = bench.snapshots()
    await later.restore(await later.changes([segment]))
    assert (bench.root / "a").read_text() == "1"


async def test_two_processes_share_one_store(bench):
    takers = [subprocess.Popen([sys.executable, "-c", TAKER, n], cwd=bench.root, stdout=subprocess.PIPE) for n in "ab"]
    ids = [taker.communicate()[0].decode().strip() for taker in takers]
    assert [taker.returncode for taker in takers] == [0, 0]
    snapshots = bench.snapshots()
    assert "a" in told(await snapshots.changes([Segment(before=ids[0], after=await snapshots.take())]))


async def test_pruning_frees_old_snapshots_and_spares_the_rest(bench, monkeypatch):
    bench.write({"old": os.urandom(1_000_000), "stays/a": "1"})
    idle, snapshots = bench.snapshots(), bench.snapshots()
    await asyncio.sleep(0.1)
    await idle.take()
    old = await bench.segment(snapshots, "rm old")
    travel(monkeypatch, days=20)
    recent = await bench.segment(snapshots, "rm -r stays")
    travel(monkeypatch, days=20)
    await snapshots.prune()
    with pytest.raises(SnapshotError, match="keep_days"):
        await snapshots.changes([old])
    assert (await snapshots.restore(await snapshots.changes([recent]))).restored == ["stays/a"]
    assert told(await bench.changes(idle, "echo 2 > stays/a")) == {"stays/a": "modified"}
    await bench.aclose()
    assert sum(file.stat().st_size for file in (bench.folder / "store").iterdir()) < 100_000


async def test_nothing_is_stored_until_a_snapshot_is_taken_and_then_privately(bench):
    snapshots = bench.snapshots()
    await snapshots.prune()
    assert await snapshots.changes([]) == [] and not (bench.folder / "store").exists()
    await snapshots.take()
    assert not any(path.stat().st_mode & 0o077 for path in bench.folder.glob("store*/**/*"))


@pytest.mark.parametrize(
    "damage",
    [
        None,
        "DROP TABLE folders",
        "DELETE FROM objects",
        "UPDATE objects SET data = x'00ff'",
        "UPDATE folders SET notes = 'x'",
    ],
)
async def test_a_damaged_store_is_set_aside_and_work_goes_on(bench, damage):
    bench.write({"a": "1"})
    await bench.snapshots().take()
    await bench.aclose()
    if damage:
        with contextlib.closing(sqlite3.connect(bench.folder / "store/snapshots.sqlite")) as database:
            database.executescript(damage)
    else:
        bench.write({"../store/snapshots.sqlite": "not a database" * 100})
    snapshots = bench.snapshots()
    assert (await snapshots.undo([await bench.segment(snapshots, "rm a")])).restored == ["a"]
    assert "damaged" in bench.warnings[0] and (bench.folder / "store/damaged.sqlite").exists()


async def test_a_store_from_a_later_release_is_refused(bench):
    bench.write({"../store/snapshots.sqlite": ""})
    later = sqlite3.connect(bench.folder / "store/snapshots.sqlite")
    later.execute("PRAGMA user_version = 99")
    later.close()
    with pytest.raises(SnapshotError, match="later release"):
        await bench.snapshots().take()


async def test_a_store_in_the_first_format_still_undoes(bench):
    bench.write({"../store/snapshots.sqlite": (Path(__file__).parent / "samples/snapshots-v1.sqlite").read_bytes()})
    snapshots = bench.snapshots()
    await snapshots.restore(
        await snapshots.changes(
            [
                Segment(
                    before="32223944e3efdb70c0eae1eef2c1b14571fcb7f1", after="e3b0c44298fc1c149afbf4c8996fb92427ae41e4"
                )
            ]
        )
    )
    assert picture(bench.root) == {
        "文档": (0o40750, None),
        "文档/a.sh": (0o100755, b"old\n"),
        "link": (0o120777, "文档/a.sh"),
    }


async def test_in_a_package_what_the_repository_ignores_is_no_change(bench):
    bench.sh("git init -q; echo dist/ > .gitignore; mkdir -p web/dist; touch web/dist/kept; git add -f .")
    snapshots = bench.snapshots(root=bench.root / "web")
    assert set(told(await bench.changes(snapshots, "cd web; echo 2 | tee a dist/{kept,new}"))) == {"a", "dist/kept"}


async def test_a_snapshot_for_one_file_passes_over_other_folders_and_a_later_one_catches_up(bench):
    bench.write({"far/a": "1", "near/deep/b": "1"})
    snapshots, only = bench.snapshots(), [bench.root / "near/deep/new/c"]
    first = await snapshots.take(only=only)
    bench.write({"far/a": "2", "near/deep/new/c": "1"})
    second = await snapshots.take(first, only)
    third = await snapshots.take(second)
    assert told(await snapshots.changes([Segment(before=first, after=second)])) == {"near/deep/new/c": "added"}
    assert told(await snapshots.changes([Segment(before=second, after=third)])) == {"far/a": "modified"}
    bench.write({"far/a": "1", "near/deep/new/c": "2"})
    assert await snapshots.take(None, only) == await bench.snapshots().take()


async def test_a_draft_is_never_recorded_and_goes_once_its_writer_is_dead(bench):
    writer = "from my_agent.workspace.atomic import *\nwith drafting(Path('a')) as d: d.touch(); input('\\n')"
    empty = await bench.snapshots().take()
    with subprocess.Popen([sys.executable, "-c", writer], cwd=bench.root, stdin=-1, stdout=-1) as process:
        process.stdout.readline()
        assert await bench.snapshots().take() == empty and len(os.listdir(bench.root)) == 1
        process.kill()
    assert await bench.snapshots().take() == empty and not os.listdir(bench.root)


async def store_of(bench, name, size, **options):
    """Another workspace, with a snapshot of this many bytes, in a store beside the bench's."""
    bench.write({f"../{name}-files/data": os.urandom(size)})
    layout = bench.layout(bench.folder / f"{name}-files")
    snapshots = Snapshots(layout, bench.folder / name, SnapshotOptions(**options), print)
    await snapshots.take()
    return snapshots


def stores(bench):
    return {path.parent.name for path in bench.folder.glob("*/snapshots.sqlite")}


async def test_a_workspace_never_opened_again_is_pruned_by_its_own_setting(bench, monkeypatch):
    busy = await store_of(bench, "busy", 1)
    for name, days in [("forgotten", 30), ("patient", 90), ("first-release", 90)]:
        await (await store_of(bench, name, 1, keep_days=days)).aclose()
    (bench.folder / "first-release/in-use.json").unlink()
    travel(monkeypatch, days=40)
    snapshots = bench.snapshots()
    await snapshots.take()
    await snapshots.prune()
    await busy.aclose()
    assert stores(bench) == {"store", "busy", "patient"}


async def test_past_the_total_size_the_workspace_used_longest_ago_goes_first(bench):
    for name in ("older", "newer"):
        await (await store_of(bench, name, 500_000)).aclose()
    snapshots = bench.snapshots(SnapshotOptions(max_total_mb=1))
    await snapshots.take()
    await snapshots.prune()
    assert stores(bench) == {"store", "newer"}


async def test_past_the_total_size_old_snapshots_go_but_none_that_may_be_in_use(bench):
    earlier, later = bench.snapshots(), bench.snapshots(SnapshotOptions(max_total_mb=1.2))
    segments = [await bench.segment(s, "head -c 300000 /dev/urandom > data") for s in [earlier] * 5 + [later]]
    await later.prune()
    assert await later.changes(segments[:1])
    await earlier.aclose()
    await later.prune()
    with pytest.raises(SnapshotError, match="max_total_mb"):
        await later.changes(segments[:1])
    assert (await later.undo(segments[-2:])).restored == ["data"]
    await bench.aclose()
    assert (bench.folder / "store/snapshots.sqlite").stat().st_size < 1_200_000


@pytest.mark.parametrize("data", [b"line\n" * 500_000, random.Random(0).randbytes(2_500_000)], ids=["text", "noise"])
async def test_a_large_file_is_stored_exactly_but_not_shown(bench, data):
    bench.write({"large": data})
    snapshots = bench.snapshots()
    (change,) = changes = await bench.changes(snapshots, "rm large")
    assert await snapshots.read(change.old) == await snapshots.read(change.old, len(data)) == data
    assert len(await snapshots.read(change.old, len(data) - 1)) < 100
    assert (await snapshots.diff(changes)).endswith("too large to show\n")


async def test_a_slow_snapshot_names_the_largest_folders_while_it_goes_on(bench, monkeypatch):
    monkeypatch.setattr(scanner, "FIRST_SECONDS", 0)
    bench.write({"a/small": "1", "data/raw/one": bytes(11_000_000), "data/two": bytes(1_000_000)})
    snapshots = bench.snapshots()
    await bench.changes(snapshots, "echo 2 > a/small")
    going, done = bench.warnings[:2]  # Files this new are read once more.
    assert "so far. Largest: data/ (11 MB)" in going and "Largest: data/ (12 MB in 2 files), a/" in done
