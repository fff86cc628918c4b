"""Whatever a model says, a run ends, inside its budgets, by legal transitions; and it survives a kill anywhere."""

import asyncio
import itertools
import os
import random
import shutil
from collections import Counter

import pytest

from my_agent.models.events import Event
from my_agent.models.states import State
from my_agent.state.reducer import fold
from my_agent.state.table import ACTIVE, TRANSITIONS
from my_agent.view.result import result_of
from tests.support.model import PLANNED, Reply, call, forever, plan, step

pytestmark = pytest.mark.no_sandbox

LIMITS = {"max_model_calls": 30, "max_steps": 3, "max_step_iterations": 3, "max_local_replans": 1}
NONSENSE = [
    "",
    "{",
    "[]",
    '{"verdict": 7}',
    "Sure! 好的",
    Reply(status=503),
    Reply(status=400),
    Reply("ha", finish="length"),
]


def arbitrary_steps(dice):
    ids = dice.sample("abcd", dice.choice([1, 2, 2, 3, 4]))
    return [
        step(
            id,
            depends_on=dice.sample(dice.choice([ids[:n]] * 9 + ["abcdz"]), min(n, dice.randint(0, 1))),
            checks=dice.choice([[], [], ["test -f made"], ["true"], ["false"]]),
            allowed_tools=dice.choice([None, None, []]),
            completion_criteria=["it holds"],
        )
        for n, id in enumerate(ids)
    ]


def arbitrary_reply(dice, role):
    if dice.random() < 0.12:
        return dice.choice(NONSENSE)
    calls = [
        ("ls", {}),
        ("read", {"path": "missing"}),
        ("write", {"path": "made", "content": str(dice.random())}),
        ("bash", {"command": "rm -f made"}),
        ("write", '{"path": "cut'),
        ("nothing", {}),
        ("task", {"prompt": "Look."}),
        *[("ask_user", {"question": "Which?"})] * (dice.random() < 0.3),
    ]
    return {
        "analyzer": {"route": dice.choice(["direct_response", "direct_execution", "requires_plan", "requires_plan"])},
        "planner": {"steps": arbitrary_steps(dice)},
        "replanner": {
            "mode": dice.choice(["PATCH_STEP", "REPLAN_REMAINDER", "FULL_REPLAN"]),
            "steps": arbitrary_steps(dice),
        },
        "monitor": {"decision": dice.choice(["continue"] * 5 + ["retry", "replan", "needs_input"])},
        "judge": dice.choice([{"verdict": v} for v in ("PASS", "PASS", "REVISE", "NEEDS_INPUT")] + [call("ls")]),
    }.get(role, dice.choice(["Done.", Reply(calls=dice.sample(calls, dice.randint(1, 3)))]))


def arbitrary_script(seed):
    asked = Counter()

    def reply(request):
        # One stream for each role and step, so that the order in which threads arrive changes nothing.
        asked[request.role, request.step] += 1
        dice = random.Random(f"{seed} {request.role} {request.step} {asked[request.role, request.step]}")
        return arbitrary_reply(dice, request.role)

    roles = ("analyzer", "planner", "executor", "monitor", "replanner", "responder", "judge", "subagent")
    return {role: forever(reply) for role in roles}


async def cancel_at(subscription, session, seq):
    async for update in subscription:
        if isinstance(update, Event) and update.seq == seq:
            session.cancel()


async def test_arbitrary_replies_end_within_budget_by_legal_transitions(project):
    reached = {State.IDLE}
    for seed in range(70):
        model = project.script(
            arbitrary_script(seed), planning=LIMITS, max_iterations=5, parallel_requests=seed % 3 == 0
        )
        model.requests.clear()
        (project.workspace / "made").unlink(missing_ok=True)
        async with project.session(checks=("test -f made",) * (seed % 5 == 0)) as session:
            watcher = asyncio.create_task(
                cancel_at(project.runtime.bus.subscribe(), session, seed if seed % 7 == 0 else -1)
            )
            result = await session.submit("Do something.")
            watcher.cancel()
        events, at = project.events(result.run_id), State.IDLE
        for event in project.events(result.run_id, "state_changed"):
            assert event.data.source == at and event.data.to in TRANSITIONS[at], seed
            reached.add(at := event.data.to)
        state = fold(events)
        assert at not in ACTIVE and events[-1].type == "run_finished" and result.reason != "internal_error", result
        assert result_of(state) == result
        assert len(model.requests) <= state.model_calls <= LIMITS["max_model_calls"], seed
        assert state.spent.local_replans <= 1 and state.spent.full_replans <= 1 and state.spent.revisions <= 1
        assert state.thread().turns <= 5 and state.spent.check_retries <= 3
        assert all(thread.turns <= 3 for scope, thread in state.threads.items() if scope.step or scope.parent_call)
        assert all(progress.attempts <= 2 for progress in state.steps.values())
        if result.state == State.COMPLETED:
            assert result.verdict == "PASS" and all(finding.accepted for finding in result.findings)
            assert seed % 5 or (project.workspace / "made").exists()
    assert reached == set(State)


def careful_executor(request):
    """Decides from the request alone, as a model does. Told that an outcome is unknown, it looks before it acts."""
    last, word = request.messages[-1], request.step or "revised"
    if last["role"] == "user" and "not complete yet" in last["content"]:
        return "It is as done as I can make it."
    if last["role"] == "user":
        word = "patched" if "Second way" in last["content"] else word
        return Reply(calls=[("ls", {}), ("bash", {"command": f"echo {word} >> effects"})])
    if "Outcome unknown" in last["content"]:
        word = request.text.rpartition("echo ")[2].split()[0]
        return call("bash", command=f"grep -qsx {word} effects || echo {word} >> effects")
    return "Done."


@pytest.mark.timeout(400)  # It resumes about a hundred times.
async def test_a_log_cut_after_any_event_resumes_to_completion_with_no_effect_twice(project, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)  # Or each of the resumed runs looks through this environment's packages.
    checked = {"depends_on": ["a"], "checks": ["grep -q patched effects"]}
    script = {
        "analyzer": forever(PLANNED),
        "planner": forever(plan(step("a", completion_criteria=["it is noted"]), step("b", **checked))),
        "executor": forever(careful_executor),
        "replanner": forever({"mode": "PATCH_STEP", "steps": [step("b", goal="Second way", **checked)]}),
        "judge": forever(lambda request: {"verdict": "PASS" if "+revised" in request.text else "REVISE"}),
    }
    project.script(script)
    effects, moments = project.workspace / "effects", []
    async with project.session() as session:
        emit = project.runtime.bus.emit

        def note_the_workspace(update):
            if isinstance(update, Event):
                moments.append(effects.read_text() if effects.exists() else None)
            emit(update)

        project.runtime.bus.emit = note_the_workspace
        whole = await session.submit("Do the work.")
    assert {"REPLANNING", "REVISING", "COMPLETED"} <= set(project.states(whole.run_id))
    log = project.runs / f"run_{whole.run_id}.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    assert len(lines) == len(moments) > 50

    # A kill after `tool_started` may fall on either side of the effect, so such a cut is tried both ways.
    cuts = [(n, moments[n]) for n in range(len(lines) - 1)]
    cuts += [(n, after) for n, (before, after) in enumerate(itertools.pairwise(moments)) if before != after]
    for last, content in cuts:
        log.write_bytes(b"".join(lines[: last + 1]) + lines[last + 1][:20])
        shutil.rmtree(project.runs / "sessions")
        effects.unlink(missing_ok=True)
        if content is not None:
            effects.write_text(content)
        result = await project.resume(whole.run_id)
        assert result.state == State.COMPLETED, (last, result.message)
        assert effects.read_text().split() == ["a", "b", "patched", "revised"], last
        assert [event.seq for event in project.events(whole.run_id)] == list(range(len(log.read_bytes().splitlines())))
