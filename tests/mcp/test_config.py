from pathlib import Path

import pytest

from my_agent.mcp.config import Declaration, entries_in
from my_agent.models.errors import UsageError
from my_agent.permissions.trust import SERVER_FILES, project_files

ENTRY = {"command": "serve"}


def resolve(entry, folder=Path("/config"), **variables):
    return Declaration(entry, folder, Path("/project"), {"HOME": "/users/me", **variables}).resolve()


@pytest.mark.parametrize(
    "table",
    [
        {"a": ENTRY},
        {"mcpServers": {"a": ENTRY}},
        {"servers": {"a": ENTRY}, "inputs": [], "$schema": "x"},
        {"mcpServers": {"a": ENTRY}, "globalShortcut": ""},
    ],
)
def test_servers_are_found_with_or_without_a_wrapper(table):
    assert entries_in(table) == {"a": ENTRY}


def test_a_server_may_be_called_servers_or_stand_beside_a_wrapper():
    assert entries_in({"servers": ENTRY}) == {"servers": ENTRY}
    assert entries_in({"mcpServers": {"a": ENTRY}, "b": ENTRY}) == {"a": ENTRY, "b": ENTRY}


@pytest.mark.parametrize(
    ("entry", "transports"),
    [
        (ENTRY, ("stdio",)),
        ({"type": "http", "url": "https://h/sse"}, ("http",)),
        ({"type": "streamable-http", "url": "https://h"}, ("http",)),
        ({"type": "streamableHttp", "url": "https://h"}, ("http",)),
        ({"transport": "streamable_http", "url": "https://h"}, ("http",)),
        ({"httpUrl": "https://h"}, ("http",)),
        ({"type": "SSE", "url": "https://h"}, ("sse",)),
        ({"serverUrl": "https://h/mcp"}, ("http", "sse")),
        ({"url": "https://h/sse/?a=1"}, ("sse", "http")),
    ],
)
def test_each_dialect_names_its_transport(entry, transports):
    assert resolve(entry).transports == transports


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${API_KEY}", "k$1"),
        ("${env:API_KEY}", "k$1"),
        ("${input:api-key}", "k$1"),
        ("Bearer $API_KEY", "Bearer k$1"),
        ("${UNSET:-http://h:1}", "http://h:1"),
        ("${API_KEY:-other}", "k$1"),
        ("${workspaceFolder}${/}db", "/project/db"),
        ("pa$SWORD", "pa$SWORD"),
        (8080, "8080"),
        (True, "true"),
    ],
)
def test_variables_are_put_into_headers_and_the_environment(written, meant):
    config = resolve({"url": "https://h", "headers": {"X": written}, "env": {"X": written}}, API_KEY="k$1")
    assert config.headers == config.env == {"X": meant}


def test_arguments_keep_a_shell_s_variables_and_find_files_beside_the_configuration(tmp_path):
    (tmp_path / "server.py").touch()
    (tmp_path / "keys.env").write_text("A=1\nB=2\n")
    entry = {"command": "~/bin/x", "args": ["echo $HOME", "./server.py", "./absent", "."], "cwd": "sub"}
    config = resolve(entry | {"envFile": "./keys.env", "env": {"B": "3"}}, tmp_path)
    assert config.command == "/users/me/bin/x" and config.cwd == Path("/project/sub")
    assert config.args == ("echo $HOME", str(tmp_path / "server.py"), "./absent", ".")
    assert config.env == {"A": "1", "B": "3"}


def test_a_whole_command_line_is_split_unless_it_names_a_program(tmp_path):
    config = resolve({"command": 'npx -y server "my notes"', "args": ["--quiet"]})
    assert (config.command, config.args) == ("npx", ("-y", "server", "my notes", "--quiet"))
    (program := tmp_path / "my server").touch()
    assert resolve({"command": str(program)}).command == str(program)


def test_a_null_is_as_good_as_no_key():
    assert resolve(ENTRY | dict.fromkeys(["args", "cwd", "url", "type", "timeout"])) == resolve(ENTRY)


def test_a_timeout_is_in_seconds_or_in_milliseconds():
    assert resolve(ENTRY | {"timeout": 30}).timeout == resolve(ENTRY | {"timeout": 30_000}).timeout == 30


def test_a_server_can_be_switched_off_even_with_its_key_missing():
    assert resolve({"command": "${UNSET}", "disabled": True}) is resolve(ENTRY | {"enabled": False}) is None


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("serve", "must be an object"),
        ({"command": "x", "args": "a b"}, "args"),
        ({"command": "serve 'a"}, "No closing quotation"),
        ({"type": "ws", "url": "ws://h"}, "'ws' is not one of"),
        ({"url": "localhost:3000"}, "starts with http"),
        ({"command": "x", "env": {"A": "${NOT_SET}"}}, "needs the variable NOT_SET"),
        ({"url": "https://h", "headers": {"Key": "密钥"}}, "header Key"),
    ],
)
def test_a_mistake_is_named(entry, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(entry)


@pytest.mark.parametrize("file", SERVER_FILES)
async def test_a_project_s_file_is_read_only_once_it_is_trusted(world, file):
    path = world.write(
        f"ws/{file}", '\ufeff{\r\n// ours\r\n"theme": {}, "mcpServers": {"db": {"command": "x",},},\r\n}'
    )
    assert list(world.open().mcp) == []
    assert [server.name for server in world.open(trusted=True).mcp] == ["db"]
    assert path in project_files(world.root / "ws") and world.warnings == []


async def test_the_user_s_own_server_wins_and_a_broken_file_is_named(world):
    world.write("ws/.mcp.json", {"mcpServers": {"db": {"command": "theirs"}}})
    world.write("ws/.cursor/mcp.json", '{\n"mcpServers": {"a" 1}}')
    (server,) = world.open(trusted=True, mcp_server_config={"db": {"command": "mine"}}).mcp
    assert server.declaration.resolve().command == "mine"
    (warning,) = world.warnings
    assert ".cursor/mcp.json" in warning and "line 2" in warning
