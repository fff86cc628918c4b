"""Files that a release wrote open whole in this one. Each folder in `samples/` is one release's, and is never edited.

Each holds one session of two runs in the workspace /srv/example, with model-written replies. The first planned,
was revised and changed `state.txt` from "old" to "ready"; the second asked a question and is waiting.
From 0.3.0 the user "second" has a session too: a cancelled run changed `state.txt` to "half", and another followed.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.models.config import SnapshotOptions
from my_agent.models.events import Unknown
from my_agent.permissions.trust import Trust
from my_agent.snapshots.store import Snapshots
from my_agent.state.reducer import fold
from my_agent.store.events import JsonlEventStore
from my_agent.store.memory import Memory
from my_agent.view.report.page import render_report
from my_agent.view.result import result_of
from my_agent.workspace.layout import Layout

WORKSPACE = Path("/srv/example")
SAMPLES = sorted((Path(__file__).parent / "samples").iterdir(), key=lambda path: [*map(int, path.name.split("."))])


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name)
def sample(request, project):
    """A copy, since opening some formats writes to them."""
    return Path(shutil.copytree(request.param, project.root / "sample"))


@pytest.fixture
def settings(sample, project):
    loaded = project.settings(config=sample / "config.json", workspace=project.workspace)
    return replace(loaded, workspace=WORKSPACE, data_dir=sample / "data")


def runs(sample, user="default"):
    store = JsonlEventStore(sample / "runs", pytest.fail)
    return [store.replay(run.run_id) for run in store.runs(WORKSPACE, user)][::-1]


def on_the_keys_of(stored, now):
    """A later release may add keys, at any depth."""
    return {key: on_the_keys_of(stored[key], now[key]) for key in stored} if isinstance(stored, dict) else now


def test_the_configuration(settings, sample):
    config = settings.config
    assert (config.model, config.planning.max_step_attempts, settings.runs_dir) == ("sample", 1, sample / "runs")


def test_run_logs_give_the_results_that_were_printed(sample):
    printed = json.loads((sample / "results.json").read_text())
    for events, result in zip(runs(sample), printed, strict=True):
        assert not [event for event in events if isinstance(event.data, Unknown)]
        now = result_of(fold(events)).model_dump(mode="json")
        assert on_the_keys_of(result, now) == result
        assert result["run_id"] in render_report(events, "")


async def test_the_session(settings):
    async with Runtime(settings) as runtime:
        session = Session.open(runtime, SessionChoice("continue"))
        history = " ".join(message.text for message in session.conversation.messages())
        assert (session.title, session.unfinished.question) == ("Sample", "Which port?")
        assert "Make it ready" in history and "It is ready" in history and "from the shell" in history
        assert session.conversation.facts == ("The port is not 80.",) and len(session.conversation.todos) == 1
        session.close()


async def test_the_snapshots_still_undo_the_run(sample, project):
    state = project.file("state.txt", "ready")
    state.chmod(0o644)
    (folder,) = (sample / "data/snapshots").iterdir()
    snapshots = Snapshots(Layout(project.workspace, project.root / "spill"), folder, SnapshotOptions(), pytest.fail)
    await snapshots.restore(await snapshots.changes(fold(runs(sample)[0]).segments))
    await snapshots.aclose()
    assert state.read_text() == "old"


@pytest.mark.parametrize("sample", SAMPLES[2:], indirect=True, ids=lambda path: path.name)
async def test_a_run_still_knows_the_unverified_work_before_it(sample, project):
    cancelled, following = map(fold, runs(sample, "second"))
    unverified = following.started.unverified
    assert (unverified.started_at, unverified.installed) == (cancelled.started_at, {})
    (folder,) = (sample / "data/snapshots").iterdir()
    snapshots = Snapshots(Layout(project.workspace, project.root / "spill"), folder, SnapshotOptions(), pytest.fail)
    changes = await snapshots.changes(unverified.segments)
    await snapshots.aclose()
    assert [change.path for change in changes] == ["state.txt"]


def test_memory_and_trust(settings):
    memory = Memory(settings)
    assert "中文" in memory.read("user") and "make test" in memory.read("project")
    assert Trust(settings.data_dir).trusts(WORKSPACE)


def test_logged_calls_have_their_tools_traits(sample):
    replies = [event.data for event in runs(sample)[0] if event.type == "model_replied" and event.data.message]
    traits = {call.name: reply.traits.get(call.name) for reply in replies for call in reply.message.calls}
    assert traits["write"].kind == "edit"
