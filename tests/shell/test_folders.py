"""Following `cd`, against what bash does."""

import subprocess
from pathlib import Path

import pytest

from my_agent.shell.folders import ExpectedFolder, possible_folders
from my_agent.shell.syntax import parse
from my_agent.shell.wrappers import unwrap


@pytest.fixture
def root(tmp_path):
    for name in ("a", "far/inner", "far/beside"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "a/link").symlink_to(tmp_path / "far/inner")
    return tmp_path.resolve()


def by_bash(script, root):
    return Path(subprocess.run(["bash", "-c", script], cwd=root, capture_output=True, text=True).stdout.strip())


@pytest.mark.parametrize(
    "moves",
    [
        "cd a",
        "cd a/link",
        "cd a/link; cd ..",
        "cd a/link; cd ../beside",
        "cd -P a/link; cd ..",
        "mkdir -p new/er; cd new",
    ],
)
def test_the_likeliest_folder_is_where_bash_ends_up(root, moves):
    *_, (folders, lost) = possible_folders(parse(f"{moves}; pwd -P").commands, root)
    assert folders[0] == by_bash(f"{moves}; pwd -P", root) and not lost


@pytest.mark.parametrize("moves", ["cd missing", "true; cd missing; cd a"])
def test_a_cd_to_a_missing_folder_is_expected_to_fail(root, moves):
    *_, (folders, _) = possible_folders(parse(f"{moves}; pwd -P").commands, root)
    assert folders[0] == by_bash(f"{moves}; pwd -P", root) and root / "missing" in folders


@pytest.mark.parametrize("moves", ["cd nowhere; cd a", "false && cd a; cd far", "(cd a); cd far"])
def test_a_cd_that_fails_or_is_skipped_is_allowed_for(root, moves):
    *_, (folders, _) = possible_folders(parse(f"{moves}; pwd -P").commands, root)
    assert by_bash(f"{moves}; pwd -P", root) in folders


@pytest.mark.parametrize("moves", ["cd $X", "cd -", "cd a*", "cd a; cd b; cd c; cd d; cd e", "./unpack; cd new"])
def test_a_cd_that_cannot_be_followed_is_reported(root, moves):
    *_, (_, lost) = possible_folders(parse(f"{moves}; pwd").commands, root)
    assert lost


@pytest.mark.parametrize("script", ["cd a; cd ../far; pwd", "(cd a); pwd", "cd far; (cd inner; (cd ..); pwd)"])
def test_the_expected_folder_ends_with_its_subshell(root, script):
    folder = ExpectedFolder(str(root))
    (found,) = [folder.of(command) for command in parse(script).commands if not folder.follow(command)]
    assert Path(found) == by_bash(script, root)


@pytest.mark.parametrize(
    "script",
    [
        *("(cd a); pwd -P", "echo $(cd a) >&2; pwd -P", "cd far; (cd inner; (cd ..); pwd -P)", "cd a | cat; pwd -P"),
        *("cd a & pwd -P", "cd a && true 2>&1 | pwd -P", "sh -c 'cd a'; pwd -P", "(cd a; env pwd -P)"),
        *("eval 'cd a'; pwd -P", "(cd a); eval '(pwd -P)'", "pushd a >&2; popd >&2; pwd -P", "(cd a); cd far; pwd -P"),
        *("pushd far >&2; pushd inner >&2; cd ../beside; popd >&2; pwd -P", "pushd a >&2; pushd >&2; pwd -P"),
    ],
)
def test_the_likeliest_folder_ends_with_its_shell_or_a_popd(root, script):
    *_, (folders, _) = possible_folders(unwrap(parse(script)).commands, root)
    assert folders[0] == by_bash(script, root)
