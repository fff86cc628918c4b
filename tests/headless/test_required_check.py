"""What a required check needs of `verify`: `--accept`, `--head` and `--output github`."""

import json
import re
import subprocess
import sys
import sysconfig

import pytest
from markdown_it import MarkdownIt

import my_agent
from my_agent.models.evidence import Finding
from my_agent.proof.findings.keys import keys_of
from my_agent.proof.versions import ChangedFile, Diff
from my_agent.view import github, markdown
from tests.support.repository import BROKEN, BUGGY, DOUBLE, FIXED, HEAD, ODD, OLD, TESTS, commit, git, start


def verify(project, *args):
    done = project.run("verify", "--output", "json", *args)
    return done.returncode, json.loads(done.stdout)


def test_a_key_accepts_one_finding_until_its_file_changes(project):
    start(project).file("sums.py", BROKEN)
    project.file("test_sums.py", edited := TESTS.replace("8)", "12)"))
    [finding] = verify(project)[1]["findings"]
    project.file("NOTES.md", "A later push.\n")
    result = my_agent.verify(accept=finding["key"], config=project.config)
    assert result.exit_code == 0 and result.findings[0].accepted and result.proof.level == "proven"
    assert "accepted with --accept" in project.run("replay", "last").stdout
    project.file("test_sums.py", edited.replace("assertEqual(half(4), 2)", "assertTrue(half(4))"))
    done = project.run("verify", "--accept", finding["key"])
    assert done.returncode == 3 and f"No finding has the key {finding['key']}" in done.stderr


@pytest.mark.parametrize(
    ("path", "other", "is_covered"),
    [
        ("test_a.py", "conftest.py", True),
        ("test_a.py", "tests/data/expected.json", True),
        ("test_a.py", "test_b.py", True),  # It may import a helper from there.
        ("test_a.py", "a.py", False),
        (None, "a.py", True),
    ],
)
def test_what_a_key_covers(tmp_path, path, other, is_covered):
    finding, own = Finding(kind="test_weakened", path=path, detail="Edited."), ChangedFile("test_a.py", b"1", b"2")
    first, second = (keys_of([finding], Diff([own, ChangedFile(other, b"", new)], tmp_path)) for new in (b"1", b"2"))
    assert (first != second) == is_covered


@pytest.mark.parametrize("sandbox", [True, False])
def test_head_is_tested_with_the_installed_packages_and_nothing_uncommitted(project, sandbox):
    project.script({}, sandbox={"enabled": sandbox})
    project.file(".gitignore", ".venv\n")
    project.file("src/sums.py", BUGGY)
    project.file("test_sums.py", "import installed\n" + TESTS)
    venv = project.workspace / ".venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": ".venv"})
    project.file(f"{packages}/installed.py", "")
    project.file(f"{packages}/editable.pth", f"{project.workspace}/src\n")
    git(project.workspace, "init -q -b main")
    commit(project.workspace)
    project.file("src/sums.py", BROKEN)
    commit(project.workspace)
    git(project.workspace, "update-index --assume-unchanged src/sums.py")
    fixed, untracked = project.file("src/sums.py", FIXED), project.file("sums.py", FIXED)
    code, result = verify(project, "--head", "HEAD", "--suite", ".venv/bin/python -m unittest")
    assert (code, result["files_changed"]) == (1, ["src/sums.py"])
    assert result["proof"]["broken"] == ["test_sums.Sums.test_double"]
    assert fixed.read_text() == untracked.read_text() == FIXED
    assert git(project.workspace, "branch --show-current") == "main\n"
    assert json.loads(project.run("replay", "last", "--output", "json").stdout) == result


def test_head_may_be_another_branch_and_the_base_is_named_from_here(project):
    git(start(project).workspace, "switch -qc topic")
    project.file("sums.py", FIXED)
    project.file("test_sums.py", TESTS + ODD)
    commit(project.workspace)
    git(project.workspace, "switch -q main")
    assert my_agent.verify("HEAD", head="topic", config=project.config).proof.level == "proven"
    done = project.run("verify", "--head", "absent")
    assert done.returncode == 2 and "no commit named absent" in done.stderr


def test_annotations_name_lines_from_the_top_and_output_gives_no_command(project):
    start(project, "a,b/").script({}, workspace="work/a,b")
    project.file("a,b/sums.py", BROKEN)
    project.file("a,b/.my-agent/##[error]x\n::error::x", "")
    project.file("a,b/test_sums.py", TESTS.replace("8)", r"8, '100%\n::add-mask::x')"))
    done = project.run(
        "verify",
        "--output",
        "github",
        "--check",
        "echo '##[error]x'; echo '::error::x'; exit 1",
        "--suite",
        "python -m unittest",
    )
    lines = (done.stdout + done.stderr).splitlines()
    [error] = [line for line in lines if line.lstrip().startswith("::")]
    assert error.startswith("::error file=a%2Cb/test_sums.py,line=10,") and "100%25 ::add-mask::x" in error
    assert done.returncode == 1 and "## [error]x" in done.stdout and not any("##[" in line for line in lines)


def test_invisible_marks_hide_no_command():
    assert github.inert("\u200b::error::x\na ##\u200b[error]") == "| \u200b::error::x\na ## \u200b[error]"


def test_mentions_issues_and_formulas_are_code_in_markdown():
    words = "ask @name, (a/b#12) or GH-3 `@b about $a$ *now*"
    page = MarkdownIt().renderInline(markdown.plain(words))
    assert re.sub("</?code>", "", page) == words and not re.search("[@#$]|GH", re.sub("<code>.*?</code>", "", page))


def test_head_has_its_own_submodules(project):
    library = project.root / "library"
    library.mkdir()
    (library / "sums.py").write_text(BUGGY)
    git(library, "init -q -b main")
    commit(library)
    git(project.workspace, "init -q -b main")
    git(project.workspace, "-c protocol.file.allow=always submodule add -q ../library")
    project.file("test_sums.py", TESTS.replace(OLD, "").replace("from sums", "from library.sums"))
    commit(project.workspace)
    project.file("library/sums.py", BROKEN)
    commit(project.workspace / "library")
    commit(project.workspace)
    git(project.workspace, "config submodule.recurse true")
    git(project.workspace / "library", "checkout -q HEAD^")
    fixed = project.file("library/sums.py", FIXED)
    assert verify(project, "--head", "HEAD")[0] != 0 and fixed.read_text() == FIXED
    assert verify(project, "--head", "HEAD", "--check", "grep -F '* 3' library/sums.py")[0] == 0


def test_head_does_not_use_what_was_built_from_uncommitted_code(project):
    project.file(".gitignore", "dist\nnode_modules\n")
    start(project).file("sums.py", BROKEN)
    commit(project.workspace)
    for name in ("sums.py", "dist/sums.py", "node_modules/a/dist/a.js"):
        project.file(name, FIXED)
    assert verify(project, "--head", "HEAD", "--check", "test ! -e dist -a -e node_modules/a/dist/a.js")[0] == 0
    assert (project.workspace / "dist/sums.py").exists()


def test_an_edit_while_head_is_tested_does_not_pass_for_it(project):
    start(project).script({}, sandbox={"enabled": False})
    project.file("sums.py", BROKEN)
    commit(project.workspace)
    (fix := project.root / "fix.py").write_text(FIXED)
    edit = f"python -c \"import shutil; shutil.copy('{fix}', '{project.root}' + '/work/sums.py')\""
    code, result = verify(project, "--head", "HEAD", "--suite", f"{edit}; python -m unittest")
    assert (code, result["reason"]) == (3, "files_changing")


def test_a_change_cannot_narrow_what_is_checked_with_a_configuration(project):
    project.script({}, workspace=None)
    project.file(
        "inner/test_inner.py", HEAD.replace("from sums import double, half", "") + "    def test_a(self): ...\n"
    )
    start(project).file("test_sums.py", TESTS.replace(DOUBLE, ""))
    project.file("inner/.my-agent/config.json", "{}")
    done = project.run("verify", cwd=project.workspace / "inner")
    assert done.returncode == 3 and "test_double" in done.stdout
