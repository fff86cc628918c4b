"""Sockets that lead out of the sandbox. Each one here is the test's own."""

import socket
import sys
import tempfile
from pathlib import Path

import pytest

from my_agent.models.config import Sandboxing
from my_agent.process.credential_access import plain_call
from tests.process.test_credential_access import install
from tests.support.workbench import needs_bubblewrap


@needs_bubblewrap
@pytest.mark.parametrize(
    ("variable", "value", "name"),
    [
        ("DOCKER_HOST", "unix://{}/engine", "engine"),
        ("DBUS_SESSION_BUS_ADDRESS", "unix:path={}/my%20bus,guid=1", "my bus"),
        ("XDG_RUNTIME_DIR", "{}", "docker.sock"),
    ],
)
async def test_only_the_users_commands_reach_one_until_it_is_opened(bench, monkeypatch, variable, value, name):
    # A socket's path must be short.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        path = Path(folder, name).resolve()
        server.bind(str(path))
        server.listen()
        monkeypatch.setenv(variable, value.format(folder))
        connect = f"{sys.executable} -Sc \"import socket; socket.socket(socket.AF_UNIX).connect('{path}')\""
        refused = await bench.shell().run(f"{connect} || ! echo Cannot connect to the Docker daemon")
        assert "ConnectionRefused" in refused.output and "sandbox.readable" in refused.output
        assert (await bench.shell().run(connect, by="user")).exit_code == 0
        assert (await bench.shell(sandboxing=Sandboxing(readable=(path,))).run(connect)).exit_code == 0


def test_a_plain_call_of_docker_does_not_get_the_socket(bench, monkeypatch):
    install(bench, monkeypatch, docker="")
    assert {"docker", "daemons", "bus"} & plain_call("docker ps", bench.root, set()).owners == {"docker"}
