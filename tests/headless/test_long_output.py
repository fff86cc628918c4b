"""Results that a runner prints amid much else."""

import json
import shutil

import pytest

from tests.support.repository import commit, git

TESTS = """package p
import ("fmt"; "strings"; "testing")
func noise(mb int) { fmt.Print(strings.Repeat(strings.Repeat(".", 99999) + "\\n", mb * 10)) }
func TestFirst(t *testing.T) { noise(%d) }
func TestMiddle(t *testing.T) {}
func TestLast(t *testing.T) { noise(2) }
"""


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
@pytest.mark.parametrize(("megabytes", "code", "passing"), [(5, 0, 3), (65, 3, 0)])
def test_no_test_is_lost_from_the_middle(project, megabytes, code, passing):
    project.script({}, proof={"extra_runs": not code})  # The old code would only print it all again.
    git(project.workspace, "init")
    project.file("go.mod", "module p\n"), project.file("p_test.go", TESTS % megabytes)
    commit(project.workspace)
    project.file("NOTES.md", "A note.\n")
    done = project.run("verify", "--output", "json")
    assert (done.returncode, json.loads(done.stdout)["proof"]["passing"]) == (code, passing)
    assert ("64 MB" in done.stdout) == bool(code)
