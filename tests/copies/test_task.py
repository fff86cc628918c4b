import os

import pytest

from my_agent.batch.workers.workdirs import new_workdir
from my_agent.copies.task import Source, make_copy
from my_agent.models.errors import UsageError
from tests.support.batch import commit, contents, git


@pytest.fixture
def original(project):
    project.file("state.txt", "one\n")
    return project.workspace


@pytest.fixture
def copy_of(project):
    return lambda source, left_out=(): make_copy(source, project.root / "copy", left_out)


def test_a_copy_keeps_modes_and_ignored_files_and_skips_what_it_must(project, original, copy_of):
    project.file("run.sh", "exit 0").chmod(0o755)
    project.file(".gitignore", "node_modules\n")
    project.file("node_modules/a.js", "a")
    project.file("__pycache__/a.pyc", "a")
    secret = project.file("secret.txt", "secret")
    os.mkfifo(original / "pipe")
    copy = copy_of(Source(original), [secret])
    assert set(contents(copy)) == {"state.txt", "run.sh", ".gitignore", "node_modules", "node_modules/a.js"}
    assert os.access(copy / "run.sh", os.X_OK)


def test_no_link_leads_back_to_the_original(project, original, copy_of):
    (project.root / "alias").symlink_to(original)
    (project.root / "outside.txt").write_text("outside")
    inward = {
        "relative": "state.txt",
        "absolute": original / "state.txt",
        "around": "../work/state.txt",
        "aliased": project.root / "alias/state.txt",
    }
    for name, target in {**inward, "outward": "../outside.txt"}.items():
        (original / name).symlink_to(target)
    copy = copy_of(Source(original))
    assert {(copy / name).resolve() for name in inward} == {copy / "state.txt"}
    assert (copy / "outward").read_text() == "outside"


def test_a_commit_in_the_copy_of_a_worktree_stays_there(project, original, copy_of):
    commit(original, "First")
    git(original, "worktree", "add", "-q", "../side")
    (project.root / "side/state.txt").write_text("edited\n")
    before = contents(original), contents(project.root / "side")
    copy = copy_of(Source(project.root / "side"))
    assert git(copy, "status", "-sb").split() == ["##", "side", "M", "state.txt"]
    git(copy, "commit", "-qam", "Second")
    assert git(copy, "log", "--format=%s").split() == ["Second", "First"]
    assert (contents(original), contents(project.root / "side")) == before


def test_a_submodule_gets_a_repository_of_its_own(project, original, copy_of):
    (library := project.root / "library").mkdir()
    (library / "a.txt").write_text("a")
    commit(library)
    commit(original)
    git(original, "submodule", "add", "-q", str(library), "library")
    commit(original)
    copy = copy_of(Source(original))
    assert git(copy / "library", "rev-parse", "--show-toplevel").strip() == str(copy / "library")
    assert git(copy, "status", "--short") == ""


def test_a_folder_inside_a_repository_gets_a_new_one_and_keeps_its_place(project, original, copy_of):
    files = {".gitignore": "dist\n", "apps/part/a.txt": "a", "apps/part/dist/b": "", "apps/[id] x/c": "c", "secret": ""}
    for name, content in files.items():
        project.file(name, content)
    commit(original)
    copy = copy_of(Source(original / "apps/part"), [original / "secret"])
    assert git(copy, "ls-files").split() == ["a.txt"] and git(copy, "status", "--short") == ""
    assert (copy / "../[id] x/c").read_text() == "c" and not (copy / "../../secret").exists()
    assert not git(copy, "ls-files", "../[[]id*")


@pytest.mark.parametrize("name", [str, lambda commit: commit[:8], lambda _: "main~1", lambda _: "v1"])
def test_a_revision_comes_without_those_after_it(project, original, copy_of, name):
    first = commit(original, "First")
    git(original, "tag", "-a", "-m", "One", "v1")
    project.file("state.txt", "the solution\n")
    commit(original, "Second")
    copy = copy_of(Source(url=original.as_uri(), revision=name(first)))
    assert (copy / "state.txt").read_text() == "one\n"
    assert "the solution" not in git(copy, "log", "--all", "-p")
    assert os.listdir(copy.parent) == ["work"]


def test_a_missing_revision_is_named(original, copy_of):
    commit(original)
    with pytest.raises(UsageError, match="has no revision nowhere"):
        copy_of(Source(original, revision="nowhere"))


def test_a_checkout_holds_no_secret_even_in_its_history(project, original, copy_of):
    secret = project.file("tasks.jsonl", "the secret")
    commit(original)
    copy = copy_of(Source(original, revision="HEAD"), [secret, original / ".git"])
    assert not (copy / "tasks.jsonl").exists()
    assert "the secret" not in git(copy, "log", "--all", "-p")


def test_copies_that_nobody_holds_are_swept_away(tmp_path):
    with new_workdir(tmp_path) as held:
        (left := tmp_path / "copies/left").mkdir()
        for folder in (left, held.folder):
            os.utime(folder, (0, 0))
        with new_workdir(tmp_path):
            assert held.folder.exists() and not left.exists()
    assert not list((tmp_path / "copies").iterdir())


def test_the_copy_of_a_worktree_still_works_when_it_is_moved(project, original, copy_of):
    commit(original)
    git(original, "worktree", "add", "-q", "../side")
    moved = copy_of(Source(project.root / "side")).rename(project.root / "moved")
    assert git(moved, "rev-parse", "--show-toplevel").strip() == str(moved) and git(moved, "status", "-s") == ""
