"""A real model connected to a `ProviderServer`, for tests of the wires."""

from my_agent.models.config import ModelChoice
from my_agent.models.messages import Message, ModelRequest, ToolSpec
from my_agent.providers.connect import connect
from my_agent.providers.profiles import resolve
from tests.support.dialects import Anthropic, Chat, Responses
from tests.support.provider_server import ProviderServer

KEY = "sk-test-0123456789"
READ = ToolSpec("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
HELLO = Message.user("Hello.")
DIALECTS = {
    "deepseek": lambda: Chat("deepseek"),
    "glm": lambda: Chat("glm"),
    "gemini": lambda: Chat("gemini"),
    "openai": Responses,
    "anthropic": Anthropic,
}


class ConnectedModel:
    def __init__(self, *script, provider="generic", dialect=None, idle_timeout=5, **choice):
        self.server = ProviderServer(dialect or DIALECTS.get(provider, Chat)(), script)
        if provider in ("generic", "ollama", "vllm"):
            choice.setdefault("model", "some-model")
        choice["base_url"] = choice.get("base_url", "{url}").format(url=self.server.url, origin=self.server.origin)
        self.model = connect(resolve(ModelChoice(provider=provider, **choice), {"LLM_API_KEY": KEY}, idle_timeout))
        self.deltas = []

    async def ask(self, *messages, system="Be brief.", tools=(READ,), role="executor", **fields):
        request = ModelRequest(role, system, messages or (HELLO,), tools, **fields)
        return await self.model.complete(request, lambda kind, text: self.deltas.append((kind, text)))

    def shown(self, kind):
        return "".join(text for seen, text in self.deltas if seen == kind)

    async def close(self):
        await self.model.aclose()
        self.server.close()


def answered(reply):
    """The reply as it comes back from a log, followed by a result for each call."""
    stored = Message.model_validate_json(reply.message.model_dump_json())
    return stored, *(Message.result(call.id, f"result of {call.name}") for call in stored.calls)
