"""The demo: a recorded run in a throwaway workspace."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from my_agent.app.session_choice import SessionChoice
from my_agent.demo import recorded
from my_agent.i18n import tr
from my_agent.models.config import Appearance, Config
from my_agent.models.settings import Settings


def watch(ui: Appearance) -> int:
    """Play the demo in the terminal interface. Returns the exit code, or `WANTS_SET_UP`."""
    from my_agent.tui.screens.chat import Launch, run_chat

    with temporary_settings(ui) as settings:
        return run_chat(Launch(settings, SessionChoice(), recorded.recording()["request"], banner=banner(), demo=True))


def banner() -> str:
    return tr("Demo: the replies are recorded and model-written. Tools and checks are real.")


@contextmanager
def temporary_settings(ui: Appearance) -> Iterator[Settings]:
    with tempfile.TemporaryDirectory(prefix="my-agent-demo-") as folder:
        yield demo_settings(Path(folder).resolve(), ui)


def demo_settings(folder: Path, ui: Appearance) -> Settings:
    """Settings that keep the demo in this folder, away from the user's configuration, keys and logs."""
    workspace, home = folder / "bill", folder / "home"
    workspace.mkdir()
    for source in files("my_agent.demo").joinpath("project").iterdir():
        (workspace / source.name.removesuffix(".txt")).write_bytes(source.read_bytes())
    provider = (Path(recorded.__file__),)
    config = Config(provider="recording", model="recorded-replies", parallel_requests=False, ui=ui, extensions=provider)
    return Settings(
        config=config,
        workspace=workspace,
        mode="autonomous",
        plan="auto",
        user="demo",
        config_file=home / "config.json",
        env_file=home / ".env",
        user_dir=home,
        data_dir=home / "data",
        cache_dir=home / "cache",
        runs_dir=home / "runs",
        persist=False,
        variables={"HOME": str(home)},
    )
