"""With no sandbox to mount them, a check in a copy still finds what lies around the workspace."""

import pytest

from my_agent.copies import fill
from my_agent.copies.copy import reverted_copy
from my_agent.models.config import SnapshotOptions
from tests.support.workbench import picture

GIT = "git -c user.name=t -c user.email=t@example.com"


async def in_copy(bench, command, root=None):
    snapshots = bench.snapshots(SnapshotOptions(max_file_mb=0.001), root=root)
    async with reverted_copy(snapshots, []) as copy:
        done = await bench.shell(confined=False, root=root).run(command, copy=copy)
    return done.output


def monorepo(bench):
    bench.write({"packages/a/code": "a\n", "packages/b/code": "sibling\n", "settings": "top\n"})
    bench.sh("git init -qb main; git add .; git commit -qm first; git tag v1; git worktree add -q ../linked")


@pytest.mark.parametrize("place", ["ws", "ws/packages/a", "linked", "linked/packages/a"])
async def test_git_works_in_a_copy_and_leaves_the_originals_index_and_refs_alone(bench, place):
    monorepo(bench)
    before = picture(bench.root), picture(bench.folder / "linked")
    output = await in_copy(
        bench,
        "set -e; git describe --tags; git branch --show-current; git status --short .; echo new > new; git add new; "
        f"{GIT} commit -qm second; git tag -d v1 > /dev/null; git checkout -qb other; git gc -q; git log --format=%s",
        bench.folder / place,
    )
    assert output.split() == ["v1", "main" if place.startswith("ws") else "linked", "second", "first"]
    assert (picture(bench.root), picture(bench.folder / "linked")) == before


async def test_git_in_a_copy_does_not_find_a_repository_around_the_store(bench):
    bench.write({"code": ""})
    bench.sh("git init -q", cwd=bench.folder)  # It holds the home folder, as one for dotfiles does.
    assert "not a git repository" in await in_copy(bench, "git add code")
    assert not (bench.folder / ".git/index").exists()


async def test_a_package_finds_its_siblings_and_the_files_above_it(bench):
    monorepo(bench)
    assert await in_copy(bench, "cat ../b/code ../../settings", bench.root / "packages/a") == "sibling\ntop\n"


async def test_large_data_is_there_and_large_build_output_is_not(bench, monkeypatch):
    monkeypatch.setattr(fill, "MAX_IGNORED_BYTES", 1)
    bench.write({".gitignore": "/data\n/dist\n", "data/rows": "rows\n", "dist/built": "", "model": "x" * 2000})
    output = await in_copy(bench, "cat data/rows; wc -c < model; mkdir dist && echo old > dist/built")
    assert output.split() == ["rows", "2000"] and (bench.root / "dist/built").read_text() == ""


async def test_nothing_is_lent_through_a_link_in_the_old_code(bench):
    bench.sh("mkdir ../elsewhere; ln -s $PWD/../elsewhere data")
    snapshots = bench.snapshots(SnapshotOptions(max_file_mb=0.001))
    changes = await bench.changes(snapshots, "rm data; mkdir data; head -c 2000 /dev/zero > data/large")
    async with reverted_copy(snapshots, changes) as copy:
        done = await bench.shell(confined=False).run("test -L data", copy=copy)
    assert done.exit_code == 0 and not picture(bench.folder / "elsewhere")
