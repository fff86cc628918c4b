"""Git in a package of a repository, whose other folders are read-only."""

import pytest

from my_agent.git.outside_changes import changes_beside
from my_agent.models.config import Sandboxing
from tests.support.workbench import needs_bubblewrap


@pytest.fixture
def package(bench):
    bench.write({"web/a": "1", "lib/b": "1"})
    bench.sh(
        "git init -qb main; git add .; git commit -qm first;"
        "git switch -qc near; echo 2 > web/a; git commit -qam near;"
        "git switch -qc far main; echo 2 > lib/b; git commit -qam far;"
        "git update-ref refs/remotes/origin/theirs far; git switch -q main"
    )
    return bench.root / "web"


@pytest.mark.parametrize(
    "command",
    [
        "git switch far",
        "git checkout -",
        "git checkout far --",
        "git switch theirs",
        "git checkout -b new far",
        "git checkout -bnew far",
        "cd .. && git merge --no-edit far",
        "git -C .. rebase far",
        "cd ..; cd lib; git switch far",
        "(cd /); git switch far",
        "git cherry-pick far",
        "git reset --hard far",
    ],
)
def test_a_command_that_changes_another_package_is_found(package, command):
    assert changes_beside(command, package) == ["lib/b"]


@pytest.mark.parametrize(
    "command",
    [
        "git switch near",
        "git switch -c far2",
        "git checkout far -- a",
        "git checkout a",
        "git merge near",
        "git rebase --continue",
        "git fetch; git rebase --abort",
        "git pull --dry-run",
        "git switch near && git switch -",
        "git reset far",
        "git stash && git fetch && git log far",
        "git stash -- a",
        "cd /nowhere && git pull",
        "echo git switch far",
    ],
)
def test_others_are_not(package, command):
    assert changes_beside(command, package) == []


def test_what_is_yet_to_be_fetched_or_is_uncommitted_counts(bench, package):
    assert changes_beside("git pull", package) == changes_beside("git fetch; git rebase", package) == ["…"]
    bench.write({"lib/b": "mine", "lib/new": ""})
    assert changes_beside("git stash", package) == changes_beside("git reset --hard", package) == ["lib/b"]
    assert changes_beside("git stash -um wip", package) == ["lib/b", "lib/new"]
    assert changes_beside("git stash --staged", package) == []
    assert changes_beside("git stash push -m wip .", package) == []
    bench.sh("git add lib/b")
    assert changes_beside("git stash --staged", package) == ["lib/b"]
    bench.sh("git stash -q; echo 3 > web/a")
    assert changes_beside("git stash && true && git stash pop", package) == []
    assert changes_beside("git stash list && git stash pop", package) == ["lib/b"]
    bench.sh("git stash -q")
    assert changes_beside("git stash pop", package) == []
    assert (
        changes_beside("git stash pop 1", package) == changes_beside("git stash apply stash@{1}", package) == ["lib/b"]
    )


@needs_bubblewrap
async def test_it_is_refused_before_head_moves_and_works_with_a_way_out(bench, package):
    refused = await bench.shell(root=package).run("git switch far", keep_bytecode=True)
    assert "lib/b" in refused.output and "unsandboxed=true" in refused.output
    assert bench.sh("git branch --show-current") == "main\n"
    await bench.shell(root=package).run("git switch far", keep_bytecode=True, unsandboxed=True)
    assert (bench.root / "lib/b").read_text() == "2\n"
    opened = bench.shell(sandboxing=Sandboxing(writable=(bench.root,)), root=package)
    await opened.run("git switch main", keep_bytecode=True)
    assert (bench.root / "lib/b").read_text() == "1"
