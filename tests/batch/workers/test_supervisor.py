from my_agent.batch.workers import supervisor
from my_agent.batch.workers.protocol import Budget, Job
from my_agent.copies.task import Source
from tests.support.batch import copies
from tests.support.model import call

HANGING = '''
import time

async def hang() -> str:
    """Block the event loop, and with it the run's own time limit."""
    time.sleep(100)

def setup(extension):
    extension.add_tool(hang)
'''


def test_a_worker_that_hangs_past_its_time_limit_is_killed(project, monkeypatch):
    monkeypatch.setattr(supervisor, "GRACE_SECONDS", 0.2)
    (project.root / "hang.py").write_text(HANGING)
    project.script({"executor": [call("hang")]}, extensions=["hang.py"])
    job = Job("Go.", Source(project.workspace), timeout=2)
    report = supervisor.run_job(project.settings(), job, Budget(None, 0, print))
    assert (report.result.reason, report.finished) == ("timeout", True) and "hung" in report.result.message
    assert b'"tool_started"' in report.log and not copies(project)


def test_where_a_fork_is_unsafe_a_worker_starts_afresh(project, monkeypatch):
    monkeypatch.setattr(supervisor, "CAN_FORK", False)
    monkeypatch.setattr(supervisor, "_fork_server", fork_server := supervisor._ForkServer())
    project.script({"executor": [call("write", path="a.txt", content="a"), "Done."]})
    report = supervisor.run_job(project.settings(), Job("Go.", Source(project.workspace)), Budget(None, 0, print))
    assert report.result.files_changed == ("a.txt",) and fork_server._running is None
