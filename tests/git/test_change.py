import os
import subprocess

import pytest

from my_agent.git.change import find_change
from my_agent.models.errors import UsageError
from my_agent.models.evidence import Segment
from tests.support.repository import commit, git
from tests.support.workbench import copied


@pytest.fixture
def repo(bench):
    bench.write({"a": "1\n", "dir/b": "2\n", "dir/c": "3\n", "中 文": "4\n", ".gitignore": "ignored\n"})
    bench.sh("ln -s a link; git init -q -b main")
    commit(bench.root)
    return bench


@pytest.mark.parametrize(
    ("work", "changed"),
    [
        ("touch a; echo x > ignored; mkdir node_modules __pycache__; touch node_modules/x __pycache__/y", ""),
        ("echo x >> a; echo x >> '中 文'; mkdir -p new/deep; touch new/deep/d", "a|new/deep/d|中 文"),
        ("git mv dir moved", "dir/b|dir/c|moved/b|moved/c"),
        ("rm -r dir a; echo x > dir; mkdir a; touch a/x", "a|a/x|dir|dir/b|dir/c"),
        ("chmod +x a; ln -sfn dir link", "a|link"),
        ("git rm -q --cached a; git init -q nested; touch nested/x", ""),
    ],
)
async def test_the_copy_without_the_change_is_the_commit(repo, work, changed):
    repo.sh(work)
    snapshots = repo.snapshots()
    now = await snapshots.take()
    old = await snapshots.without(now, find_change(repo.root, None))
    changes = await snapshots.changes([Segment(before=old, after=now)])
    assert "|".join(change.path for change in changes) == changed
    async with copied(snapshots, changes) as copy:
        assert git(repo.root, f"--work-tree={copy} diff HEAD --name-only --diff-filter=MT") == ""
        assert all((copy / name).exists() for name in ("a", "dir/b", "dir/c"))
        assert not any((copy / c.path).is_file() for c in changes if c.status == "added")


async def test_a_checkout_with_windows_line_endings_differs_only_where_it_was_edited(repo):
    repo.sh("git config core.autocrlf true; rm a dir/b; git checkout -q .; printf 'x\\r\\n' >> a")
    snapshots = repo.snapshots()
    now = await snapshots.take()
    old = await snapshots.without(now, find_change(repo.root, None))
    (change,) = await snapshots.changes([Segment(before=old, after=now)])
    assert await snapshots.read(change.old) == b"1\r\n"


async def old_file(repo):
    snapshots = repo.snapshots()
    now = await snapshots.take()
    old = await snapshots.without(now, find_change(repo.root, None))
    async with copied(snapshots, await snapshots.changes([Segment(before=old, after=now)])) as copy:
        return (copy / "a").read_bytes(), bool((copy / "a").stat().st_mode & 0o100)


TO_CRLF, TO_LF = r"printf '1\r\nx\r\n' > a", r"printf '1\nx\n' > a"
AUTO, EOL = (f"echo '{line}' > .git/info/attributes" for line in ("* text=auto", "a eol=crlf"))
WAS_CRLF = r"printf '1\r\n' > a; touch -t 202001010000 a; git add a"


@pytest.mark.parametrize(
    ("script", "content"),
    [
        (TO_CRLF, b"1\n"),
        (f"{TO_CRLF}; git add a", b"1\n"),
        (f"git config core.autocrlf input; {TO_CRLF}", b"1\n"),
        (f"{AUTO}; {TO_CRLF}", b"1\n"),
        (f"{AUTO}; {WAS_CRLF}; {TO_CRLF}", b"1\r\n"),
        (f"{AUTO}; {WAS_CRLF}; {TO_CRLF}; git add a", b"1\r\n"),
        (f"{EOL}; {WAS_CRLF}; {TO_LF}", b"1\r\n"),
        (f"{EOL}; {TO_LF}", b"1\n"),
        (f"{EOL}; git rm -qf a", b"1\r\n"),
        (f"git config core.eol crlf; {AUTO}; git rm -qf a", b"1\r\n"),
        ("git config core.autocrlf true; echo 'a text eol=lf' > .git/info/attributes; git rm -qf a", b"1\n"),
        (f"git config core.autocrlf true; echo 'a -text' > .git/info/attributes; {TO_CRLF}; git add a", b"1\n"),
    ],
)
async def test_the_old_file_has_the_line_endings_that_it_had_on_disk(repo, script, content):
    repo.sh(script)
    assert await old_file(repo) == (content, False)


@pytest.mark.parametrize("trusted", [True, False])
async def test_the_executable_bit_is_a_change_unless_git_ignores_it(repo, trusted):
    repo.sh(f"git config core.filemode {trusted}; echo x >> a; chmod +x a")
    assert await old_file(repo) == (b"1\n", not trusted)


def test_no_filter_runs_and_what_it_stores_is_left_out(repo):
    repo.sh("echo 'a filter=x' > .git/info/attributes; git config filter.x.clean 'touch ran; cat'; echo 2 > a")
    repo.sh("git config filter.x.required true")
    change = find_change(repo.root, None)
    assert not change.old and change.left_out[0].endswith(": a") and not (repo.root / "ran").exists()


def test_in_a_package_changes_elsewhere_are_named(repo):
    repo.sh("echo x | tee a dir/b")
    change = find_change(repo.root / "dir", None)
    assert list(change.old) == ["b"] and change.left_out[0].endswith(": a")


@pytest.mark.parametrize(
    ("work", "base", "advice"),
    [
        ("rm -rf .git", None, "not in a git repository"),
        ("rm -rf .git; git init -q", None, "no commit yet"),
        ("true", "--output=x", "no commit named --output=x"),
        (
            "git switch -q --orphan other; git -c user.name=a -c user.email=a@b commit -qm x --allow-empty",
            "main",
            "in common",
        ),
    ],
)
def test_what_has_no_old_code_says_what_to_do(repo, work, base, advice):
    repo.sh(work)
    with pytest.raises(UsageError, match=advice):
        find_change(repo.root, base)


@pytest.mark.parametrize("branches", ["--single-branch", "--no-single-branch"])
def test_a_shallow_clone_without_the_base_is_told_to_deepen(repo, branches):
    repo.sh("git switch -qc topic; echo x > a")
    commit(repo.root)
    clone = repo.folder / "clone"
    subprocess.run(["git", "clone", "-q", "--depth=1", branches, f"file://{repo.root}", clone], check=True)
    with pytest.raises(UsageError, match="fetch-depth: 0"):
        find_change(clone, "origin/main")


@pytest.mark.parametrize("others", [0, 60])
def test_names_that_git_could_read_as_patterns_or_options_keep_their_old_content(repo, others):
    names = [":(top)a", ":!a", "*", "[a]", "--long", "a\\b", "x\ny", *(f"many/{number}" for number in range(others))]
    repo.write({name: f"old {name}" for name in names})
    commit(repo.root)
    repo.write(dict.fromkeys(names, "new"))
    old = find_change(repo.root, None).old
    assert {name: file.data.decode() for name, file in old.items()} == {name: f"old {name}" for name in names}


@pytest.mark.parametrize(("lines", "trusted"), [("fileMode = true\nFILEMODE = No", False), ("filemode", True)])
def test_the_last_value_of_a_setting_holds_and_one_without_a_value_is_on(repo, lines, trusted):
    with (repo.root / ".git/config").open("a") as config:
        config.write(f"[core]\nfilemode = false\n{lines}\n")
    repo.write({"a": "new"})
    assert find_change(repo.root, None).trusts_modes is trusted


def test_a_file_outside_a_sparse_checkout_is_not_taken_for_deleted(repo):
    repo.sh("git switch -qc topic; echo x > a; echo x > dir/b")
    commit(repo.root)
    repo.sh("git sparse-checkout set --cone other")
    change = find_change(repo.root, "main")
    assert (list(change.old), change.apart) == (["a"], ("dir/b",))


@pytest.mark.parametrize("without", ["blob:none", "tree:0"])
def test_a_partial_clone_fetches_the_old_files_unless_that_would_start_a_program(repo, without, monkeypatch):
    monkeypatch.delenv("GIT_NO_LAZY_FETCH", raising=False)
    repo.sh("git config uploadpack.allowFilter true; git switch -qc topic; echo x > dir/b")
    commit(repo.root)
    git(repo.folder, f"clone -q --filter={without} file://{repo.root} clone")
    git(clone := repo.folder / "clone", f"config remote.origin.uploadpack 'touch {repo.folder}/started'")
    with pytest.raises(UsageError, match="git diff --stat"):
        find_change(clone, "origin/main")
    assert not (repo.folder / "started").exists()
    git(clone, "config --unset remote.origin.uploadpack")
    assert find_change(clone, "origin/main").old["dir/b"].data == b"2\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_safe_directory_may_come_from_the_environment(repo, monkeypatch):
    repo.sh("echo x > a; chown -R 12345 .")
    with pytest.raises(UsageError):
        find_change(repo.root, None)
    for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": str(repo.root)}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert list(find_change(repo.root, None).old) == ["a"]
