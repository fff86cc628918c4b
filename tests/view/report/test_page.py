import json
import re
from importlib.resources import files
from itertools import combinations

import pytest
from bs4 import BeautifulSoup

from my_agent.i18n import set_language
from my_agent.models import events as ev
from my_agent.models.evidence import FileDiff, Finding
from my_agent.models.messages import Usage
from my_agent.models.plans import Plan, PlanDiff, Step
from my_agent.models.states import State
from my_agent.view.diffs import split_patch
from my_agent.view.report.graph import HEIGHT, WIDTH, draw
from my_agent.view.report.page import MAX_FILE_ROWS, render_report
from tests.support.event_log import EventLog
from tests.support.model import call
from tests.support.project import KEY

DIFF = """\
diff --git a/prices.py b/prices.py
--- a/prices.py
+++ b/prices.py
@@ -10,3 +10,3 @@ def total(items):
     amount = sum(item.price for item in items)
-    return round(amount, 2)
+    return amount.quantize(CENT, ROUND_HALF_UP)
 # end
diff --git a/docs/说明.md b/docs/说明.md
new file mode 100644
--- /dev/null
+++ b/docs/说明.md
@@ -0,0 +1,2 @@
+金额四舍五入到分。
+++ not a header
"""


def plan(version=1, **needs):
    steps = tuple(Step(id=id_, goal=f"Goal of {id_}", depends_on=tuple(after.split())) for id_, after in needs.items())
    return Plan(version=version, goal="Round totals half up", steps=steps)


def check(story, command="pytest -q", passed=True, **fields):
    story.add(ev.CheckStarted(command=command, source="user"))
    story.add(ev.CheckFinished(command=command, source="user", passed=passed, exit_code=int(not passed), **fields))


def begin(request="Fix the rounding of totals.", checks=("pytest -q",)):
    story = EventLog()
    story.events.clear()
    story.add(ev.RunStarted(request=request, checks=checks, model="some-model", version="1.0"))
    return story


def replanned_run(request="Fix the rounding of totals."):
    story = begin(request)
    story.add(ev.ModelCalled(role="planner"))
    story.add(ev.ModelReplied(role="planner", usage=Usage(input_tokens=1200, output_tokens=300, cost=0.0123)))
    story.add(ev.PlanCreated(plan=plan(find="", fix="find")))
    story.enter(State.EXECUTING)
    story.add(ev.StepStarted(brief=""), step="find")
    story.call("grep", {"pattern": "round("}, "prices.py:11", step="find")
    story.add(ev.StepRuled(decision="continue"), step="find")
    story.add(ev.StepStarted(brief=""), step="fix")
    story.call("edit", {"path": "prices.py"}, step="fix")
    check(story, passed=False, output="assert 2.67 == 2.68")
    story.add(ev.StepRuled(decision="replan", reason="The check still fails."), step="fix")
    revised = plan(2, find="", decimal="find", docs="find", verify="decimal docs")
    changes = PlanDiff(added=("decimal", "docs", "verify"), removed=("fix",))
    story.add(ev.PlanRevised(plan=revised, mode="REPLAN_REMAINDER", reason="Floats cannot hold cents.", diff=changes))
    for step in revised.steps[1:]:
        story.add(ev.StepStarted(brief=""), step=step.id)
        story.add(ev.StepRuled(decision="continue"), step=step.id)
    story.say("Totals now use **Decimal**.", role="responder")
    check(story, output="4 passed")
    finding = Finding(id="f1", kind="test_weakened", path="test_prices.py", detail="An expected value changed.")
    story.add(ev.EvidenceGathered(files_changed=("prices.py",), findings=(finding,)))
    story.add(ev.ReviewFinished(verdict="PASS", summary="The cause is fixed.", accepted_findings=("f1",)))
    story.enter(State.COMPLETED)
    story.add(ev.RunFinished(state=State.COMPLETED, assurance="checked"))
    return story


def page(story, diff=""):
    return BeautifulSoup(render_report(story.events, split_patch(diff)), "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())


def section(soup, title):
    return next(found for found in soup.select("section") if found.h2.get_text().startswith(title))


def test_a_completed_run_shows_its_evidence():
    soup = page(replanned_run(), DIFF)
    for expected in ("Fix the rounding", "Completed", "Not proven", "not compared", "+3 −1", "$0.0123"):
        assert expected in words(soup.header)
    assert section(soup, "Answer").strong.text == "Decimal"
    assert "PASS The cause is fixed." in words(section(soup, "Verdict"))
    assert "Test weakened test_prices.py accepted by the judge" in words(section(soup, "Findings"))
    assert "planner 1 1.2k 0 300 $0.0123" in words(section(soup, "Cost"))
    assert re.search(r"00:00:07 grep round\(.*failed.*Plan v2.*passed.*PASS", words(section(soup, "Timeline")))


def test_every_version_of_the_plan_is_drawn():
    plans = section(page(replanned_run()), "Plan v2")
    now, first = plans.select("svg")
    assert [step.code.text for step in now.select(".step.completed")] == ["find", "decimal", "docs", "verify"]
    assert (len(now.select(".edge")), len(first.select(".edge"))) == (4, 1)
    assert "Floats cannot hold cents. Added: decimal docs verify Removed: fix" in words(plans)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"passed": False, "comparison": {"passed_before": True}}, "it passed before the run"),
        (
            {"passed": False, "comparison": {"passed_before": False}, "output_before": "OLD"},
            "Output before the run OLD",
        ),
        ({"passed": False}, "not known"),
        ({"flaky": True}, "second try"),
    ],
)
def test_a_check_is_shown_with_its_history(fields, expected):
    story = begin()
    check(story, **fields)
    assert expected in words(section(page(story), "Checks"))


def test_a_pass_on_a_failed_run_is_not_shown_as_success():
    story = begin()
    story.say("All tests pass.")
    story.add(ev.EvidenceGathered(findings=(Finding(id="f1", kind="test_deleted", detail="Gone."),)))
    story.add(ev.ReviewFinished(verdict="PASS"))
    story.finish(State.FAILED, reason="finding_not_accepted", message="A finding was not accepted.")
    soup = page(story)
    assert "Failed No check ran. A finding was not accepted." in words(soup.header)
    assert not soup.header.select(".good")
    for expected in ("not confirmed", "failed all the same", "not accepted", "not run pytest -q"):
        assert expected in words(soup.main)


def test_a_check_that_is_older_than_the_last_change_says_so():
    story = begin()
    check(story)
    story.add(ev.ToolStarted(call_id="c", name="bash", subject="make", mutating=True))
    story.finish(State.CANCELLED, reason="cancelled")
    soup = page(story)
    assert "Cancelled" in words(soup.header) and "has not run since" in words(section(soup, "Checks"))
    assert "make interrupted" in words(section(soup, "Timeline"))


def test_a_run_killed_at_any_point_has_a_report_that_says_so():
    events = replanned_run().events
    for end in range(0, len(events), 3):
        html = render_report(events[:end], [])
        assert "Unfinished" in html and "unverified" in html


def test_outside_text_stays_text_and_nothing_is_loaded():
    hostile = '"><script>alert(1)</script><img src=x> ![a](http://x.invalid/a) [b](javascript:c) {{ 7*7 }}\x1b[2J\ud800'
    story = begin(hostile, checks=(hostile,))
    story.add(ev.PlanCreated(plan=Plan(goal=hostile, steps=(Step(id="<script>", goal=hostile[:-1]),))))
    story.call(hostile, {"command": hostile}, hostile)
    story.say(hostile)
    check(story, hostile, passed=False, output=hostile, output_before=hostile)
    story.add(ev.EvidenceGathered(findings=(Finding(id=hostile, kind=hostile, path=hostile, detail=hostile),)))
    story.add(ev.ReviewFinished(verdict="REVISE", summary=hostile, issues=(hostile,), question=hostile))
    story.finish(State.FAILED, reason=hostile, message=hostile)
    html = render_report(
        story.events, [FileDiff(path=hostile, status="added", text=f"@@ -1 +1 @@\n-a\n+{hostile}\u202e\n")]
    )
    soup = BeautifulSoup(html.encode(), "html.parser")
    assert not soup.select("script, img, link, iframe, a, [src], [href]")
    assert "\x1b" not in html and "\\u202e" in html and "url(" not in soup.style.text
    assert "<script>alert(1)</script>" in soup.h1.text and "{{ 7*7 }}" in words(section(soup, "Answer"))


def test_a_saved_patch_is_split_into_files():
    binary = "diff --git a/a b.png b/a b.png\ndeleted file mode 100644\nBinary files differ\n"
    found = [(file.path, file.status) for file in split_patch(DIFF + binary)]
    assert found == [("prices.py", "modified"), ("docs/说明.md", "added"), ("a b.png", "deleted")]


def test_a_hunk_that_redaction_shortened_does_not_swallow_the_next_file():
    assert "+3 −1" in words(page(begin(), DIFF.replace("-10,3 +10,3", "-10,9 +10,9")).header)


def test_what_is_cut_for_size_is_counted():
    story = begin()
    story.call("bash", {"command": "make"}, "START" + "x" * 50_000 + "END")
    lines = MAX_FILE_ROWS + 99
    text = words(page(story, f"diff --git a/big b/big\n@@ -0,0 +1,{lines} @@\n" + "+line\n" * lines))
    assert "… 100 more lines" in text and f"+{lines}" in text
    assert re.search(r"STARTx+ … 44,008 characters left out … x+END", text)


def test_steps_lie_below_what_they_need_and_never_overlap():
    graph = draw(plan(e="d x", a="", x="", b="a", c="a", d="a b c"))
    boxes = {box.step.id: box for box in graph.boxes}
    assert all(boxes[need].y < box.y for box in graph.boxes for need in box.step.depends_on)
    assert all(abs(a.x - b.x) >= WIDTH or abs(a.y - b.y) >= HEIGHT for a, b in combinations(graph.boxes, 2))
    assert all(0 <= box.x <= graph.width - WIDTH for box in graph.boxes)
    assert len(graph.edges) == 6  # a → d is implied.
    assert len(draw(plan(a="b", b="a missing")).boxes) == 2


def test_the_report_speaks_chinese():
    view = files("my_agent.view.report")
    sources = [view / "page.py", view / "templates/report.html", view / "templates/report_parts.html"]
    used = {key for source in sources for key in re.findall(r'\btr\("([^"]+)"', source.read_text("utf-8"))}
    assert used <= json.loads((files("my_agent.i18n") / "locales/zh.json").read_bytes()).keys()
    set_language("zh")
    try:
        soup = page(replanned_run(), DIFF)
    finally:
        set_language("en")
    assert soup.html["lang"] == "zh-CN" and "运行报告" in words(soup.header)


async def test_the_command_reports_a_real_run_without_its_secrets(project):
    project.file("settings.py", f"KEY = '{KEY}'\nLIMIT = 1\n")
    edit = call("edit", path="settings.py", old_text="LIMIT = 1", new_text="LIMIT = 2")
    project.script({"executor": [edit, "Raised the limit."]}, checks=["grep -q 'LIMIT = 2' settings.py"])
    await project.ask("Raise the limit.")
    assert project.run("report", "last", "-o", "report.html").returncode == 0
    html = (project.root / "report.html").read_text("utf-8")
    soup = BeautifulSoup(html, "html.parser")
    assert "Completed" in words(soup.header) and soup.select_one(".add mark").text == "2"
    assert KEY not in html
