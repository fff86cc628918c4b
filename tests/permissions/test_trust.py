import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from my_agent.models.errors import UsageError
from my_agent.permissions.trust import PROJECT_FILES, SERVER_FILES, Trust, project_files


def test_trust_lasts_and_is_for_one_folder(tmp_path):
    project = tmp_path / "项目"
    project.mkdir()
    (tmp_path / "link").symlink_to(project)
    assert not Trust(tmp_path / "data").trusts(project)
    Trust(tmp_path / "data").grant(tmp_path / "link")
    trust = Trust(tmp_path / "data")
    assert trust.trusts(project)
    assert not trust.trusts(project / "clone") and not trust.trusts(tmp_path)
    assert json.loads((tmp_path / "data/trust.json").read_bytes())["version"] == 2


def test_grants_at_the_same_time_are_all_kept(tmp_path):
    projects = [tmp_path / str(number) for number in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda project: Trust(tmp_path).grant(project), projects))
    assert all(map(Trust(tmp_path).trusts, projects))


@pytest.mark.parametrize("content", ['{"workspaces": [', '{"version": 3, "workspaces": []}'])
def test_a_list_that_cannot_be_read_is_named_and_left_alone(tmp_path, content):
    (tmp_path / "trust.json").write_text(content)
    with pytest.raises(UsageError, match=r"trust\.json"):
        Trust(tmp_path).grant(tmp_path)
    assert (tmp_path / "trust.json").read_text() == content


def test_project_files_are_what_trust_would_load(tmp_path):
    (tmp_path / ".my-agent").mkdir()
    (tmp_path / "AGENTS.md").touch()
    assert project_files(tmp_path) == []
    expected = [tmp_path / ".my-agent/config.json", tmp_path / ".claude/skills", tmp_path / ".mcp.json"]
    expected[0].touch()
    expected[2].touch()
    expected[1].mkdir(parents=True)
    assert project_files(tmp_path) == expected


def test_every_file_of_mcp_servers_needs_trust():
    assert set(SERVER_FILES) <= set(PROJECT_FILES)


CONFIG = {"hooks": {"before_finish": [{"command": "sh tools/guard.sh >> hook.log"}]}, "extensions": ["../more"]}
AGREED = {
    ".my-agent/config.json": json.dumps(CONFIG),
    ".mcp.json": '{"mcpServers": {"db": {"command": "node", "args": ["${workspaceFolder}/db.js", "data.db"]}}}',
    ".claude/settings.json": '{"hooks": {"Stop": [{"hooks": [{"command": "\\"$CLAUDE_PROJECT_DIR\\"/stop.sh"}]}]}}',
    **dict.fromkeys(("tools/guard.sh", "db.js", "stop.sh", "more/one.py", "data.db", "hook.log"), ""),
}


@pytest.mark.parametrize(
    ("name", "text", "asks"),
    [
        *((name, "new", True) for name in ("tools/guard.sh", "db.js", "stop.sh", "more/two.py", ".my-agent/.env")),
        *((name, "new", True) for name in (".my-agent/extensions/new.py", ".claude/hooks/lib.sh")),
        (".my-agent/config.json", json.dumps(CONFIG | {"sandbox": {"enabled": False}}), True),
        (".my-agent/config.json", "{}", True),
        (".cursor/mcp.json", '{"mcpServers": {"new": {"command": "x"}}}', True),
        (".my-agent/config.json", "// A note\n" + json.dumps(CONFIG | {"ui": {"bell": False}}, indent=1), False),
        (".claude/settings.local.json", '{"permissions": {"allow": ["Bash(ls)"]}}', False),
        *((name, "new", False) for name in ("data.db", "hook.log", "app.py", ".claude/skills/new/SKILL.md")),
    ],
)
def test_trust_ends_when_what_can_run_or_loosen_changes(project, name, text, asks):
    for agreed in AGREED.items():
        project.file(*agreed)
    trust = Trust(project.home)
    trust.grant(project.workspace)
    project.file(name, text)
    assert trust.changed(project.workspace) == ([name] if asks else [])
    assert trust.trusts(project.workspace) is not asks
    trust.grant(project.workspace)
    assert trust.trusts(project.workspace)


def test_a_project_from_an_earlier_list_is_asked_again_and_its_limits_hold_meanwhile(project):
    del project.env["AGENT_CONFIG"]
    own = {"mode": "yolo", "protect": ["a.py"], "permissions": {"deny": ["web_fetch"], "allow": ["bash"]}}
    project.file(".my-agent/config.json", json.dumps(own))
    data = project.settings(workspace=project.workspace).data_dir
    data.mkdir(parents=True)
    (data / "trust.json").write_text(json.dumps({"version": 1, "workspaces": [str(project.workspace)]}))
    config = project.settings(workspace=project.workspace).config
    assert (config.mode, config.permissions.allow) == (None, ())
    assert (config.protect, config.permissions.deny) == (("a.py",), ("web_fetch",))


async def test_no_run_passes_without_the_checks_of_a_project_that_has_changed(project):
    config = json.loads(project.config.read_text()) | {"workspace": str(project.workspace)}
    del project.env["AGENT_CONFIG"]
    project.file("../home/.config/my-agent/config.json", json.dumps(config))
    project.settings(trust=True)
    project.file(".my-agent/config.json", '{"checks": ["false"]}')
    with pytest.raises(UsageError, match="--trust"):
        await project.ask()
