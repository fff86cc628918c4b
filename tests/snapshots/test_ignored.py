"""Ignored files are kept for undo, within limits, and for nothing else."""

import asyncio
import os

from my_agent.models.config import SnapshotOptions
from my_agent.snapshots import ignored
from tests.support.workbench import picture

SMALL = SnapshotOptions(max_file_mb=0.001)


async def test_their_content_is_no_part_of_a_snapshot_and_is_read_once(bench, monkeypatch):
    bench.write({".gitignore": "*.db\n", "a.db": "1", "more.db/a": "1"})
    first = await bench.snapshots().take()
    bench.write({"a.db": "2", "more.db/b": "2"})
    await asyncio.sleep(0.1)
    earlier, later = bench.snapshots(), bench.snapshots()
    assert await earlier.take(ignored=True) == first != earlier.full[first]
    monkeypatch.setattr(ignored, "read_entry", None)
    assert await later.take(ignored=True) == first and later.full == earlier.full


async def test_dependencies_caches_and_keys_are_not_kept_and_are_no_loss(bench):
    names = ["node_modules/a", "out/node_modules/a", "env/pyvenv.cfg", "out/cache/CACHEDIR.TAG", "out/key", ".next/a"]
    bench.write({".gitignore": "/out\n/env\n/.next\n/dist\n", "dist/large": "x" * 2000, **dict.fromkeys(names, "1")})
    snapshots = bench.snapshots(SMALL, hidden=[bench.root / "out/key"])
    assert await snapshots.unkept(bench.root.iterdir(), []) == ()
    segments = [await bench.call(snapshots, "rm -r node_modules out env .next dist")]
    assert await snapshots.lost(segments) == [] and not (await snapshots.undo(segments)).kept
    assert [name for name, (_, data) in picture(bench.root).items() if data] == [".gitignore"]


async def test_what_cannot_be_kept_is_foreseen_and_named_and_crowds_nothing_out(bench, monkeypatch):
    monkeypatch.setattr(ignored, "MAX_NAMES", 20)
    monkeypatch.setattr(ignored, "MAX_NEW_BYTES", 70_000)
    bench.write({".gitignore": "/data\n/many\n*.db\n", "z/dev.db": "x" * 900, "large.db": "x" * 2000})
    bench.write({f"many/{n}": "1" for n in range(21)} | {f"data/{n}": "x" * n for n in range(1, 5)})
    snapshots, lost = bench.snapshots(SMALL), ["data/3", "data/4", "large.db", "many"]
    assert sorted(await snapshots.unkept(bench.root.iterdir(), [])) == [bench.root / name for name in lost]
    assert await snapshots.unkept([bench.root / "many/3"], []) == (bench.root / "many/3",)
    segments = [await bench.call(snapshots, "rm -r data many/* z; echo 1 > large.db")]
    assert await snapshots.lost(segments) == lost
    done = await snapshots.undo(segments)
    assert (done.restored, done.kept) == (["data/1", "data/2", "z/dev.db"], lost)


async def test_what_the_run_made_is_no_loss_but_what_it_moved_is(bench):
    bench.write({".gitignore": "*.db\n", "old.db": "x" * 2000})
    snapshots = bench.snapshots(SMALL)
    segments = [await bench.call(snapshots, "seq 1000 > made.db; mv old.db moved.db")]
    assert await snapshots.unkept(bench.root.iterdir(), segments) == (bench.root / "moved.db",)
    assert await snapshots.lost(segments) == []


async def test_a_stored_file_needs_no_scan_until_it_outgrows_the_limit_or_becomes_a_folder(bench):
    bench.write({"a": "1", "c": "1"})
    snapshots = bench.snapshots(SMALL)
    await snapshots.take()
    (bench.root / "c").unlink()
    bench.write({"c/large": "x" * 2000})
    assert await snapshots.unkept([bench.root / "a"], []) == () and len(snapshots.full) == 1
    assert await snapshots.unkept([bench.root / "c"], []) == (bench.root / "c/large",)
    bench.write({"a": "x" * 2000})
    assert await snapshots.unkept([bench.root / "a"], []) == (bench.root / "a",)


async def test_old_build_output_comes_back_with_its_old_time(bench):
    bench.write({".gitignore": "*.o\n", "a.o": "old"})
    os.utime(bench.root / "a.o", (1000, 1000))
    snapshots = bench.snapshots()
    await snapshots.undo([await bench.call(snapshots, "echo new > a.o")])
    assert ((bench.root / "a.o").read_text(), (bench.root / "a.o").stat().st_mtime) == ("old", 1000)
