"""The provider `recording`, which replays the demo's replies. It is loaded as an extension."""

import asyncio
import json
import shlex
import shutil
import sys
from importlib.resources import files
from typing import Any

from my_agent.hooks.extension import Extension
from my_agent.i18n import msg, tr
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import ModelError
from my_agent.models.messages import Message, ModelReply, ModelRequest, Text, ToolCall
from my_agent.ports import Model, OnDelta

PIECE = 6
PAUSE = 0.03
PROSE = ("request", "text", "goal", "reason", "summary")
"""The fields that are translated."""


def recording() -> dict[str, Any]:
    python = "python3" if shutil.which("python3") else shlex.quote(sys.executable)

    def prepared(fields: dict[str, Any]) -> dict[str, Any]:
        words = {key: tr(value) for key, value in fields.items() if key in PROSE}
        checks = (
            {"checks": [check.replace("$python", python) for check in fields["checks"]]} if "checks" in fields else {}
        )
        return fields | words | checks

    loaded: dict[str, Any] = json.loads(
        files("my_agent.demo").joinpath("recording.json").read_bytes(), object_hook=prepared
    )
    return loaded


class RecordedModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._replies: dict[str, list[dict[str, Any]]] = recording()["replies"]
        self._pause = PAUSE if sys.stdout.isatty() else 0  # Slow enough to follow, if anyone is watching.

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        waiting = self._replies.get(f"{request.role}:{request.step}") or self._replies.get(request.role)
        if not waiting:
            raise ModelError("rejected", msg("The recording ends here. Run `my-agent init` to use a real model."))
        reply = waiting[0]
        text = json.dumps(reply["object"], ensure_ascii=False) if "object" in reply else reply.get("text", "")
        await asyncio.sleep(reply.get("pauses", 20) * self._pause)
        for start in range(0, len(reply.get("text", "")), PIECE):
            on_delta("text", text[start : start + PIECE])
            await asyncio.sleep(self._pause)
        waiting.pop(0)
        calls = [ToolCall(id="", name=name, arguments=json.dumps(values)) for name, values in reply.get("calls", ())]
        return ModelReply(Message(role="assistant", parts=(Text(text=text), *calls)))


def setup(extension: Extension) -> None:
    extension.add_provider("recording", RecordedModel)
