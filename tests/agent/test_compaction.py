import itertools
import json
import os

import pytest

from my_agent.app.session_choice import SessionChoice
from tests.support.chatting import chatting, say
from tests.support.model import PLANNED, Reply, call, forever, plan, step

pytestmark = pytest.mark.no_sandbox

WINDOW = 16_000
FACT = "The staging database is on the host called pelican, at port 6543, and 它是只读的。"
TODO = "Move the remaining callers of the old parser over to the new one, then delete the old parser."


def reads(project, count, lines=500):
    return [call("read", path=project.file(f"f{n}.txt", f"line of file {n}\n" * lines).name) for n in range(count)]


def methods(project, run_id):
    return [event.data.method for event in project.events(run_id, "compacted")]


async def test_a_session_of_300_requests_keeps_its_constraints_and_its_cache(project):
    project.file("notes.txt", "A line of notes.\n" * 60)
    rules = {0: "Always indent with TABS.", 149: "不要修改 vendor 目录。"}

    def executor(request):
        return (
            "It is done, as asked. " * 40 if request.messages[-1]["role"] == "tool" else call("read", path="notes.txt")
        )

    analyzer = forever({"route": "direct_execution", "constraints": list(rules.values())})
    model = project.script({"analyzer": analyzer, "executor": forever(executor)}, WINDOW, context_window=WINDOW)
    async with project.session() as session:
        for n in range(299):
            result = await session.submit(f"Request {n}. {rules.get(n, '')} " + "Look at the notes and report. " * 25)
            assert result.state == "COMPLETED", result.message
    async with project.session(SessionChoice("continue")) as session:
        assert (await session.submit("The last request.")).state == "COMPLETED"
    sent = model.of("executor")
    assert all(rule in sent[-1].text and rule in model.of("judge")[-1].text for rule in rules.values())
    assert max(request.size for request in model.requests) // 4 <= WINDOW
    bodies = [json.dumps([request.body["tools"], request.messages]) for request in sent]
    repeated = sum(len(os.path.commonprefix(pair)) for pair in itertools.pairwise(bodies))  # noqa: RUF071
    assert repeated / sum(map(len, bodies)) >= 0.8
    assert (sum(map(len, bodies[1:])) - repeated) // 4 >= 10 * WINDOW and model.of("summarizer")


async def test_wording_alone_makes_no_standing_instruction(project):
    model = project.script({})
    async with project.session() as session:
        await session.submit("Your test only checks the happy path, and it must never pass like that.")
        await session.submit("Go on.")
    assert "happy path" in model.of("judge")[-1].text and "<standing_instructions>\n-" not in model.of("judge")[-1].text


async def test_a_skill_is_loaded_again_only_once_compaction_has_cleared_it(project):
    project.file("skills/release/SKILL.md", "---\ndescription: Cut a release.\n---\nCHECKLIST " + "step " * 200)
    activate = ("activate_skill", {"name": "release"})
    work = [Reply(calls=[activate] * 2), Reply(calls=[activate]), *reads(project, 12), Reply(calls=[activate])]
    skills = {"directories": [str(project.workspace / "skills")]}
    model = project.script({"executor": work}, WINDOW, context_window=WINDOW, skills=skills)
    await project.ask()
    assert [model.of("executor")[turn].text.count("CHECKLIST") for turn in (2, -2, -1)] == [1, 0, 1]


async def test_old_results_become_placeholders_before_any_model_is_asked(project):
    model = project.script({"executor": reads(project, 12)}, WINDOW, context_window=WINDOW)
    result = await project.ask()
    assert set(methods(project, result.run_id)) == {"placeholders"} and not model.of("summarizer")
    assert "line of file 0" not in model.of("executor")[-1].text
    assert "line of file 0" in project.events(result.run_id, "tool_finished")[0].data.result.text


async def test_long_calls_are_trimmed_to_a_list(project):
    writes = [call("write", path=f"f{n}.txt", content=f"{n} " * 2000) for n in range(12)]
    model = project.script({"executor": writes}, WINDOW, context_window=WINDOW)
    result = await project.ask()
    assert set(methods(project, result.run_id)) == {"trim"} and "f0.txt" in model.of("executor")[-1].text


async def test_a_result_too_large_for_the_window_goes_to_a_file(project):
    model = project.script({"executor": reads(project, 1, lines=1900)}, WINDOW, context_window=WINDOW)
    result = await project.ask()
    spill = project.events(result.run_id, "tool_finished")[0].data.result.detail.spill
    with open(spill) as whole:
        assert whole.read().count("line of file") == 1900 and spill in model.of("executor")[1].results[0]


async def test_the_current_request_and_step_survive_and_old_tasks_are_marked_finished(project):
    model = project.script({"executor": forever("A long answer. " * 400)}, WINDOW, context_window=WINDOW)
    async with project.session() as session:
        for n in range(3):
            await session.submit(f"Old task {n}.")
        chatter = [Reply("Thinking aloud. " * 200, calls=read.calls) for read in reads(project, 8)]
        model.load({"analyzer": [PLANNED], "planner": [plan(step("a"))], "executor:a": chatter})
        assert (await session.submit("The CURRENT task.")).state == "COMPLETED"
    assert all("The CURRENT task." in sent.text and "Goal of a" in sent.text for sent in model.of("executor", "a"))
    assert "are finished" in model.of("executor", "a")[-1].text


@pytest.mark.parametrize("summary", ["Short.", Reply(status=400)], ids=["summarised", "dropped"])
async def test_a_history_several_times_the_window_recovers_and_teaches_the_window(project, summary):
    model = project.script({"executor": forever("A long answer. " * 1000), "summarizer": forever(summary)})
    async with project.session() as session:
        for n in range(12):
            await session.submit(f"Task {n}.")
        model.window_tokens = WINDOW
        model.requests.clear()
        result = await session.submit("One more.")
        refused = sum(request.size // 4 > WINDOW for request in model.requests)
        model.requests.clear()
        for n in range(4):
            assert (await session.submit(f"Later {n}.")).state == "COMPLETED"
    assert result.state == "COMPLETED" and refused == 1
    assert project.events(result.run_id, "window_learned")[0].data.tokens == WINDOW
    assert max(request.size for request in model.requests) // 4 <= WINDOW


async def test_many_results_in_one_turn_are_clipped_to_fit(project):
    together = Reply(calls=[read.calls[0] for read in reads(project, 10, lines=700)])
    project.script({"executor": [together]}, WINDOW, context_window=WINDOW)
    assert (await project.ask()).state == "COMPLETED"


async def test_facts_and_todos_outlive_the_calls_that_made_them(project):
    notes = [call("memory", scope="session", text=FACT), call("todo", items=[{"text": TODO}])]
    writes = [call("write", path=f"f{n}.txt", content=f"{n} " * 2000) for n in range(12)]
    model = project.script({"executor": [*notes, *writes]}, WINDOW, context_window=WINDOW)
    result = await project.ask()
    assert set(methods(project, result.run_id)) == {"trim"}
    assert FACT in model.of("executor")[-1].text and TODO in model.of("executor")[-1].text


async def test_facts_and_todos_from_a_step_reach_the_next_request(project):
    notes = [call("memory", scope="session", text=FACT), call("todo", items=[{"text": TODO}])]
    model = project.script({"analyzer": [PLANNED], "planner": [plan(step("a"))], "executor:a": notes})
    await project.ask()
    async with project.session(SessionChoice("continue")) as session:
        await session.submit("Next.")
    assert FACT in model.of("executor")[-1].text and TODO in model.of("executor")[-1].text


async def test_a_folders_instructions_come_again_once_their_result_is_cleared(project):
    project.file("sub/AGENTS.md", "NESTED-RULE")
    names = [project.file(f"sub/{n}.txt", f"line of file {n}\n" * 500).name for n in range(12)]
    calls = [call("read", path=f"sub/{name}") for name in names]
    model = project.script({"executor": [*calls, call("ls", path="sub")]}, WINDOW, context_window=WINDOW)
    await project.ask()
    assert "line of file 0" not in model.of("executor")[-1].text and "NESTED-RULE" in model.of("executor")[-1].text


async def test_attachments_and_command_output_give_way_to_the_request(project):
    project.file("big.txt", "A long line of some text.\n" * 1700)
    model = project.script({}, WINDOW // 2)
    async with chatting(project) as app:
        result = (await say(app, *["!seq 5000"] * 3, request := "Explain @big.txt" + " in full" * 500)).result
    assert result.state == "COMPLETED" and request in model.of("executor")[-1].text
    assert any("cut short" in event.data.text for event in project.events(result.run_id, "warning"))


@pytest.mark.parametrize(
    ("content", "thought"), [("A line.\n" * 8000, ""), ("A line.", "Let me think. " * 5000)], ids=["call", "thinking"]
)
async def test_one_turn_as_large_as_the_window_is_cut_in_the_view_alone(project, content, thought):
    write = Reply(calls=[("write", {"path": "a.txt", "content": content})], reasoning=thought)
    model = project.script({"executor": [write]}, WINDOW, context_window=WINDOW)
    result = await project.ask()
    assert result.state == "COMPLETED" and methods(project, result.run_id)
    assert (project.workspace / "a.txt").read_text() == content and "a.txt" in model.of("executor")[-1].text


async def test_a_request_that_alone_overflows_fails_with_that_reason(project):
    project.script({}, WINDOW)
    assert (await project.ask("word " * 30_000)).reason == "context_overflow"


async def test_without_an_analyzer_a_rule_in_a_long_request_outlives_a_summary(project):
    model = project.script({"executor": forever("A long answer. " * 600)}, WINDOW, context_window=WINDOW)
    async with project.session(plan="never") as session:
        for request in ("Hello.", "Mend the parser. " * 80 + "Always use TABS.", *(f"Task {n}." for n in range(6))):
            await session.submit(request)
    assert model.of("summarizer") and "Always use TABS." in model.of("executor")[-1].text
