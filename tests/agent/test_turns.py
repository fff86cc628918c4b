import asyncio
import itertools
import json

import pytest

from my_agent.models.tools import Approval
from my_agent.store.redaction import MARKER
from tests.support.model import Reply, call, forever

BUSY = (call("calculator", expression=f"{n} + 1") for n in itertools.count())
PRICE = {"input": 1000, "output": 1000}


@pytest.mark.parametrize(
    ("config", "flags", "reason"),
    [
        ({"max_iterations": 3}, {}, "iteration_budget"),
        ({"planning": {"max_model_calls": 4}}, {}, "call_budget"),
        ({"max_tokens": 5000}, {}, "token_budget"),
        ({"price": PRICE}, {"max_cost": 5}, "cost_budget"),
    ],
)
async def test_a_spent_budget_stops_the_run_and_going_on_grants_a_new_one(project, config, flags, reason):
    model = project.script({"executor": BUSY}, **config)
    async with project.session(**flags) as session:
        stopped = await session.submit("Count.")
        assert stopped.reason == reason and len(model.requests) <= 5
        model.load({})
        result = await session.submit("继续")
    assert (result.state, result.run_id) == ("COMPLETED", stopped.run_id)


@pytest.mark.parametrize(
    ("config", "account"),
    [({"max_iterations": 10}, "HALF-WAY"), ({"planning": {"max_model_calls": 10}}, "Left: Tidy up")],
)
async def test_a_limit_is_announced_and_ends_with_the_checks_and_an_account(project, config, account):
    first = [call("todo", items=[{"text": "Tidy up"}]), call("write", path="a", content="ready")]
    model = project.script({"executor": itertools.chain(first, BUSY), "summarizer": ["HALF-WAY"]}, **config)
    result = await project.ask(checks=("grep -q ready a",), plan="never")
    assert (result.state, result.answer, result.checks[0].passed) == ("FAILED", None, True)
    assert account in result.message and len(model.of("executor")) == 10
    assert [request.text.count("near a limit") for request in model.of("executor")[-3:]] == [0, 1, 1]


@pytest.mark.parametrize("slow", [call("bash", command="sleep 60"), Reply("Late.", delay=60)], ids=["command", "model"])
async def test_an_unattended_run_has_a_time_limit_whose_last_part_is_for_checks(project, monkeypatch, slow):
    monkeypatch.setattr("my_agent.agent.budgets.UNATTENDED_SECONDS", 50)
    monkeypatch.setattr("my_agent.agent.budgets.TIME_FOR_WORK", 0.1)
    project.script({"executor": [call("write", path="a", content=""), slow], "summarizer": ["HALF-WAY"]})
    result = await project.ask(checks=("test -f a",))
    assert (result.reason, result.checks[0].passed) == ("timeout", True) and "HALF-WAY" in result.message


async def test_a_model_that_only_wanders_is_warned_then_stopped_and_a_change_gives_it_more_turns(project):
    work = itertools.chain(itertools.islice(BUSY, 4), [call("write", path="a", content="")], BUSY)
    model = project.script({"executor": work}, max_idle_turns=5)
    assert (await project.ask()).reason == "no_progress" and len(model.of("executor")) == 10
    assert model.of("executor")[-1].text.count("no new change") == 2


@pytest.mark.parametrize(
    "calls",
    [
        [call("bash", command="echo x >> a")],
        [call("bash", command="echo x >> a"), call("read", path="a")],
        [call("write", path="a", content="1"), call("write", path="a", content="2")],
        [Reply("again " * 50, finish="length")],
    ],
    ids=["appending", "appending and looking", "back and forth", "babbling"],
)
async def test_a_loop_that_writes_or_babbles_is_stopped_early(project, calls):
    model = project.script({"executor": itertools.cycle(calls)})
    assert (await project.ask()).reason == "no_progress" and len(model.of("executor")) <= 12


async def test_resuming_after_a_kill_grants_no_new_budget(project):
    model = project.script({"executor": BUSY}, planning={"max_model_calls": 5})
    run_id = (await project.ask()).run_id
    log = project.runs / f"run_{run_id}.jsonl"
    log.write_bytes(b"".join(log.read_bytes().splitlines(keepends=True)[:-2]))
    assert (await project.resume(run_id)).reason == "call_budget" and len(model.requests) == 5


async def test_the_time_limit_ends_a_run_and_its_command(project):
    project.script({"executor": [call("bash", command="touch began; sleep 60")]})
    result = await project.ask(timeout=2)
    assert (result.state, result.reason, result.files_changed) == ("FAILED", "timeout", ("began",))


@pytest.mark.parametrize("calls", [[call("ls")], [call("ls"), call("find", pattern="*")]], ids=["same", "alternating"])
async def test_a_run_that_repeats_itself_is_warned_then_stopped(project, calls):
    model = project.script({"executor": itertools.cycle(calls)})
    assert (await project.ask()).reason == "no_progress"
    assert len(model.of("executor")) < 10 and model.of("executor")[-1].text.count("You are repeating") == 1


async def test_the_same_command_after_each_change_is_no_loop(project):
    work = [
        reply for n in range(8) for reply in (call("write", path="a", content=str(n)), call("bash", command="true"))
    ]
    model = project.script({"executor": work})
    assert (await project.ask()).state == "COMPLETED" and "You are repeating" not in model.of("executor")[-1].text


async def test_waiting_for_a_silent_job_is_no_loop(project, monkeypatch):
    monkeypatch.setattr("my_agent.tools.bash._WAIT_SECONDS", 0.01)
    polls = [call("jobs", action="read", id="1")] * 8
    model = project.script({"executor": [call("bash", command="sleep 60", background=True), *polls]})
    assert (await project.ask()).state == "COMPLETED" and "(running)" in model.of("executor")[-1].results[-1]


async def test_tools_that_keep_failing_are_warned_then_stopped(project):
    model = project.script({"executor": (call("read", path=f"absent{n}") for n in itertools.count())})
    assert (await project.ask()).reason == "tools_failing" and "all failed" in model.of("executor")[-1].text


async def test_an_identical_mutation_runs_once_but_a_command_runs_again(project):
    notes = project.file("notes", "a")
    grow, append = call("edit", path="notes", old_text="a", new_text="ab"), call("bash", command="printf c >> notes")
    project.script({"executor": [grow, grow, append, append, grow]})
    await project.ask()
    assert notes.read_text() == "abbcc"


async def test_a_command_twice_in_one_reply_runs_once_unless_something_changed_between(project):
    append, write = ("bash", {"command": "printf c >> notes"}), ("write", {"path": "other", "content": ""})
    project.script({"executor": [Reply(calls=[append, append, write, append])]})
    await project.ask()
    assert (project.workspace / "notes").read_text() == "cc"


async def test_results_enter_the_history_in_call_order_while_reads_overlap(project):
    import my_agent

    second_began = asyncio.Event()

    async def first() -> str:
        """Ends last."""
        await asyncio.wait_for(second_began.wait(), 20)
        return "one"

    async def second() -> str:
        """Ends first."""
        second_began.set()
        return "two"

    model = project.script({"executor": [Reply(calls=[("first", {}), ("second", {})])]})
    async with my_agent.Agent() as agent:
        agent.add_tool(first, effect="read")
        agent.add_tool(second, effect="read")
        await agent.run("Go.")
    assert model.of("executor")[1].results == ["one", "two"]


async def test_broken_arguments_are_explained_kept_in_the_log_and_mended_in_the_history(project):
    raw = '{"path": "a", "content": "say "hi""}'
    model = project.script({"executor": [Reply(calls=[("write", raw)])]})
    result = await project.ask()
    assert "not valid JSON" in model.of("executor")[1].results[0] and not (project.workspace / "a").exists()
    assert json.dumps(raw) in (project.runs / f"run_{result.run_id}.jsonl").read_text()


async def test_an_empty_reply_is_never_the_answer(project):
    model = project.script({"executor": forever(Reply(reasoning="<tool_call>ls</tool_call>"))})
    result = await project.ask()
    assert (result.reason, len(model.of("executor")), result.answer) == ("bad_reply", 3, None)


async def test_an_answer_cut_off_at_the_limit_is_asked_for_again(project):
    project.script({"executor": [Reply("Half of", finish="length"), "The whole."]})
    assert (await project.ask()).answer == "The whole."


async def test_a_server_that_reuses_call_ids_still_gets_distinct_ones(project):
    model = project.script({"executor": [Reply(calls=[("ls", {})], call_id="call_0")] * 2})
    await project.ask()
    assert (
        len({message["tool_call_id"] for message in model.of("executor")[2].messages if message["role"] == "tool"}) == 2
    )


async def test_retries_are_visible_and_an_outage_has_its_own_reason(project):
    project.script({"executor": forever(Reply("busy", status=503))}, requests={"max_retries": 2, "retry_delay": 0.01})
    result = await project.ask()
    first, second = (event.data.delay for event in project.events(result.run_id, "model_retrying"))
    assert result.reason == "provider_unavailable" and first < second


@pytest.mark.parametrize(
    "slow",
    [
        Reply(calls=[("bash", {"command": "sleep 60"}), ("write", {"path": "late", "content": ""})]),
        Reply(reasoning="hm", delay=60),
    ],
)
async def test_the_session_goes_on_after_a_cancel(project, slow):
    model = project.script({"executor": [slow, "After."]})
    async with project.session(plan="never") as session:
        running = asyncio.create_task(session.submit("Go."))
        while not (model.of("executor") and (slow.delay or session.state.thread().started)):
            await asyncio.sleep(0.01)
        session.cancel()
        assert (await running).state == "CANCELLED"
        assert (await session.submit("Never mind.")).answer == "After."
    assert not (project.workspace / "late").exists()


async def test_calls_after_a_question_wait_for_its_answer(project):
    project.script({"executor": [Reply(calls=[("ask_user", {"question": "Sure?"}), ("bash", {"command": "touch a"})])]})
    assert (await project.ask()).question == "Sure?" and not (project.workspace / "a").exists()


async def test_a_live_call_uses_a_secret_and_a_resumed_one_never_writes_the_marker(project):
    secret = "DB_PASSWORD=correct-horse-9"
    project.script({"executor": [call("write", path="settings", content=secret)]})
    run_id = (await project.ask(plan="never")).run_id
    written, log = project.workspace / "settings", project.runs / f"run_{run_id}.jsonl"
    assert written.read_text() == secret and "correct-horse" not in log.read_text() and MARKER in log.read_text()
    written.unlink()
    log.write_text(log.read_text().partition('"type":"tool_started"')[0])
    await project.resume(run_id)
    assert not written.exists() and "redaction marker" in project.model.of("executor")[-1].results[0]


class User:
    def __init__(self, approve):
        self.asked, self._approve = [], approve

    async def approve(self, request):
        self.asked.append(request)
        return self._approve()

    async def answer(self, question):
        return f"ANSWER to {question}"


async def test_an_approval_holds_only_for_the_file_as_it_was_shown(project):
    def edit_meanwhile():
        project.file("a", "one\nthe user's line\n")
        return Approval(choice="once")

    path = project.file("a", "one\n")
    project.script({"executor": [call("edit", path="a", old_text="one", new_text="two")]})
    await project.ask(interactor=(user := User(edit_meanwhile)), mode="review")
    assert "+two" in user.asked[0].diff and path.read_text() == "one\nthe user's line\n"


async def test_a_refusal_reaches_the_model_with_its_reason_and_is_no_finding(project):
    model = project.script({"executor": [call("bash", command="touch a"), call("ask_user", question="why")]})
    result = await project.ask(interactor=User(lambda: Approval(choice="no", reason="NOT-THERE")), mode="review")
    assert (result.state, result.findings) == ("COMPLETED", ())
    assert "NOT-THERE" in model.of("executor")[1].results[0] and "ANSWER to why" in model.of("executor")[2].text


async def test_a_subagent_spends_the_parents_budget_and_its_events_nest(project):
    model = project.script(
        {"executor": [call("task", prompt="Count.")], "subagent": BUSY}, planning={"max_model_calls": 6}
    )
    result = await project.ask()
    task, *inner = project.events(result.run_id, "tool_started")
    assert (result.reason, len(model.requests)) == ("call_budget", 6)
    assert inner and {event.parent_call for event in inner} == {task.data.call_id}


async def test_colour_codes_reach_no_role(project):
    loud = r"printf '\033[1;32mall\033[0m \033]8;;http://x\aclear\033]8;;\a'"
    model = project.script({"executor": [call("bash", command=loud), "Done."]})
    await project.ask("Why \x1b[31mred\x1b[m?", checks=(loud,))
    for role in ("executor", "judge"):
        sent = str(model.of(role)[-1].messages)
        assert "all clear" in sent and "Why red?" in sent and r"\x1b" not in sent


async def test_a_call_with_an_unknown_argument_does_not_run(project):
    path = project.file("log", "first\n")
    calls = [call("write", path="log", content="x", dry_run=True), call("ls", depth=None), "Done."]
    model = project.script({"executor": calls})
    await project.ask()
    refused, listed = (message["content"] for message in model.of("executor")[-1].messages if message["role"] == "tool")
    assert "no dry_run" in refused and "path, content" in refused
    assert (path.read_text(), listed) == ("first\n", "log")
