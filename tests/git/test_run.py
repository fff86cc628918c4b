import pytest

from my_agent.git.run import Git, GitError, current_branch, merge
from tests.support.workbench import picture

ODD_NAME = "a b\n第一.txt"


@pytest.fixture
def git(bench):
    bench.write({ODD_NAME: b"\0\n\n", "sub/empty": ""})
    bench.sh("ln -s sub link; git init -qb trunk; git add .; git commit -qm first")
    return Git(bench.root, bench.root)


def test_a_commits_files_are_read_exactly_and_a_missing_object_is_named(git):
    asked = {ODD_NAME, "sub/empty", "link", "absent"}
    assert list(git.blobs("HEAD", {"link"})) == ["link"]
    with git.blob_reader() as read:
        found = {path: (blob.mode, read(blob.id)) for path, blob in git.blobs("HEAD", asked).items()}
        assert found == {ODD_NAME: (0o100644, b"\0\n\n"), "sub/empty": (0o100644, b""), "link": (0o120000, b"sub")}
        with pytest.raises(GitError, match="is missing"):
            read("1" * 40)


def test_reading_writes_nothing_and_starts_no_program_of_the_repositorys(bench, git, monkeypatch):
    bench.sh("git config core.fsmonitor 'touch ran'; touch -d yesterday sub/empty")
    monkeypatch.setenv("GIT_DIR", str(bench.home))  # As when a git hook of another repository has started the agent.
    before = picture(bench.root)
    assert git.text("status", "--short") == "" and current_branch(bench.root) == "trunk"
    assert picture(bench.root) == before


def test_a_failure_carries_gits_words_and_a_missing_git_is_one_too(bench, git, monkeypatch):
    with pytest.raises(GitError, match="nowhere"):
        git.blobs("nowhere", ())
    monkeypatch.setenv("PATH", str(bench.root))
    with pytest.raises(GitError, match="not installed"):
        git.blobs("HEAD", ())
    assert current_branch(bench.root) == ""


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        (b"A\nb\nc\n", b"a\nb\nC\n", (b"A\nb\nC\n", False)),
        (b"A\nb\nc\n", b"1\nb\nC\n", (b"A\nb\nC\n", True)),
        (b"\0ours", b"\0theirs", (b"\0ours", True)),
    ],
)
def test_a_merge_keeps_ours_where_the_two_conflict(bench, ours, theirs, merged):
    assert merge(Git(bench.home, bench.root), b"a\nb\nc\n", ours, theirs) == merged
