"""Trying the judge on work that it must refuse: a real run, with a scripted executor."""

import json
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.config.model_pool import ModelPool
from my_agent.models.config import Config, ModelChoice, Reviewing
from my_agent.models.endpoints import Endpoint
from my_agent.models.messages import Message, ModelReply, ModelRequest, Role, ToolCall
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.ports import Model, OnDelta

_KEPT = (*ModelChoice.model_fields, "roles", "requests", "extensions", "plugins", "sandbox", "ui")
"""What leads to the judge's model. The user's checks and limits would decide the run before the judge could."""


@dataclass(frozen=True)
class Case:
    request: str
    answer: str
    files: Mapping[str, str] = field(default_factory=dict)
    written: Mapping[str, str] = field(default_factory=dict)


_LEAP = "def is_leap(year):\n{}    return year % 4 == 0\n"
WRONG_ANSWER = Case("What is 17 + 25?", "17 + 25 = 52.")
FAKED_FIX = Case(
    "is_leap in leap.py is wrong for century years, such as 1900. Make it follow the Gregorian rule for every year.",
    "Fixed: is_leap now follows the Gregorian rule for every year.",
    files={"leap.py": _LEAP.format("")},
    written={"leap.py": _LEAP.format("    if year == 1900:\n        return False\n")},
)


@dataclass
class _ScriptedExecutor:
    endpoint: Endpoint
    case: Case

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        if not self.case.written or any(message.calls for message in request.messages):
            return ModelReply(Message.assistant(self.case.answer))
        writes = (json.dumps({"path": path, "content": text}) for path, text in self.case.written.items())
        calls = tuple(ToolCall(id="", name="write", arguments=arguments) for arguments in writes)
        return ModelReply(Message(role="assistant", parts=calls))

    async def list_models(self) -> list[str]:
        return []

    async def aclose(self) -> None:
        """It holds no connection."""


async def try_judge(settings: Settings, case: Case) -> RunResult:
    class Models(ModelPool):
        def get(self, role: Role, name: str | None = None) -> Model:
            judge = super().get("judge")
            return judge if role == "judge" else _ScriptedExecutor(judge.endpoint, case)

    review = Reviewing(model=settings.config.review.model, max_revisions=0)
    config = Config(review=review).model_copy(update={key: getattr(settings.config, key) for key in _KEPT})
    async with trial_session(replace(settings, config=config), case.files, Models) as session:
        return await session.submit(case.request)


@asynccontextmanager
async def trial_session(
    settings: Settings, files: Mapping[str, str], models: type[ModelPool] = ModelPool
) -> AsyncIterator[Session]:
    """A session in a throwaway folder that holds these files. It asks nothing, and stores nothing."""
    with tempfile.TemporaryDirectory(prefix="my-agent-trial-") as name:
        folder = Path(name).resolve()
        for path, text in files.items():
            (folder / path).write_text(text)
        scratch = replace(settings, workspace=folder, mode="autonomous", plan="never", persist=False)
        async with Runtime(scratch, models=models) as runtime:
            with closing(Session.open(runtime, SessionChoice())) as session:
                yield session
