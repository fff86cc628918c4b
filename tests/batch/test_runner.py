import json
import os
import signal

import pytest

from tests.support.batch import (
    DOLLAR_A_CALL,
    READY,
    arguments,
    commit,
    contents,
    copies,
    git,
    in_turn,
    lines,
    processes_in,
    results,
    task_of,
    write_state,
    write_tasks,
)
from tests.support.model import Reply, call, forever
from tests.support.project import wait_until


def test_each_task_leaves_a_line_a_patch_a_log_and_a_page(project):
    project.file("state.txt", "old\n")
    project.file("gone.txt", "gone\n")
    commit(project.workspace)
    before, out = contents(project.workspace), project.root / "out"
    work = call("bash", command=r"echo ready > state.txt; rm gone.txt; printf '\0\1' > 数据.bin")
    project.script({"executor": in_turn(lambda request: "No." if task_of(request) == "index" else work)})
    write_tasks(project, *({"id": id, "checks": [READY]} for id in ("results", "index", "a #1 & b")))

    done = project.run(*arguments())

    found = results(project)
    assert done.returncode == 1 and "2/3 (67%)" in done.stdout and "[3/3 · ✓ 2 · ✗ 1]" in done.stderr
    assert (found["results"]["state"], found["index"]["reason"]) == ("COMPLETED", "check_failed")
    assert contents(project.workspace) == before and not copies(project)
    git(project.workspace, "apply", str(out / "results.patch"))
    assert (project.workspace / "数据.bin").read_bytes() == b"\0\1" and not (project.workspace / "gone.txt").exists()
    for run in (out / found["results"]["log"], found["results"]["run_id"]):
        replayed = json.loads(project.run("replay", str(run), "--output", "json").stdout)
        assert replayed.items() <= found["results"].items()
        project.run("report", str(run), "-o", "report.html")
        assert '<tr class="add">' in (project.root / "report.html").read_text()
    assert 'href="a%20%231%20%26%20b.run.html">a #1 &amp; b<' in (out / "index.html").read_text()
    assert '<tr class="add">' in (out / "a #1 & b.run.html").read_text()


def test_nothing_runs_if_a_line_is_bad_or_the_key_is_missing(project):
    write_tasks(project, "one", "one")
    done = project.run(*arguments())
    assert done.returncode == 2 and "line 2" in done.stderr and not (project.root / "out").exists()
    write_tasks(project, "one")
    del project.env["FAKE_API_KEY"]
    done = project.run(*arguments())
    assert done.returncode == 2 and "FAKE_API_KEY" in done.stderr and not project.model.requests


def test_a_rerun_takes_only_outages_edits_and_torn_lines(project):
    outage = Reply("Overloaded.", status=503)
    project.script({"executor": in_turn(lambda request: outage if task_of(request) == "outage" else "Done.")})
    tasks = ["fine", "outage", {"id": "failed", "checks": ["false"]}]
    write_tasks(project, *tasks, "edited", "torn")
    assert project.run(*arguments("--jobs", "1")).returncode == 1
    assert results(project)["outage"]["reason"] == "provider_unavailable"
    file = project.root / "out/results.jsonl"
    file.write_bytes(file.read_bytes()[:-20])
    write_tasks(project, *tasks, {"id": "edited", "checks": ["true"]}, "torn")
    model = project.script({})
    model.requests.clear()

    assert project.run(*arguments()).returncode == 1

    assert {task_of(request) for request in model.requests} == {"outage", "edited", "torn"}
    assert [id for id, result in results(project).items() if result["state"] != "COMPLETED"] == ["failed"]
    assert len(lines(project)) == 5


def test_a_results_file_of_another_program_is_left_alone(project):
    write_tasks(project, "one")
    (project.root / "out").mkdir()
    (file := project.root / "out/results.jsonl").write_text('{"score": 1}\n')
    done = project.run(*arguments())
    assert done.returncode == 2 and "line 1" in done.stderr and file.read_text() == '{"score": 1}\n'


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_batch_keeps_its_results_and_leaves_nothing_behind(project, number, code):
    slow = call("bash", command="touch began; sleep 100")
    model = project.script({"executor": in_turn(lambda request: slow if task_of(request) == "slow" else "Done.")})
    write_tasks(project, "quick", "slow", "later")
    process = project.start(*arguments("--jobs", "1"))
    wait_until(lambda: lines(project) and any((copy / "work/work/began").exists() for copy in copies(project)))
    second = project.run(*arguments())
    assert second.returncode == 2 and "another batch" in second.stderr

    os.killpg(process.pid, number)

    assert process.wait(30) == code and list(results(project)) == ["quick"]
    wait_until(lambda: not copies(project) and not processes_in(project))
    project.script({}).requests.clear()
    assert project.run(*arguments()).returncode == 0
    assert {task_of(request) for request in model.requests} == {"slow", "later"} and len(results(project)) == 3


def test_a_crash_a_timeout_and_a_failed_clone_each_end_one_task(project):
    (project.root / "crash.py").write_text(
        "import os\n"
        "def crash() -> str:\n"
        "    '''End the process.'''\n"
        "    os._exit(1)\n"
        "def setup(extension):\n"
        "    extension.add_tool(crash)\n"
    )
    replies = {"crash": call("crash"), "slow": Reply("Late.", delay=60), "fine": Reply("Done.", delay=1)}
    project.script({"executor": in_turn(lambda request: replies[task_of(request)])}, extensions=["crash.py"])
    unreachable = {"id": "clone", "workspace": project.workspace.as_uri()}
    write_tasks(project, "fine", "crash", {"id": "slow", "timeout": 1}, unreachable)

    assert project.run(*arguments()).returncode == 1

    found = results(project)
    reasons = {"fine": None, "crash": "crashed", "slow": "timeout", "clone": "setup_failed"}
    assert {id: result["reason"] for id, result in found.items()} == reasons
    assert found["crash"]["usage"]["model_calls"] == 2 and (project.root / "out" / found["crash"]["log"]).exists()
    assert not copies(project)


def test_the_cost_cap_covers_all_tasks_and_all_starts(project):
    model = project.script({}, price=DOLLAR_A_CALL)
    write_tasks(project, *"abcd")
    capped = arguments("--plan", "never", "--jobs", "1", "--max-cost", "3")

    done = project.run(*capped)

    assert done.returncode == 1 and "Raise --max-cost" in done.stdout and len(model.requests) == 3
    assert {id: result["reason"] for id, result in results(project).items()} == {"a": None, "b": "cost_budget"}
    assert project.run(*capped).returncode == 1 and len(model.requests) == 3
    done = project.run(*arguments("--plan", "never", "--max-cost", "20"))
    assert done.returncode == 0 and "$9.00" in done.stdout


def test_a_rate_limit_slows_the_batch_and_uses_up_no_retries(project):
    refusal = Reply("Too many requests.", status=429, headers={"Retry-After": "0"})
    project.script({"executor": [refusal] * 6}, requests={"max_retries": 0, "retry_delay": 0})
    write_tasks(project, "a", "b")
    done = project.run(*arguments("--plan", "never"))
    assert done.returncode == 0 and done.stderr.count("limits the rate") == 1


def test_a_git_revision_and_protected_files_hold_for_their_task(project):
    project.file("state.txt", "old\n")
    first = commit(project.workspace)
    project.file("state.txt", "newer\n")
    commit(project.workspace)
    project.script({"executor": in_turn(write_state()), "judge": forever({"verdict": "PASS"})})
    cloned = {"id": "cloned", "workspace": project.workspace.as_uri(), "revision": first}
    write_tasks(project, cloned, {"id": "guarded", "protect": ["state.txt"]})
    project.run(*arguments())
    assert "-old\n+ready\n" in (project.root / "out/cloned.patch").read_text()
    assert (project.root / "out/guarded.patch").read_text() == ""
