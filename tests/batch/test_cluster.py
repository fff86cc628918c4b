import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from tests.support.batch import (
    DOLLAR_A_CALL,
    READY,
    arguments,
    in_turn,
    lines,
    results,
    task_of,
    write_state,
    write_tasks,
)
from tests.support.model import Reply
from tests.support.project import KEY, wait_until

distributed = pytest.importorskip("distributed")


class Cluster:
    """A real scheduler, and workers that each have a home and a key of their own."""

    def __init__(self, project, stack):
        self._project, self._stack = project, stack
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        self._scheduler = stack.enter_context(distributed.LocalCluster(n_workers=0, **options))
        self.address = self._scheduler.scheduler_address
        self.workers = {}

    def add_workers(self, *keys):
        for key in keys:
            (home := self._project.root / key).mkdir()
            command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
            command += ["--nthreads", "2", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            variables = {"PATH": os.environ["PATH"], "HOME": str(home), "FAKE_API_KEY": key}
            self.workers[key] = worker = subprocess.Popen(command, env=variables, cwd=home, stderr=subprocess.DEVNULL)
            self._stack.callback(worker.wait)
            self._stack.callback(worker.kill)
        wait_until(lambda: len(self._scheduler.scheduler.workers) == len(self.workers), 90)

    def payloads(self):
        """The tasks that the scheduler holds, as they travel."""
        tasks = list(self._scheduler.scheduler.tasks.values())
        return b"".join(distributed.protocol.pickle.dumps(task.run_spec) for task in tasks)

    def copies(self):
        return list(self._project.root.glob("key-*/.local/share/my-agent/copies/*"))


@pytest.fixture
def cluster(project):
    with ExitStack() as stack:
        yield Cluster(project, stack)


def test_a_worker_that_is_killed_costs_no_result_and_doubles_none(project, cluster):
    cluster.add_workers("key-of-the-doomed", "key-of-the-lasting")
    project.file("state.txt", "old\n")
    killed, payloads = threading.Event(), []

    def after_the_write(request):
        if request.key == "key-of-the-doomed":
            payloads.append(cluster.payloads())
            cluster.workers[request.key].kill()
            killed.set()
        killed.wait(30)
        return "Done."

    model = project.script({"executor": in_turn(write_state(), after_the_write)})
    graded = {"checks": [READY], "hidden_checks": ["cmp want state.txt"], "hidden_files": {"want": {"text": "ready\n"}}}
    write_tasks(project, *({"id": f"t{number}", **graded} for number in range(8)))

    done = project.run(*arguments("--scheduler", cluster.address))

    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(line["id"] for line in lines(project)) == [f"t{number}" for number in range(8)]
    begun = [task_of(request) for request in model.of("executor") if not request.results]
    assert killed.is_set() and len(begun) > 8
    assert {request.key for request in model.requests} == set(cluster.workers)
    assert b"TASK<t0>" in payloads[0] and KEY.encode() not in payloads[0]
    for id, result in results(project).items():
        assert result["solved"] and "+ready" in (project.root / f"out/{id}.patch").read_text()
        assert result["run_id"] in (project.root / "out" / result["log"]).read_text()
    wait_until(lambda: not cluster.copies())


def test_the_cap_and_a_killed_batch_reach_the_workers(project, cluster):
    cluster.add_workers("key-of-the-worker")
    endless = in_turn(*(Reply(calls=[("calculator", {"expression": str(n)})], delay=0.2) for n in range(50)))
    model = project.script({"executor": endless}, price=DOLLAR_A_CALL)
    write_tasks(project, *"abc")
    done = project.run(*arguments("--scheduler", cluster.address, "--max-cost", "6"))
    assert done.returncode == 1 and len(model.requests) < 25
    assert {id: result["reason"] for id, result in results(project).items()} == dict.fromkeys("ab", "cost_budget")

    project.script({"executor": in_turn(Reply("Late.", delay=120))}).requests.clear()
    process = project.start(*arguments("--scheduler", cluster.address))
    wait_until(lambda: len(model.of("executor")) == 2)
    os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: not cluster.copies())


def test_an_address_that_holds_a_key_is_not_sent(project, cluster):
    project.script({}, base_url=f"{project.model.url}?api_key={KEY}")
    write_tasks(project, "one")
    done = project.run(*arguments("--scheduler", cluster.address))
    assert done.returncode == 2 and "credential" in done.stderr and KEY not in done.stderr
