"""Whatever is done to sessions, each one that is left holds exactly what was said on its branch."""

import random
import re

import pytest

from my_agent.app.session_choice import SessionChoice
from my_agent.models.events import RunStarted, UserSpoke
from tests.support.chatting import chatting, last_seen, notices, say
from tests.support.model import Reply

OPERATIONS = ["run"] * 5 + [
    "kill",
    "kill and clone",
    "kill and clone",
    "fork",
    "clone",
    "compact",
    "delete",
    "back",
    "switch",
    "new",
]


class Expected:
    """A session in its plainest form: the words said up to each run's end, and up to the head."""

    def __init__(self, ends=(), head=()):
        self.ends, self.head = dict(ends), tuple(head)

    def branch(self, head):
        return Expected({run: words for run, words in self.ends.items() if words == head[: len(words)]}, head)


def work(request):
    """Two calls and then an answer, so that a kill can fall between a call and its result."""
    if request.messages[-1]["role"] == "tool":
        return "Done. " * 30
    return Reply(calls=[("ls", {}), ("calculator", {"expression": f"{len(request.messages)} + 1"})])


async def request(app, expected, word):
    result = (await say(app, word)).result
    assert result.state == "COMPLETED"
    expected.head = expected.ends[result.run_id] = (*expected.head, word)
    return result.run_id


async def kill(app, run, word, chance):
    """Leave the log as a kill would have: cut at any byte after the line that took the message in."""
    path = app.runtime.store.path(run)
    log = path.read_bytes()
    path.write_bytes(log[: chance.randrange(log.index(b"\n", log.index(word.encode())) + 1, len(log))])
    killed = app.session.id
    await say(app, "/new", f"/resume {killed}")


async def operate(app, sessions, chance, word):
    """Returns the name of what was done."""
    operation, here = chance.choice(OPERATIONS), sessions[app.session.id]
    others = [id for id, expected in sessions.items() if id != app.session.id and expected.ends]
    point = chance.choice([None, *app.session.tree.nodes])
    if operation in ("run", "kill", "kill and clone"):
        run, origin = await request(app, here, word), app.session.id
        if operation != "run":
            await kill(app, run, word, chance)
        if operation == "kill and clone":  # The origin may go on with a run that the clone holds a part of.
            await say(app, "/clone")
            sessions[app.session.id] = here.branch(here.head)
            await say(app, f"/resume {origin}")
    elif operation in ("fork", "clone", "new"):
        await say(app, f"/fork {point or 0}" if operation == "fork" else f"/{operation}")
        head = {"fork": here.ends.get(point, ()), "clone": here.head, "new": ()}[operation]
        sessions[app.session.id] = here.branch(head)
    elif operation == "back":
        await say(app, f"/tree {point or 0}")
        here.head = here.ends.get(point, ())
    elif operation == "compact":
        await say(app, "/compact")
    elif not others:
        return None
    elif operation == "switch":
        await say(app, f"/resume {chance.choice(others)}")
    else:
        await say(app, f"/delete --yes {(id := chance.choice(others))}")
        del sessions[id]
    return operation


@pytest.mark.parametrize("seed", range(4))
async def test_every_surviving_session_opens_with_a_valid_history(project, seed):
    chance = random.Random(seed)
    model = project.script({"executor": iter(lambda: work, None)}, review={"enabled": False})
    async with chatting(project, plan="never") as app:
        sessions = {app.session.id: Expected()}
        done = {await operate(app, sessions, chance, f"word-{n}-") for n in range(60)}
    assert done >= set(OPERATIONS) and model.of("summarizer")

    survivors = {id: expected for id, expected in sessions.items() if expected.ends}
    assert {path.stem[4:] for path in project.runs.glob("run_*")} == {r for s in survivors.values() for r in s.ends}
    async with chatting(project, SessionChoice(), plan="never") as app:
        updates = app.runtime.bus.subscribe()
        assert {summary.id for summary in app.session.store.summaries()} == set(survivors)
        for id, expected in survivors.items():
            await say(app, f"/resume {id}")
            said = [event.data for event in app.session.events() if isinstance(event.data, RunStarted | UserSpoke)]
            assert tuple(d.request if isinstance(d, RunStarted) else d.text for d in said) == expected.head
            # The server refuses a history in which calls and results do not pair up.
            await request(app, expected, "word-last-")
            assert set(re.findall(r"word-\w+-", last_seen(project))) == set(expected.head)
        assert not [text for text in notices(updates) if "missing" in text or "damaged" in text]
