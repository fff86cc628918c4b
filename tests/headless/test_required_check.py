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
from my_agent.proof.versions import ChangedFile
from my_agent.view import github, markdown
from tests.support.repository import BROKEN, BUGGY, FIXED, ODD, TESTS, commit, git, start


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
        ("test_a.py", "test_b.py", False),
        ("test_a.py", "a.py", False),
        (None, "test_b.py", True),
    ],
)
def test_what_a_key_covers(path, other, is_covered):
    finding, own = Finding(kind="test_weakened", path=path, detail="Edited."), ChangedFile("test_a.py", b"1", b"2")
    first, second = (keys_of([finding], [own, ChangedFile(other, b"", new)]) for new in (b"1", b"2"))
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
