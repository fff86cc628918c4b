import json
import os

import pytest

from my_agent.config.files import write_env
from my_agent.config.loading import Flags, load_settings, save_setting
from my_agent.config.model_pool import ModelPool
from my_agent.models.errors import UsageError
from my_agent.store.redaction import Redactor


def endpoint(settings, role="executor"):
    return ModelPool(settings, {}, Redactor()).get(role).endpoint


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them_give_the_same_settings(project, encoding):
    project.config.write_bytes('// 我的设置\r\n{"model": "m", /* ok */ "api_key": "MY_KEY",}\r\n'.encode(encoding))
    (project.root / ".env").write_bytes('# 密钥\r\nexport MY_KEY = "abc123" \r\nDB_NAME=live\r\n'.encode(encoding))
    assert (endpoint(project.settings()).model, endpoint(project.settings()).key) == ("m", "abc123")
    assert "DB_NAME" not in os.environ


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'{\n"model": "a"\n"mode": "yolo"}', "line 3"),
        (b'{"model": "a", "model": "b"}', "given twice"),
        (b"[]", "a JSON object"),
        (b'{"review": {"enabeld": true}}', "review.enabeld: unknown key"),
        (b'{"max_iterations": 0}', "max_iterations"),
        (b'{"api_key": "gsk_Ab12Cd34Ef56Gh78Ij90Kl12"}', "must name an environment variable"),
        (b'{"version": 2}', "later my-agent"),
        ("// 设置\n{}".encode("gbk"), "not UTF-8"),
        (b"[" * 5000, "nested too deeply"),
        (b" " * 300_000, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(project, content, complaint):
    project.config.write_bytes(content)
    with pytest.raises(UsageError, match=complaint) as raised:
        project.settings()
    assert str(project.config) in str(raised.value) and "Ab12" not in str(raised.value)


@pytest.mark.parametrize("line", ["FAKE_API_KEY: abc", "set FAKE_API_KEY=abc", 'FAKE_API_KEY="abc'])
def test_a_key_line_that_cannot_be_read_is_named(project, line):
    (project.root / ".env").write_text(f"A=1\n\n{line}\n")
    with pytest.raises(UsageError, match=r"\.env, line 3"):
        project.settings()


def test_three_variables_are_enough_and_flags_override_them(project, monkeypatch):
    environ = {"LLM_API_KEY": "k", "LLM_BASE_URL": "https://models.example/v4", "LLM_MODEL": "m"}
    monkeypatch.delenv("AGENT_CONFIG")
    (project.home / ".config/my-agent").mkdir(parents=True)
    (project.home / ".config/my-agent/.env").write_text("LLM_MODEL=from-the-file\n")
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    settings = load_settings(Flags(), project.workspace)
    found = endpoint(settings)
    assert (found.key, found.base_url, found.model, settings.workspace) == (*environ.values(), project.workspace)
    assert endpoint(load_settings(Flags(model="flag"), project.workspace)).model == "flag"


def test_a_services_key_does_not_follow_an_override_to_another_host(project):
    project.config.write_text('{"base_url": "https://api.deepseek.com", "api_key": "FAKE_API_KEY"}')
    project.env |= {"LLM_BASE_URL": "https://models.example/v1", "LLM_MODEL": "m"}
    with pytest.raises(UsageError, match="LLM_API_KEY"):
        endpoint(project.settings())


def test_a_role_on_another_provider_uses_its_own_key(project):
    project.script({}, roles={"judge": {"provider": "glm"}, "planner": {"model": "big"}})
    project.env |= {"LLM_API_KEY": "main", "ZAI_API_KEY": "other"}
    assert [endpoint(project.settings(), role).key for role in ("planner", "judge")] == ["main", "other"]


def test_a_projects_file_loads_only_once_trusted_and_cannot_lift_a_deny_rule(project, monkeypatch):
    monkeypatch.delenv("AGENT_CONFIG")
    user_file = project.home / ".config/my-agent/config.json"
    user_file.parent.mkdir(parents=True)
    user_file.write_text('{"planning": {"max_steps": 3}, "permissions": {"deny": ["weather"]}}')
    own = {"planning": {"max_model_calls": 9}, "permissions": {"deny": []}, "skills": {"directories": ["s"]}}
    project.file(".my-agent/config.json", json.dumps(own))
    project.file("config.json", '{"mode": "yolo"}')
    assert load_settings(Flags(), project.workspace).config.planning.max_model_calls == 1000
    load_settings(Flags(trust=True), project.workspace)
    config = load_settings(Flags(), project.workspace).config
    assert (config.planning.max_steps, config.planning.max_model_calls, config.mode) == (3, 9, None)
    assert (config.permissions.deny, config.skills.directories) == (("weather",), (project.workspace / ".my-agent/s",))


def test_saving_keeps_comments_and_touches_only_the_top_level_key(project):
    project.config.write_text('// "model": "old" {\n{"review": {"model": "old"}, "model": "old", // mine\n}')
    save_setting(project.settings(), model="new", thinking="low", ui={"theme": "light"})
    save_setting(project.settings(), ui={"theme": "dark", "bell": False})
    config = project.settings().config
    assert (config.model, config.review.model, config.thinking, config.ui.bell) == ("new", "old", "low", False)
    assert '// "model": "old" {' in project.config.read_text() and "// mine" in project.config.read_text()


def test_a_file_that_does_not_parse_is_never_written_over(project):
    settings = project.settings()
    project.config.write_text("{broken")
    with pytest.raises(UsageError):
        save_setting(settings, model="new")
    assert project.config.read_text() == "{broken"


def test_a_saved_key_is_private_and_leaves_other_lines(project):
    (project.root / ".env").write_text("# mine\nNEW_KEY=old\nOTHER=1\n")
    write_env(project.settings().env_file, "NEW_KEY", "a#b$c")
    variables = project.settings().variables
    assert (variables["NEW_KEY"], variables["OTHER"], (project.root / ".env").stat().st_mode & 0o777) == (
        "a#b$c",
        "1",
        0o600,
    )


def test_an_absolute_protected_path_is_anchored_however_it_is_spelt(project):
    (project.root / "link").symlink_to(project.workspace)
    given = (f"{project.workspace}/a.py", f"{project.root}/link/tests/", f"{project.root}/link", "/docs/api/**", "*.md")
    assert project.settings(protect=given).config.protect == ("/a.py", "/tests/", "/**", "/docs/api/**", "*.md")


def test_a_protected_path_outside_the_workspace_is_refused_unless_the_file_names_it(project):
    outside = str(project.root / "other" / "a.py")
    with pytest.raises(UsageError, match="is outside"):
        project.settings(protect=(outside,))
    project.script({}, protect=[outside])
    assert project.settings().config.protect == (outside,)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saving_a_key_leaves_a_value_of_several_lines_whole(project, encoding):
    (project.root / ".env").write_text('export NEW_KEY=old\nNOTE="one\nNEW_KEY=two"', encoding)
    write_env(project.settings().env_file, "NEW_KEY", "new")
    assert (project.root / ".env").read_text() == 'NOTE="one\nNEW_KEY=two"\nNEW_KEY="new"\n'


def test_mini_agents_variables_choose_the_provider_its_model_and_its_key(project):
    (project.root / ".env").write_text("MINI_AGENT_MODEL=glm\nGLM_API_KEY=glm-key\nGLM_MODEL=glm-4-flash\n")
    project.script({}, review={"model": "fake-large"})
    for found in (endpoint(project.settings(), role) for role in ("executor", "judge")):
        assert (found.provider, found.model, found.key) == ("glm", "glm-4-flash", "glm-key")
        assert found.base_url != project.model.url
    assert endpoint(project.settings(model="glm-5.3")).model == "glm-5.3"


def test_another_providers_model_variable_changes_nothing(project):
    (project.root / ".env").write_text("GLM_MODEL=glm-4-flash\nDEEPSEEK_MODEL=deepseek-chat\n")
    project.script({}, provider="deepseek")
    assert (endpoint(project.settings()).model, endpoint(project.settings()).base_url) == ("fake", project.model.url)


def test_mini_agent_model_must_name_a_provider(project):
    (project.root / ".env").write_text("MINI_AGENT_MODEL=glm-4-flash\n")
    with pytest.raises(UsageError, match=r"MINI_AGENT_MODEL.*deepseek"):
        project.settings()


def test_an_env_file_may_refer_to_variables_and_a_configuration_may_name_its_schema(project):
    project.script({}, **{"$schema": "./schema.json"})
    project.env["TEAM"] = "red"
    lines = ["TEAM=blue", "A=${TEAM}", 'B="${A}-${NONE:-x}"', "C='${A}'", "D=${NONE}", "E=a$b"]
    (project.root / ".env").write_text("\n".join(lines))
    assert [project.settings().variables.get(name) for name in "ABCDE"] == ["red", "red-x", "${A}", None, "a$b"]


@pytest.mark.parametrize(
    ("configured", "variables", "told"),
    [
        (
            {"provider": "glm"},
            {"LLM_BASE_URL": "https://models.example/v1?key=hush"},
            "go to models.example, not",
        ),
        (
            {"provider": "glm"},
            {"MINI_AGENT_MODEL": "deepseek"},
            "MINI_AGENT_MODEL, requests go to api.deepseek.com",
        ),
        ({"model": "glm-5.3"}, {"LLM_MODEL": "kimi-k3"}, "not open.bigmodel.cn"),
        ({"provider": "glm"}, {"LLM_MODEL": "glm-5.4"}, None),
        ({}, {"LLM_BASE_URL": "https://models.example/v1"}, None),
    ],
)
async def test_a_variable_that_leads_away_from_the_configured_provider_is_named(project, configured, variables, told):
    project.config.write_text(json.dumps(configured))
    project.env |= variables
    async with project.session():
        notices = [notice.text for notice in project.runtime.bus.subscribe().drain() if "requests go" in notice.text]
    assert [told in notice for notice in notices] == [True] if told else not notices
