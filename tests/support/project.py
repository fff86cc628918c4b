"""A throwaway home, workspace and configuration, with a scripted model behind it."""

import json
import os
import subprocess
import sys
import time
from contextlib import asynccontextmanager, closing
from pathlib import Path
from unittest.mock import patch

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.config.loading import Flags, load_settings
from my_agent.store.events import JsonlEventStore
from tests.support import preloaded
from tests.support.model import FakeModel

KEY = "sk-fake0123456789abcdefghijklmn"
COMMAND = str(Path(sys.executable).with_name("my-agent"))


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


class Project:
    starts_cold = False
    """Whether `run` starts a new interpreter, as `start` always does."""
    sandboxed = True
    """It costs a quarter of a small check's time."""

    def __init__(self, root):
        self.root = root.resolve()
        self.workspace, self.home, self.runs = self.root / "work", self.root / "home", self.root / "runs"
        self.config = self.root / "config.json"
        self.workspace.mkdir()
        self.home.mkdir()
        self.env = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "AGENT_CONFIG": str(self.config),
            "FAKE_API_KEY": KEY,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # Ours would double the time that its pytest takes to start.
        }
        self.model = FakeModel()
        self._processes = []
        self.script({})

    def script(self, script, window_tokens=None, **config):
        """Give the model its replies and write the configuration. Returns the model."""
        self.model.load(script)
        self.model.window_tokens = window_tokens
        usual = {"model": "fake", "base_url": self.model.url, "api_key": "FAKE_API_KEY", "workspace": "work"}
        usual |= {"event_store": {"directory": "runs"}, "requests": {"retry_delay": 0}}
        usual["shell"] = {"env": ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]}
        usual |= {} if self.sandboxed else {"sandbox": {"enabled": False}}
        config["proof"] = {"max_faults": 0} | config.get("proof", {})  # Each would be one more process.
        self.config.write_text(json.dumps(usual | config, indent=1))
        return self.model

    def file(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def events(self, run_id, type=None):
        return [event for event in JsonlEventStore(self.runs).replay(run_id) if type in (None, event.type)]

    def states(self, run_id):
        return [event.data.to for event in self.events(run_id, "state_changed")]

    # In this process, which is quick. The `project` fixture has pointed HOME at `self.home`.

    def settings(self, **flags):
        with patch.dict(os.environ, self.env, clear=True):
            return load_settings(Flags(**flags), self.root)

    @asynccontextmanager
    async def session(self, choice=None, interactor=None, **flags):
        async with Runtime(self.settings(**flags), interactor) as runtime:
            self.runtime = runtime
            with closing(Session.open(runtime, choice or SessionChoice())) as session:
                yield session

    async def ask(self, request="Do the work.", interactor=None, **flags):
        """One request; returns its RunResult."""
        async with self.session(interactor=interactor, **flags) as session:
            return await session.submit(request)

    async def resume(self, run_id, answer=None, mode=None):
        async with Runtime(self.settings()) as runtime:
            with closing(Session.of_run(runtime, run_id)) as session:
                return await session.resume(run_id, answer, mode)

    # Through the real command.

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.root}
        process = subprocess.Popen([COMMAND, *args], env=self.env, text=True, start_new_session=True, **pipes | options)
        self._processes.append(process)
        return process

    def run(self, *args, input=None, **options):
        """Returns a CompletedProcess."""
        if self.starts_cold or options.keys() - {"cwd"} or not preloaded.suits(self.env):
            process = self.start(*args, **options, **({} if input is None else {"stdin": subprocess.PIPE}))
            output = process.communicate(input, timeout=120)
            done = subprocess.CompletedProcess(args, process.returncode, *output)
        else:
            done = preloaded.run([COMMAND, *args], self.env, options.get("cwd", self.root), input, timeout=120)
        assert "my_agent/" not in done.stderr or "Traceback" not in done.stderr, done.stderr
        return done

    def prompt(self, request="Do the work.", *args):
        """`--prompt`; returns the result object as a dict."""
        done = self.run("--prompt", request, "--output", "json", *args)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        self.model.close()
