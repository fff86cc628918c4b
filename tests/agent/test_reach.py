"""Gaps in a whole run."""

from tests.support.model import call
from tests.support.repository import BUGGY, FIXED, ODD, TESTS, start


async def test_the_executor_hears_of_gaps_once_and_required_tests_then_fail_the_run(project):
    writes = [
        call("write", path="sums.py", content=FIXED + "\n\ndef third(n):\n    return n / 4\n"),
        call("write", path="test_sums.py", content=TESTS + ODD),
    ]
    start(project).script({"executor": [*writes, "Done.", "Still done."]})
    result = await project.ask(suites=("python -m unittest",), require_tested=True)
    assert (result.reason, result.proof.level, result.proof.functions) == ("tests_required", "proven", ("half",))
    requests = project.model.of("executor")
    assert len(requests) == 4 and "sums.py:9 third(): no test runs it" in requests[-1].messages[-1]["content"]
    (measured,) = project.events(result.run_id, "reach_measured")
    assert measured.data.reach.lines == {"sums.py": {"held": (2,), "not_run": (9, 10)}}
    assert "posix" not in (project.workspace / "sums.py").read_text()


async def test_with_no_sandbox_no_fault_is_planted_that_could_delete_the_users_files(project, tmp_path_factory):
    kept = tmp_path_factory.mktemp("kept")
    cleans = "\n\ndef clean(path):\n    if path.endswith('.tmp'):\n        __import__('os').rmdir(path)\n"
    test = f"\n    def test_clean(self):\n        __import__('sums').clean({str(kept)!r})\n"
    writes = [
        call("write", path="sums.py", content=BUGGY + cleans),
        call("write", path="test_sums.py", content=TESTS + test),
    ]
    script = {"executor": [*writes, "Done.", "Still done."]}
    start(project).script(script, sandbox={"enabled": False}, proof={"max_faults": None})
    result = await project.ask(suites=("python -m unittest",))
    assert (result.proof.functions, kept.exists()) == (("clean",), True)


async def test_no_probe_is_planted_where_the_check_installs_the_project(project, tmp_path_factory):
    installed = tmp_path_factory.mktemp("bin") / "sums.py"
    writes = [call("write", path="sums.py", content=FIXED), call("write", path="test_sums.py", content=TESTS + ODD)]
    start(project).script({"executor": [*writes, "Done.", "Still done."]})
    result = await project.ask(suites=(f"install sums.py {installed} && python -m unittest",))
    assert result.proof.unmeasured == ("sums.py",) and "posix" not in installed.read_text()
