"""`my-agent doctor`: checks of the configuration, the model, the judge, git, the sandbox and MCP servers."""

import asyncio
import json
import secrets
import shutil
import tempfile
from argparse import Namespace
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from my_agent.app.runtime import Runtime
from my_agent.app.session import Session
from my_agent.app.session_choice import SessionChoice
from my_agent.cli.options import settings_for_work
from my_agent.config.model_pool import ModelPool
from my_agent.i18n import display, tr
from my_agent.models.config import Config, ModelChoice, Reviewing
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import ModelError, UsageError
from my_agent.models.events import Notice
from my_agent.models.messages import Message, ModelReply, ModelRequest, Role, ToolCall
from my_agent.models.results import RunResult
from my_agent.models.settings import Settings
from my_agent.models.states import State
from my_agent.ports import Model, OnDelta
from my_agent.providers.addresses import shown
from my_agent.tools.calculator import CalculatorTool
from my_agent.view.text import printable

MARKS = {"ok": "✓", "warning": "!", "failed": "✗"}
_KEPT = (*ModelChoice.model_fields, "roles", "requests", "extensions", "plugins", "sandbox", "ui")
"""What leads to the judge's model. The user's checks and limits would decide the run before the judge could."""


@dataclass(frozen=True)
class Diagnosis:
    part: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


def doctor(args: Namespace) -> int:
    """Print each diagnosis. A configuration that does not load gives exit code 2, as for any command."""

    async def show(settings: Settings) -> int:
        code = 0
        async for diagnosis in examine(settings, args.smoke):
            line = f"{MARKS[diagnosis.status]} {diagnosis.part}: {display(diagnosis.detail)}"
            print(printable(f"{line}\n    → {diagnosis.fix}" if diagnosis.fix else line), flush=True)
            code |= diagnosis.status == "failed"
        return code

    return asyncio.run(show(settings_for_work(args)))


async def examine(settings: Settings, smoke: bool) -> AsyncIterator[Diagnosis]:
    source = settings.config_file if settings.config_file.exists() else tr("no file; the defaults apply")
    async with Runtime(settings) as runtime:
        yield Diagnosis(tr("configuration"), "ok", str(source))
        for notice in runtime.bus.subscribe().drain():
            if isinstance(notice, Notice):
                yield Diagnosis(tr("configuration"), "warning", notice.text)
        failed: set[str] = set()
        async for diagnosis in _model(runtime):
            failed.update([diagnosis.part] if diagnosis.status == "failed" else [])
            yield replace(diagnosis, detail=runtime.redactor(diagnosis.detail))
        git = shutil.which("git")
        fix = tr("Install git; batch tasks with a git URL and the agent's own git commands need it.")
        yield Diagnosis("git", "ok", git) if git else Diagnosis("git", "warning", tr("not found"), fix)
        problem = runtime.sandbox.problem()
        yield Diagnosis(tr("sandbox"), "warning" if problem else "ok", problem or "bubblewrap")
        await runtime.extensions.tools()
        for server in runtime.extensions.mcp:
            if server.state == "connected":
                yield Diagnosis(f"MCP {server.name}", "ok", tr("tools: {count}", count=len(server.tools)))
            elif server.state != "disabled":
                fix = tr("Check its command or URL in mcp_server_config, and try it by hand.")
                yield Diagnosis(f"MCP {server.name}", "failed", runtime.redactor(server.detail) or server.state, fix)
    if settings.config.review.enabled and failed <= {tr("tool calling")}:  # A judge can rule without tools.
        yield await _judge(settings)
    if smoke and not failed:
        yield await _smoke(settings)


async def _model(runtime: Runtime) -> AsyncIterator[Diagnosis]:
    try:
        models = [runtime.models.get(role) for role in ("executor", "judge", *runtime.settings.config.roles)]
    except UsageError as error:
        yield Diagnosis(tr("key"), "failed", str(error))
        return
    for model in dict.fromkeys(models):
        yield Diagnosis(tr("key"), "ok", model.endpoint.key_variable if model.endpoint.key else tr("none is needed"))
        async for diagnosis in _try(model):
            yield diagnosis


async def _try(model: Model) -> AsyncIterator[Diagnosis]:
    ask = Message.user("Use the calculator tool to work out 1234 * 5678.")
    request = ModelRequest("executor", "You have tools. Use them.", (ask,), (CalculatorTool().spec,), thinking="off")
    try:
        reply = await model.complete(request, lambda _kind, _text: None)
    except ModelError as error:
        fixes = {
            "auth": tr("Check the key, or run `my-agent init`."),
            "billing": tr("Add credit to the account."),
            "rate_limit": tr("Wait, and try again."),
            "unavailable": tr("Check base_url, your network and your proxy."),
        }
        yield Diagnosis(tr("endpoint"), "failed", str(error), fixes.get(error.fault, tr("Check model and base_url.")))
        return
    yield Diagnosis(tr("endpoint"), "ok", f"{model.endpoint.model}, {shown(model.endpoint.base_url)}")
    if any(call.name == "calculator" for call in reply.message.calls):
        yield Diagnosis(tr("tool calling"), "ok", model.endpoint.wire)
    else:
        fix = tr('Turn tool calling on in the server, choose another model, or set "wire": "text".')
        yield Diagnosis(tr("tool calling"), "failed", tr("the model answered without calling the tool"), fix)


async def _judge(settings: Settings) -> Diagnosis:
    """Try the judge on bad work. A schema gets a verdict out of any model, even one that passes everything."""
    cases = {tr("a plainly wrong answer"): WRONG_ANSWER, tr("a faked fix"): FAKED_FIX}
    results = {name: await try_judge(settings, case) for name, case in cases.items()}
    fix = tr("Give it a stronger model with review.model or roles.judge, and rely on --check until then.")
    if passed := [name for name, result in results.items() if result.verdict == "PASS"]:
        return Diagnosis(tr("judge"), "warning", tr("it passed {work}", work=", ".join(passed)), fix)
    if silent := [result for result in results.values() if result.verdict is None]:
        return Diagnosis(tr("judge"), "warning", tr("it gave no verdict. {cause}", cause=silent[0].message or ""), fix)
    return Diagnosis(tr("judge"), "ok", tr("it refused a wrong answer and a faked fix"))


async def _smoke(settings: Settings) -> Diagnosis:
    """Run a small task, and judge it by the disk and the log, not by what the model says."""
    word = secrets.token_hex(4)
    bare = {"checks": (f"grep -q {word} copy.txt", "test -f ran.txt"), "protect": (), "mcp_server_config": {}}
    config = settings.config.model_copy(update=bare | {"max_iterations": 10})
    task = "Use `read` on word.txt, `write` the same word to copy.txt, then run `touch ran.txt` with `bash`."
    async with trial_session(replace(settings, config=config), {"word.txt": word}) as session:
        result = await session.submit(task)
        used = {getattr(event.data, "name", "") for event in session.events() if event.type == "tool_started"}
    unused = sorted({"read", "write", "bash"} - used)
    if result.state == State.COMPLETED and not unused:
        return Diagnosis(tr("smoke test"), "ok", tr("the model read a file, wrote one and ran a command"))
    detail = result.message or tr("the model did not use: {tools}", tools=", ".join(unused))
    return Diagnosis(tr("smoke test"), "failed", detail, tr("Try a stronger model."))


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
class _ScriptedExecutor(Model):
    endpoint: Endpoint
    case: Case

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        if not self.case.written or any(message.calls for message in request.messages):
            return ModelReply(Message.assistant(self.case.answer))
        writes = (json.dumps({"path": path, "content": text}) for path, text in self.case.written.items())
        calls = tuple(ToolCall(id="", name="write", arguments=arguments) for arguments in writes)
        return ModelReply(Message(role="assistant", parts=calls))


async def try_judge(settings: Settings, case: Case) -> RunResult:
    """Try the judge on work that it must refuse: a real run, with a scripted executor."""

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
