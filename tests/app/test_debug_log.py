import json

import pytest

from my_agent.models.errors import UsageError
from my_agent.store.redaction import MARKER
from tests.support.model import call
from tests.support.project import KEY


def run_a_command(project, *args):
    """Returns the path of the debug log."""
    project.script({"executor": [call("bash", command=f"echo {KEY}; exit 3"), "Done."]})
    project.prompt("Run it.", "--mode", "yolo", *args)
    return project.settings().cache_dir / "debug.jsonl"


def test_the_debug_log_holds_commands_mounts_and_requests_and_no_key(project):
    project.env["MY_AGENT_DEBUG"] = "1"
    log = run_a_command(project)
    records = [json.loads(line) for line in log.read_text().splitlines()]

    def logged(event):
        return [record for record in records if record["event"] == event]

    assert [record["argv"][-1] for record in logged("command_started")] == [f"echo {MARKER}; exit 3"]
    assert [record["exit_code"] for record in logged("command_exited")] == [3]
    assert {(record["url"], record["status"]) for record in logged("response")} == {
        (f"{project.model.url}/chat/completions", 200)
    }
    supervisor = logged("process_launched")[-1]["argv"]
    assert supervisor[-1].endswith("supervisor.py")
    if supervisor[0].endswith("bwrap"):
        assert str(project.workspace) in supervisor
    assert KEY not in log.read_text() and log.stat().st_mode & 0o777 == 0o600


def test_there_is_no_debug_log_by_default_nor_without_a_session(project):
    assert not run_a_command(project).exists()
    project.env["MY_AGENT_DEBUG"] = "1"
    assert not run_a_command(project, "--no-session").exists()


def test_a_switch_that_is_neither_on_nor_off_is_named(project):
    (project.root / ".env").write_text("MY_AGENT_DEBUG=loud\n")
    with pytest.raises(UsageError, match="MY_AGENT_DEBUG"):
        project.settings()
