import os
import subprocess

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from my_agent.workspace.walk import list_files
from tests.support.file_tools import FileTools

PIECES = ["a", "b", "*", "**", "*.c", "?.c", "[ab]", "[!a]*", "a*c", "b.c"]
RULES = st.lists(
    st.builds(
        lambda sign, lead, pieces, end: sign + lead + "/".join(pieces) + end,
        st.sampled_from(["", "!"]),
        st.sampled_from(["", "/"]),
        st.lists(st.sampled_from(PIECES), min_size=1, max_size=3),
        st.sampled_from(["", "/"]),
    ),
    max_size=4,
)


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


def listed(desk, start=None):
    return [desk.layout.show(path) for path in list_files(desk.layout, start and desk.root / start)]


@settings(derandomize=True, deadline=None, max_examples=100, database=None, suppress_health_check=list(HealthCheck))
@given(outer=RULES, inner=RULES)
@example(outer=["*", "!*/", "!*.c"], inner=[])
@example(outer=["a/**", "!a/b.c"], inner=["!a.c"])
@example(outer=["# a.c", "b.c  ", r"\#x", r"\!x"], inner=[])
def test_ignore_rules_mean_what_they_mean_to_git(desk, outer, inner):
    def git(*words):
        env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.run(["git", *words], cwd=desk.root, env=env, check=True, capture_output=True, text=True)

    if not (desk.root / ".git").exists():
        git("init")
        for folder in ("", "a/", "b/", "a/a/", "a/b/", "a/b/a/"):
            for name in ("a.c", "b.c", "#x", "!x"):
                desk.file(folder + name)
        desk.file("b/a")
    desk.file(".gitignore", "\n".join(outer))
    desk.file("a/.gitignore", "\n".join(inner))
    assert sorted(listed(desk)) == sorted(git("ls-files", "--others", "--exclude-standard").stdout.split())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_rules_apply_without_git_however_they_were_saved(desk, encoding):
    desk.file(".gitignore", "*.log\r\n# 注释\r\n.gitignore\r\n".encode(encoding))
    desk.file("a.log")
    desk.file("a.py")
    assert listed(desk) == ["a.py"]


def test_outside_a_repository_rules_above_the_root_do_not_apply(desk):
    desk.file("../.gitignore", "*\n")
    desk.file("a")
    assert listed(desk) == ["a"]


@pytest.mark.parametrize(
    ("rules", "seen"),
    [
        ("dist/\n/{root}/a.log\n", ["a.py"]),
        ("/a.py\n", ["a.log", "a.py", "dist/b"]),
        ("*.log\n/{root}\n", ["a.log", "a.py", "dist/b"]),
        ("/{root}/*\n!/{root}/.gitkeep\n", ["a.log", "a.py", "dist/b"]),
    ],
    ids=["apply", "anchored at the top", "workspace ignored", "its contents ignored"],
)
def test_in_a_package_the_repositorys_rules_apply_unless_they_leave_it_all_out(desk, rules, seen):
    desk.file("../.git/HEAD")
    desk.file("../.gitignore", rules.format(root=desk.root.name))
    for name in ("a.py", "a.log", "dist/b"):
        desk.file(name)
    assert listed(desk) == seen


def test_a_subfolder_inherits_rules_unless_it_is_itself_ignored(desk):
    desk.file(".gitignore", "*.log\n/src/gen\nbuild/\n")
    for name in ("src/a.py", "src/a.log", "src/gen/b.py", "build/x.log"):
        desk.file(name)
    assert (listed(desk, "src"), listed(desk, "build")) == (["src/a.py"], ["build/x.log"])


def test_links_are_listed_only_if_they_lead_to_a_file_inside(desk):
    desk.file("a/x")
    for link, target in {"file": "a/x", "folder": "a", "loop": "loop", "gone": "nothing"}.items():
        (desk.root / link).symlink_to(target)
    os.mkfifo(desk.root / ".gitignore")
    assert listed(desk) == ["a/x", "file"]
