import asyncio
import json
import signal

import pytest

from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.models.errors import UsageError
from my_agent.models.tools import PlanDecision
from my_agent.store.memory import Memory
from tests.support.chatting import Held, cancelled, chatting, last_seen, notices, say
from tests.support.model import PLANNED, Reply, call, plan, step
from tests.support.project import wait_until

CONTINUE = SessionChoice("continue")
SECRET = "sk-other0123456789abcdefgh"


def on_disk(project, text):
    return [path for path in project.root.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


async def test_a_reopened_session_sends_the_same_prefix(project):
    project.file("AGENTS.md", "Use TABS.")
    model = project.script({"executor": [call("ls"), "First answer."]})
    async with chatting(project) as app:
        await say(app, "My cat is BISCUIT.", "!echo WOOF", "And my dog?")
    async with chatting(project, CONTINUE) as app:
        await say(app, "Who is who?")
    earlier, later = model.of("executor")[-2:]
    assert later.messages[: len(earlier.messages)] == earlier.messages
    assert "Use TABS." in later.messages[0]["content"] and later.text.count("WOOF") == 2  # Command and output.


async def test_sessions_and_users_share_neither_history_nor_todos(project):
    project.script({"executor": [call("todo", items=[{"text": "feed BISCUIT"}])]})
    async with chatting(project, SessionChoice("named", "w 1"), user="a") as app:
        await say(app, "Note it.")
        for switch, knows in [("w2", False), ('A "w 1"', False), ('a "w 1"', True)]:
            await say(app, f"/switch {switch}", "What is there?")
            assert ("BISCUIT" in last_seen(project)) is knows
            assert ("BISCUIT" in (await say(app, "/todos")).text) is knows


async def test_memory_is_frozen_for_a_session_and_fresh_for_the_next(project):
    facts = [("user", "likes TEA"), ("project", "uses UV"), ("session", "code is 4711")]
    model = project.script({"executor": [call("memory", scope=scope, text=text) for scope, text in facts]})

    def system():
        return model.of("executor")[-1].messages[0]["content"]

    async with chatting(project) as app:
        await say(app, "Remember these.")
    async with chatting(project, CONTINUE) as app:
        await say(app, "Hello.")
        assert "TEA" not in system() and "code is 4711" in (await say(app, "/memory")).text
        await say(app, "/new", "Hello.")
        assert "likes TEA" in system() and "uses UV" in system() and "4711" not in last_seen(project)
        await say(app, "/switch bob one", "/memory user likes COFFEE", "/new", "Hello.")
        assert "TEA" not in system() and "uses UV" in system() and "COFFEE" in system()
    assert Memory(project.settings()).read("user") == "- likes TEA"


async def test_without_a_session_everything_works_and_nothing_reaches_the_disk(project):
    project.script({"executor": [call("memory", scope="user", text="BISCUIT")]})
    async with chatting(project, no_session=True) as app:
        first = app.session.id
        await say(app, "My cat is BISCUIT.", "/name BISCUIT", "!echo BISCUIT", "/clone", "/new", "Hello.")
        assert len((await say(app, "/sessions")).choices.options) == 3
        await say(app, f"/resume {first}", "Who?")
        assert "My cat is BISCUIT" in last_seen(project)
    assert on_disk(project, "BISCUIT") == [] and not project.runs.exists()


async def test_the_live_session_keeps_what_its_logs_redact(project):
    async with chatting(project) as app:
        await say(app, f"{'x' * 60} use {SECRET}", f"!echo {SECRET}", "Again.")
        assert last_seen(project).count(SECRET) == 3
    assert on_disk(project, SECRET[:14]) == []


@pytest.mark.parametrize(
    ("analysis", "goes_on"),
    [({"route": "direct_response"}, False), (PLANNED | {"goes_on": True}, True), ("no idea", True)],
)
async def test_after_a_cancel_a_new_request_is_routed_afresh(project, analysis, goes_on):
    work = [call("write", path="half", content=""), held := Held()]
    model = project.script({"analyzer": [PLANNED], "planner": [plan(step("a"), step("b"))], "executor:a": work})
    async with chatting(project) as app:
        first = (await cancelled(app, "Do both.", held)).result
        model.load({"analyzer": [analysis] * 3})
        second = (await say(app, "Something else.")).result
    assert second.state == "COMPLETED" and "Goal of b" in model.of("analyzer")[1].text
    assert (second.run_id == first.run_id) == bool(model.of("executor", "b")) == goes_on
    assert goes_on or (second.plan is None and len(model.of("analyzer")) == 2)


async def test_after_a_cancel_the_next_message_goes_on_with_the_plan(project):
    held = Held()
    steps = plan(step("a"), step("b", depends_on=["a"]))
    model = project.model
    async with chatting(project) as app:
        await say(app, "Earlier.", "Work.")
        model.load({"analyzer": [PLANNED], "planner": [steps], "executor:b": [held, "B is done."]})
        first = (await cancelled(app, "Do both.", held)).result
        assert "[x] a" in (await say(app, "/plan")).text
        await say(app, "/compact", "!echo MEANWHILE")
    async with chatting(project, CONTINUE) as app:
        second = (await say(app, "继续")).result
    assert (first.state, second.state, second.run_id) == ("CANCELLED", "COMPLETED", first.run_id)
    assert len(model.of("planner")) == len(model.of("executor", "a")) == 1
    assert all(text in model.of("executor", "b")[-1].text for text in ("Do both.", "MEANWHILE", "A summary of"))


@pytest.mark.parametrize(
    ("reply", "config", "reason"),
    [
        (call("ask_user", question="Which?"), {}, "question"),
        (call("ls"), {"max_iterations": 1}, "iteration_budget"),
        (Reply("down", status=503), {"requests": {"max_retries": 0}}, "provider_unavailable"),
    ],
)
async def test_a_question_a_spent_budget_and_an_outage_are_gone_on_with(project, reply, config, reason):
    project.script({"executor": [reply]}, **config)
    async with project.session(plan="never") as session:
        first, second, third = [await session.submit(text) for text in ("Work.", "The blue one.", "More.")]
    assert (first.reason, second.state) == (reason, "COMPLETED")
    assert first.run_id == second.run_id != third.run_id


async def test_a_refused_plan_is_not_gone_on_with(project):
    class Refuser:
        async def review_plan(self, plan):
            return PlanDecision(choice="refuse")

    project.script({"analyzer": [PLANNED], "planner": [plan(step("a"))]})
    async with project.session(interactor=Refuser(), mode="review") as session:
        first, second = await session.submit("Plan it."), await session.submit("Something else.")
    assert (first.reason, second.state) == ("plan_refused", "COMPLETED") and first.run_id != second.run_id


@pytest.mark.parametrize("command", ["/undo", "/tree 1", "/clone"])
async def test_an_unfinished_run_that_was_undone_or_left_is_not_gone_on_with(project, command):
    held = Held()
    project.script({"executor": [call("write", path="a.txt", content="A"), held]})
    async with chatting(project) as app:
        first = (await cancelled(app, "Write.", held)).result
        assert (await say(app, command, "Something else.")).result.run_id != first.run_id
    assert project.events(first.run_id, "run_resumed") == []


async def test_a_killed_process_frees_its_session_and_loses_nothing(project):
    held = Held()
    project.script({"executor": [call("write", path="a.txt", content="A"), held]})
    process = project.start("--prompt", "Write BISCUIT.", "--session", "work")
    wait_until(held.asked.is_set)
    with pytest.raises(UsageError, match="Session work is open in another my-agent process"):
        async with project.session(CONTINUE):
            pass
    process.send_signal(signal.SIGKILL)
    process.wait()
    held.release()
    async with chatting(project, CONTINUE) as app:
        killed = app.session.state.run_id
        result = (await say(app, "Go on.")).result
    assert (result.run_id, result.state, result.files_changed) == (killed, "COMPLETED", ("a.txt",))
    assert "Write BISCUIT." in last_seen(project)


async def test_a_cancel_while_the_run_is_starting_leaves_nothing(project):
    async with project.session() as session:
        starting = asyncio.Event()

        async def slow(text):
            starting.set()
            await asyncio.sleep(30)

        project.runtime.extensions.hooks.add("user_input", slow)
        submitted = asyncio.create_task(session.submit("Work."))
        await starting.wait()
        session.steer("Too.")
        session.cancel()
        assert (await submitted).state == "CANCELLED"
        assert not session.running and list(session.follow_ups) == ["Too."]
    assert not project.runs.exists()


async def test_steering_while_the_run_is_starting_is_heard(project):
    async with project.session() as session:
        submitted = asyncio.create_task(session.submit("Work."))
        await asyncio.sleep(0)
        session.steer("Use TABS.")
        await submitted
    assert "Use TABS." in last_seen(project)


async def test_a_missing_ancestor_is_a_warning_and_the_rest_stays(project):
    async with project.session() as session:
        runs = [(await session.submit(text)).run_id for text in ("ONE", "TWO", "THREE")]
    project.runtime.store.delete(runs[1])
    async with project.session(CONTINUE) as session:
        updates = project.runtime.bus.subscribe()
        await session.submit("FOUR")
        session.events()
    assert [text in last_seen(project) for text in ("ONE", "TWO", "THREE")] == [True, False, True]
    assert sum(runs[1] in text for text in notices(updates)) == 1


async def test_a_run_whose_session_log_is_gone_resumes_with_its_ancestors(project):
    project.script({"executor": ["Noted.", call("ask_user", question="Which?")]})
    async with project.session() as session:
        await session.submit("My cat is BISCUIT.")
        waiting = await session.submit("Pick one.")
    session.store.path(session.id).unlink()
    assert (await project.resume(waiting.run_id, "Blue.")).state == "COMPLETED"
    assert "BISCUIT" in last_seen(project)


async def test_a_branch_longer_than_the_recursion_limit_opens(project):
    async with project.session() as session:
        run = (await session.submit("Hello.")).run_id
    log, parent = project.runtime.store.path(run).read_text(), run
    with session.store.path(session.id).open("a") as file:
        for n in range(1100):
            project.runtime.store.path(f"r{n}").write_text(log.partition("\n")[0].replace(run, f"r{n}") + "\n")
            print(
                json.dumps({"v": 1, "type": "run_added", "run": f"r{n}", "parent": {"run": parent, "seq": 0}}),
                file=file,
            )
            parent = f"r{n}"
    async with chatting(project, CONTINUE) as app:
        assert len(app.session.conversation.requests) == 1101
        assert len((await say(app, "/tree")).choices.options) == 1102


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        (SessionChoice("resume", "nope"), "no session 'nope'"),
        (SessionChoice("named", ""), "session id"),
        (SessionChoice("named", "\udcff"), "session id"),
        (SessionChoice(title="x" * 201), "at most 200"),
    ],
)
async def test_a_session_that_cannot_be_opened_says_why(project, choice, cause):
    async with project.session():
        with pytest.raises(UsageError, match=cause):
            Session.open(project.runtime, choice)
