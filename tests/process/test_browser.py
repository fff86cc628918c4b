"""The `page:` check, in a real browser."""

import base64
import re
import shutil
import sys

import pytest

from my_agent.process.browser import what_is_missing
from my_agent.proof.discovery.candidates import in_folder
from tests.support.model import call
from tests.support.website import Website
from tests.support.workbench import needs_bubblewrap

needs_browser = pytest.mark.skipif(bool(what_is_missing()), reason="there is no browser")
PAGE = '<button id="go">开始</button><script type="module" src="/game.js"></script>'
GAME = """\
function show(text) {
  document.body.append(text);
}
function unused() {
  return 1;
}
document.querySelector("#go").onclick = () => show("started ");
document.onkeydown = event => event.key == "x" ? missing() : show(event.key);
"""
TEST = "import unittest, game\nclass A(unittest.TestCase):\n    def test_a(self): assert game.step(1) == 2\n"


def write(files):
    return [call("write", path=path, content=content) for path, content in files.items()]


def hide_the_browser(project, monkeypatch):
    (programs := project.root / "bin").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    monkeypatch.setenv("PATH", str(programs))


@needs_browser
async def test_the_model_plays_a_page_and_gets_its_errors_text_and_picture(project):
    project.file("my site/index.html", PAGE + '<img src="lost.png">')
    project.file("my site/game.js", GAME)
    with Website() as site:
        site.page("/", b"<script>fetch('/me')</script>Served")
        visits = [
            call("bash", command="page: my site/index.html", keys="<click #go><up><see started ArrowUp>x<see won>"),
            call("bash", command=f"page: {site.url}/"),
            call("bash", command="page: ../config.json"),
        ]
        model = project.script({"executor": [*visits, "Done."]})
        await project.ask()
    played, served, outside = model.of("executor")[-1].results
    assert "Uncaught ReferenceError: missing" in played and "Did not load: /my site/lost.png" in played
    assert "开始started ArrowUp" in played and "Timeout" not in played and "[Exit code 1]" in played
    assert "did not show 'won' within 5 s" in played
    assert "Served" in served and "Exit code" not in served and "neither a file" in outside
    assert base64.b64encode(b"\x89PNG\r\n").decode() in str(model.of("executor")[1].body)
    assert "page[KEYS]" in model.of("executor")[0].text


@needs_browser
async def test_a_page_check_proves_what_it_runs_and_leaves_no_gap_for_what_it_loads(project):
    check = call("bash", command="page[<click #go><see started>]: index.html", check=True)
    project.script({"executor": [*write({"index.html": PAGE, "game.js": GAME}), check, "Done.", "Done."]})
    proof = (await project.ask()).proof
    assert proof.level == "proven" and "show" in proof.functions
    assert {(gap.path, gap.kind) for gap in proof.gaps} == {("game.js", "not_run")}


@needs_browser
@needs_bubblewrap
@pytest.mark.parametrize(("script", "level"), [("null.x", "unproven"), ("1", "proven")])
async def test_a_page_that_crashes_as_it_loads_is_not_proven_by_other_tests(project, script, level):
    files = {"game.py": "PAGE = 'index.html'\ndef step(x):\n    return x + 1\n", "test_game.py": TEST}
    files["index.html"] = f"<script>{script}</script>"
    project.script({"executor": [*write(files), "Done.", "Done."]})
    proof = (await project.ask(checks=("python -m unittest",))).proof
    assert (proof.level, "TypeError" in str(proof.gaps)) == (level, level == "unproven")


@needs_browser
@needs_bubblewrap
async def test_a_crash_in_a_module_that_a_page_imports_is_not_proven_by_other_tests(project):
    project.file("index.html", "<script type=module src=main.mjs></script>")
    project.file("main.mjs", "import './draw.mjs'")
    files = {"game.py": "def step(x):\n    return x + 1\n", "test_game.py": TEST, "draw.mjs": "null.x"}
    project.script({"executor": [*write(files), "Done.", "Done."]})
    proof = (await project.ask(checks=("python -m unittest",))).proof
    assert proof.level == "unproven" and "TypeError" in str(proof.gaps)


@pytest.mark.parametrize(
    ("check", "has_browser"),
    [
        pytest.param("page[x]: index.html", True, marks=needs_browser, id="crashes"),
        pytest.param("page: lost.html", True, marks=needs_browser, id="missing"),
        pytest.param("page: index.html", False, id="no browser"),
    ],
)
async def test_no_other_test_proves_work_whose_page_check_fails(project, monkeypatch, check, has_browser):
    if not has_browser:
        hide_the_browser(project, monkeypatch)
    project.file("index.html", PAGE), project.file("game.js", GAME)
    files = {"game.py": "def step(x):\n    return x + 1\n", "test_game.py": TEST}
    script = {"executor": [*write(files), call("bash", command=check, check=True)]}
    script["judge"] = [{"verdict": "PASS", "accepted_findings": ["f1"]}]
    project.script(script, review={"max_check_retries": 0})
    result = await project.ask(checks=(f"{sys.executable} -m unittest",))
    assert (result.state, result.proof.level) == ("COMPLETED", "unproven")
    assert result.proof.fixed and check in str(result.proof.not_known)


@needs_browser
@pytest.mark.parametrize(("files", "is_told"), [((), True), (("a.py",), False), (("a.py", "web/a.html"), True)])
async def test_only_a_project_that_has_pages_or_no_code_yet_hears_of_the_browser(project, files, is_told):
    for name in ("README.md", *files):
        project.file(name, "")
    model = project.script({})
    await project.ask()
    assert ["page[KEYS]" in model.of(role)[0].text for role in ("analyzer", "executor")] == [is_told] * 2


async def test_without_a_browser_no_other_test_proves_a_changed_page(project, monkeypatch):
    hide_the_browser(project, monkeypatch)
    files = {"game.py": "PAGE = 'index.html'\ndef step(x):\n    return x + 1\n", "test_game.py": TEST}
    project.script({"executor": [*write(files | {"index.html": "<script>null.x</script>"}), "Done."]})
    proof = (await project.ask(checks=(f"{sys.executable} -m unittest",))).proof
    assert proof.fixed and (proof.level, proof.unmeasured) == ("unproven", ("index.html",))


async def test_a_page_that_cannot_be_opened_is_said_not_to_have_been_loaded(project):
    files = {"game.py": "PAGE = 'index.html'\ndef step(x):\n    return x + 1\n", "test_game.py": TEST}
    project.script({"executor": [*write(files | {"index.html": "{{ title }}<script>null.x</script>"}), "Done."]})
    proof = (await project.ask(checks=("python -m unittest",))).proof
    assert "No browser loaded `index.html`" in str(proof.not_known)


@needs_browser
async def test_a_users_page_check_sends_its_screenshot_back_and_a_server_is_not_taken_for_the_old_code(project):
    with Website() as site:
        site.page("/", b"<script>null.x</script>")
        model = project.script({"executor": [*write({"a.txt": ""}), "Done.", "Done."]})
        result = await project.ask(checks=(f"page: {site.url}/",))
    assert re.search(r"\[Screenshot: /\S+\.png]", model.of("executor")[-1].text)
    assert result.state == "FAILED" and "server has only the new code" in str(result.proof.not_known)


@needs_browser
async def test_the_judge_can_probe_a_page(project):
    project.file("index.html", "<script>null.x</script>")
    model = project.script({"executor": write({"a.txt": ""}), "judge": [call("probe", command="page: index.html")]})
    await project.ask()
    assert "TypeError" in model.of("judge")[1].results[0]


@needs_browser
@needs_bubblewrap
async def test_with_the_network_cut_a_check_reaches_the_models_server_and_is_not_flaky(project):
    serve = call("bash", command="python -m http.server 8765 -b 127.0.0.1", background=True)
    wait = call("bash", command="until (: < /dev/tcp/127.0.0.1/8765) 2>&-; do sleep 0.1; done")
    check = call("bash", command="page: http://localhost:8765/", check=True)
    work = [*write({"index.html": PAGE, "game.js": GAME}), serve, wait, check, "Done."]
    project.script({"executor": work}, sandbox={"network": False})
    result = await project.ask()
    assert result.state == "COMPLETED" and not (result.proof.flaky or result.proof.gaps)


async def test_without_a_browser_the_model_hears_of_none_and_a_check_says_how_to_get_one(project, monkeypatch):
    hide_the_browser(project, monkeypatch)
    project.file("index.html", PAGE)
    model = project.script({}, review={"max_check_retries": 0})
    result = await project.ask(checks=("page: index.html",))
    assert (
        result.state == "FAILED"
        and "apt install chromium" in project.events(result.run_id, "check_finished")[0].data.output
    )
    assert "page[KEYS]" not in model.of("executor")[0].text


def test_a_page_is_found_from_the_folder_in_which_it_was_named():
    assert in_folder("web", "page[<up>]: a.html") == "page[<up>]: web/a.html"
    assert in_folder("web", "page: http://localhost:8000/") == "page: http://localhost:8000/"
