import gc
import os
import signal

import pytest
from hypothesis import settings

from my_agent.i18n import set_language

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_configure():
    # As in the command itself. At the default threshold, the collector sweeps the loaded libraries over and over.
    gc.set_threshold(50_000, 20, 100)
    # A background job ignores Ctrl+C, `nohup` ignores a hang-up, and the processes under test would inherit that.
    for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, signal.SIG_DFL)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.fixture(autouse=True)
def _away_from_the_developers_own_setup(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("LLM_", "XDG_")) or name.endswith("_API_KEY") or name in ("AGENT_CONFIG", "VIRTUAL_ENV"):
            monkeypatch.delenv(name)
    set_language("en")


@pytest.fixture
def project(tmp_path, monkeypatch, request):
    from tests.support.project import Project

    monkeypatch.setattr(Project, "sandboxed", not request.node.get_closest_marker("no_sandbox"))
    made = Project(tmp_path)
    for name, value in made.env.items():
        monkeypatch.setenv(name, value)
    yield made
    made.close()
    assert not made.model.refused
