import pytest

from tests.support import repository
from tests.support.model import Reply, call
from tests.support.tui import open_chat

LONG = "".join(f"row_{n} = {n}\n" for n in range(450))


async def test_one_key_shows_each_file_in_colour_and_undoes_one_or_all(project):
    kept = project.file("a.py", "def f():\n    return 'old'\n")
    calls = [
        ("edit", {"path": "a.py", "old_text": "old", "new_text": "[/new]"}),
        ("write", {"path": "b [1].py", "content": LONG}),
        ("write", {"path": "c.txt", "content": "\ufeff" + "x" * 9000}),
    ]
    project.script({"executor": [Reply(calls=calls), "Done."]})
    async with open_chat(project, "Go.", size=(80, 24)) as ui:
        await ui.shows("3 files +452 −1", "Completed")
        await ui.idle()
        await ui.press("ctrl+x")
        await ui.shows("a.py  +1 −1", "File 1 of 3", "return '[/new]'")
        colours = {part.text.strip(): part.style.color for line in ui.lines for part in line if part.style}
        assert colours["def"] == ui.app.console.get_style("violet").color
        await ui.press("left")
        await ui.shows("File 3 of 3", "xxxx")
        await ui.press("left", "end")
        await ui.shows("File 2 of 3", "row_449")
        await ui.press("u", "n", "y")
        assert (project.workspace / "b [1].py").exists()
        await ui.press("u", "y")
        await ui.shows("b [1].py  undone", "set aside")
        assert not (project.workspace / "b [1].py").exists() and "new" in kept.read_text()
        await ui.press("escape")
        await ui.shows("Removed: b [1].py")
        await ui.send("/diff")
        await ui.shows("File 1 of 3")
        await ui.press("right")
        await ui.shows("b [1].py  undone")
        await ui.press("left", "U", "y")
        await ui.shows("a.py  undone")
        assert "old" in kept.read_text() and not (project.workspace / "c.txt").exists()


async def test_a_run_that_is_going_can_be_viewed_and_not_undone(project):
    project.script({"executor": [call("write", path="a.py", content="x = 1\n"), Reply("Later.", delay=30)]})
    async with open_chat(project, "Go.", size=(130, 30)) as ui:
        await ui.shows("Files", "+1 −0")
        await ui.press("ctrl+x")
        await ui.shows("File 1 of 1", "x = 1")
        await ui.press("U", "y")
        await ui.shows("must wait until the run ends")
        assert (project.workspace / "a.py").exists()


async def test_the_change_that_verify_checked_can_be_viewed_and_not_undone(project):
    repository.start(project)
    tests = project.file("test_sums.py", repository.TESTS.replace("'lp0', []", "'lp0', ['lp0']"))
    project.script({})
    async with open_chat(project, "/verify", size=(130, 40)) as ui:
        await ui.shows("Inconclusive", "Test weakened", "Ready", without=["not accepted", "tests meant?"])
        await ui.idle()
        await ui.press("ctrl+x")
        await ui.shows("File 1 of 1", "['lp0']", "Test weakened", without=["undo"])
        await ui.press("U", "y")
    assert "['lp0']" in tests.read_text()


async def test_the_margin_marks_a_judged_runs_lines_until_its_test_is_undone(project):
    code = repository.FIXED.replace("n * 2", "n + n") + "\n\ndef third(n):\n    return n / 4\n"
    writes = [
        call("write", path="sums.py", content=code),
        call("write", path="test_sums.py", content=repository.TESTS + repository.ODD),
    ]
    judge = [call("bash", command="echo probing"), {"verdict": "PASS"}]
    repository.start(project).script({"executor": [*writes, "Done.", "Still done."], "judge": judge})
    async with open_chat(project, "Go.", size=(80, 30), suites=("python -m unittest",)) as ui:
        await ui.shows("Proven · 1 fixed · 2 not tested")
        await ui.idle()
        await ui.press("ctrl+x")
        await ui.shows("●  2 + ", "◐  6 + ", "○ 10 + ", "↳ third(): no test runs it", "◐ only run")
        await ui.press("right")
        await ui.shows("File 2 of 2", without=["●", "only run"])
        await ui.press("u", "y")
        await ui.shows("test_sums.py  undone")
        await ui.press("left")
        await ui.shows("return n / 4", without=["●", "◐", "○", "↳"])
        await ui.press("escape")
        await ui.shows("Out of date", without=["2 not tested"])


@pytest.mark.parametrize("size", [(80, 24), (130, 40)])
async def test_after_an_undo_the_board_says_so_and_the_viewer_stays_with_that_run(project, size):
    calls = [call("write", path="first.txt", content="1"), "Done.", call("write", path="second.txt", content="2")]
    project.script({"executor": calls})
    async with open_chat(project, "One.", size=size) as ui:
        await ui.shows("Completed")
        await ui.idle()
        await ui.send("Two.")
        await ui.shows("Files  second.txt")
        await ui.idle()
        await ui.send("/undo")
        await ui.shows("Out of date")
        await ui.press("ctrl+x")
        await ui.shows("second.txt  undone")
        await ui.press("escape")
        await ui.send("/redo")
        await ui.shows("Redone: second.txt", without=["Out of date"])


async def test_the_board_counts_net_lines_and_the_viewer_can_show_the_whole_session(project):
    project.file("a.txt", "one\n")
    there, back = (call("write", path="a.txt", content=text) for text in ("x\ny\nz\n", "one\ntwo\n"))
    project.script({"executor": [there, back, "Done.", call("bash", command="echo three >> a.txt; echo b > b.txt")]})
    async with open_chat(project, "One.") as ui:
        await ui.shows("1 file +1 −0", "Completed")
        await ui.idle()
        await ui.send("Two.")
        await ui.shows("2 files +2 −0")
        await ui.idle()
        await ui.send("/diff all")
        await ui.shows("a.txt  +2 −0", "File 1 of 2", without=["undo all"])
