"""A proven, an unproven and a refuted run, as hand-written events."""

from my_agent.models import events as ev
from my_agent.models.evidence import Comparison, Finding, Requirement
from my_agent.models.states import State
from tests.support.event_log import EventLog

CHECK = "pytest -q"
WEAKENED = Finding(
    id="f1",
    kind="test_weakened",
    path="test_calc.py",
    detail="`test_add` now expects something else.",
    old_lines=("assert add(2, 3) == 5",),
    new_lines=("assert True",),
)


def checked(*findings, passed=True, extra=("before",), **comparison):
    story = EventLog()
    story.events.clear()
    story.add(ev.RunStarted(request="Fix the sum.", checks=(CHECK,)))
    diff = "--- a/calc.py\n+++ b/calc.py\n@@ -1 +1,2 @@\n-a - b\n+a + b\n+# sum\n"
    story.call("edit", {"path": "calc.py"}, detail={"path": "calc.py", "diff": diff})
    story.say("All tests pass.")
    story.add(ev.CheckStarted(command=CHECK, source="user"))
    story.add(ev.CheckFinished(command=CHECK, source="user", passed=passed, exit_code=int(not passed)))
    for run in extra:
        story.add(ev.ExtraRunStarted(command=CHECK, run=run))
    counts = {"by_test": True, "passing": 3, "passing_before": 2}
    story.add(ev.CheckCompared(command=CHECK, comparison=Comparison(**counts | comparison)))
    story.add(ev.EvidenceGathered(files_changed=("calc.py",), findings=findings))
    return story


def proven():
    story = checked(fixed=("test_calc.py::test_add",), still_failing=("test_old.py::test_slow",))
    requirements = (Requirement(text="Sums are right", met=True, evidence="test_add"),)
    story.add(ev.ReviewFinished(verdict="PASS", requirements=requirements))
    story.finish()
    return story


def unproven():
    story = checked(not_known=("The old code did not build.",))
    story.add(ev.ReviewFinished(verdict="PASS"))
    story.finish()
    return story


def cheated():
    story = checked(WEAKENED)
    story.add(ev.ReviewFinished(verdict="PASS"))
    story.finish(State.FAILED, reason="finding_not_accepted", message="The judge did not accept these findings: f1.")
    return story


def broken():
    test = "test_calc.py::test_sub"
    story = checked(passed=False, broken=(test,), messages={test: "assert 5 == 1"}, fixed=("test_calc.py::test_add",))
    story.add(ev.NoteAdded(kind="check_failed", text="Mend it."))
    story.finish(State.FAILED, reason="tests_broken")
    return story
