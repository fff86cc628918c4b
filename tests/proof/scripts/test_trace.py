import pytest

from tests.support.diffs import kinds_of_edit

FILES = {"verify.sh": "#!/bin/sh\ngrep -q mended status.txt\n", "status.txt": "broken\n", "sub/a.txt": ""}


def emptied(check, root, files=FILES, path="verify.sh"):
    return kinds_of_edit(files, path, "grep -q mended status.txt", "exit 0", root, check)


@pytest.mark.parametrize(
    "check",
    [
        "stdbuf -oL sh verify.sh",
        "flock /tmp/lock sh verify.sh",
        "flock -w 5 lock -c 'sh verify.sh'",
        "nohup ./verify.sh",
        "timeout -s KILL 5 bash verify.sh",
        "env -u A B=1 sh verify.sh",
        "echo 1 | xargs sh verify.sh",
        "ls *.sh | xargs -n 1 sh",
        "echo verify.sh | xargs -I{} sh {}",
        "sudo -u me nice -n 1 bash -euc 'cd sub && sh ../verify.sh'",
        "(cd sub; ls) && sh verify.sh",
        'for name in verify.sh; do sh "$name"; done',
        "RUN='sh verify.sh'; $RUN",
        "unheard-of --retries 3 sh verify.sh",
        "unheard-of --run=verify.sh",
        "script -qec 'sh verify.sh' /dev/null",
        "./with-database ./verify.sh",
        "python -m unheard_of verify.sh",
        pytest.param("true a b c d e\n" * 1000 + "sh verify.sh", id="past the parser's limits"),
    ],
)
def test_a_wrapper_does_not_hide_a_checks_script(check, tmp_path):
    assert emptied(check, tmp_path) == {"check_script_changed"}


def test_under_an_unknown_program_a_script_is_known_by_its_first_line(tmp_path):
    assert emptied("unheard-of gate", tmp_path, {"gate": FILES["verify.sh"]}, "gate") == {"check_script_changed"}


@pytest.mark.parametrize("check", ["shellcheck verify.sh", "nohup grep -q exit verify.sh", "unheard-of status.txt"])
def test_a_script_that_a_check_does_not_run_may_change(check, tmp_path):
    assert emptied(check, tmp_path) == set()
