import json
import re

import pytest
from rich.cells import cell_len

from my_agent.cli.parser import COMMANDS, command_parser, main_parser
from my_agent.i18n import display, set_language
from my_agent.models.tools import Intent
from my_agent.view import summary
from tests.support.model import Reply, call

ENGLISH = re.compile(r"(?:\b[A-Za-z][a-z]+ ){2}[a-z]+")
CHINESE = re.compile("[\u4e00-\u9fff]")


@pytest.fixture(autouse=True)
def chinese():
    set_language("zh")
    yield
    set_language("en")


def english_in(text):
    return ENGLISH.findall(re.sub("`[^`]*`", "", text))


def test_all_help_is_in_chinese_and_fits_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for parser in (main_parser(), *map(command_parser, COMMANDS)):
        assert [action.help for action in parser._actions if action.help in parser.format_help()] == []
        body = parser.format_help().partition("\n\n")[2]
        assert not english_in(body) and max(map(cell_len, body.splitlines())) <= 80


@pytest.mark.parametrize(
    ("command", "unsandboxed"),
    [
        ("make", False),
        ("echo a > b", False),
        ("cat /etc/hostname", False),
        ("while true; do ls; done", False),
        ("git reset --hard", False),
        ("git reset --hard", True),
        ("make", True),
    ],
)
@pytest.mark.parametrize("mode", ["review", "strict"])
async def test_the_policy_gives_its_reason_in_chinese(project, command, unsandboxed, mode):
    async with project.session():
        policy = project.runtime.policy
        intent = Intent(tool="bash", effect="execute", subject=command, command=command, unsandboxed=unsandboxed)
        reason = policy.rule(intent, mode).reason
    assert english_in(reason) and not english_in(display(reason))


async def test_a_finding_that_is_read_from_the_diff_is_in_chinese(project):
    project.file("test_a.py", "def test_a():\n    assert 1 + 1 == 2\n")
    project.file("pytest.ini", "[pytest]\n")
    edits = [
        call("edit", path="test_a.py", old_text="1 + 1 == 2", new_text="True"),
        call("write", path="pytest.ini", content="[pytest]\naddopts = --ignore=test_a.py\n"),
    ]
    project.script({"executor": edits}, review={"enabled": False})
    async with project.session(no_suite=True) as session:
        result = await session.submit("改一下。")
    details = [summary.finding_line(finding, ruled=False).detail for finding in result.findings]
    assert len(details) == 2 and not re.findall("[a-z]+ [a-z]+|became", re.sub("`[^`]*`", "", "\n".join(details)))


async def test_a_providers_own_words_stay_as_they_are(project):
    project.script({"executor": [Reply("key {0} is bad", status=401)]})
    async with project.session() as session:
        reason = summary.stop_reason(await session.submit("你好"))
    assert "返回了 401：key {0} is bad" in reason and "中的密钥" in reason


def test_an_error_before_the_configuration_is_read_follows_the_locale(project):
    project.config.write_text('{"modle": "x"}')
    project.env["LC_ALL"] = "zh_CN.UTF-8"
    assert "modle：未知的配置项" in project.run("runs").stderr


@pytest.mark.parametrize("made_in", ["zh", "en"])
def test_a_run_is_stored_and_sent_in_english_and_replays_in_the_readers_language(project, made_in):
    project.file("test_a.py", "def test_a():\n    assert 1 + 1 == 2\n")
    work = [call("bash", command="git reset --hard"), call("write", path="test_a.py", content="def test_a(): 1 / 0\n")]
    model = project.script({"executor": work}, review={"enabled": False})
    project.env["LC_ALL"] = f"{made_in}_XX.UTF-8"
    result = project.prompt("Go", "--check", "pytest -q")
    log = (project.runs / f"run_{result['run_id']}.jsonl").read_text()
    assert result["findings"] and not CHINESE.search(
        json.dumps([result, [request.body for request in model.requests]], ensure_ascii=False) + log
    )

    project.env["LC_ALL"] = "en_US.UTF-8"
    english = project.run("replay", result["run_id"]).stdout
    assert "discards uncommitted work" in english and not CHINESE.search(english)
    project.env["LC_ALL"] = "zh_CN.UTF-8"
    chinese = project.run("replay", result["run_id"]).stdout
    assert "会丢弃未提交的工作" in chinese
    assert [finding["detail"] for finding in result["findings"] if finding["detail"][:30] in chinese] == []
    assert json.loads(project.run("replay", result["run_id"], "--output", "json").stdout) == result
