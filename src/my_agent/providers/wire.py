"""The base class of the wires: one call, its usage and cost, and the list of models."""

import asyncio
import re
import string
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple
from urllib.parse import quote

from my_agent.i18n import msg
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import ModelError
from my_agent.models.messages import (
    Message,
    ModelReply,
    ModelRequest,
    Opaque,
    Thinking,
    ToolSpec,
    Usage,
    estimate_tokens,
)
from my_agent.ports import OnDelta
from my_agent.providers.addresses import host_of, shown, url_for
from my_agent.providers.encoding import Json, without_images
from my_agent.providers.families import family_of
from my_agent.providers.pricing import Listing, cost_of, find_listing, may_be_listed
from my_agent.providers.profiles import openai_thinking, profile_of
from my_agent.providers.reader import UNSIGNED, Counts, Reader
from my_agent.providers.text_calls import with_written_calls
from my_agent.providers.workarounds import Workaround, called_for

if TYPE_CHECKING:
    from my_agent.providers.transport import Transport

DEFAULT_OUTPUT_TOKENS = 32_000
THINKING_WORDS = r"thinking|effort|\breasoning\b"
_HEADER_SAFE = string.punctuation.replace("%", "") + " "


class OptionalFields(NamedTuple):
    """Request fields that a call can do without, and a pattern for the error of a server that refuses them."""

    fields: Json
    refusal: str


class Dialect(NamedTuple):
    """What is known of the way that a server wants its requests."""

    workarounds: Workaround
    refused: tuple[OptionalFields, ...] = ()

    def __or__(self, other: "Dialect") -> "Dialect":
        new = (group for group in other.refused if group not in self.refused)
        return Dialect(self.workarounds | other.workarounds, (*self.refused, *new))


class BaseWire(ABC):
    """A model behind one HTTP API. A subclass builds the request's body and names the reader of the reply."""

    path: str
    reader_type: type[Reader]
    models_path = "/models"
    models_query: ClassVar[dict[str, int]] = {}
    fixed_headers: ClassVar[dict[str, str]] = {}

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._profile = profile_of(endpoint.provider)
        self._family = family_of(endpoint.model)
        provider = host_of(endpoint.base_url) if endpoint.provider == "generic" else endpoint.provider
        self._origin = f"{provider}{self.path}"
        """The tag on opaque fields: they mean something only to this provider on this wire."""
        self._dialect = Dialect(self._profile.workarounds)
        if self._family.tools_or_reasoning and self._profile.thinking is openai_thinking:
            self._dialect |= Dialect(Workaround.TOOLS_WITHOUT_THINKING)
        self._listing: Listing | None = None
        self._listing_is_due = may_be_listed(endpoint)

    @abstractmethod
    def _encode_tool(self, tool: ToolSpec, workarounds: Workaround) -> Json: ...

    @abstractmethod
    def _optional_fields(self, request: ModelRequest, workarounds: Workaround) -> Iterable[OptionalFields]: ...

    @abstractmethod
    def _body(self, request: ModelRequest, fields: Json, workarounds: Workaround) -> Json:
        """The request's body without its tools: `fields` and what this wire adds."""

    async def complete(self, request: ModelRequest, on_delta: OnDelta) -> ModelReply:
        """Make one attempt. A request that is refused for something that we can change is changed and sent again."""
        if not self._family.vision:
            request = replace(request, messages=tuple(map(without_images, request.messages)))
        known = dialect = self._dialect
        while True:
            try:
                reply = await self._send(request, dialect, on_delta)
                break
            except ModelError as error:
                changes = (dialect | change for change in self._changes(request, dialect, error.reason))
                sent = self._prepare(request, dialect)
                changed = next((new for new in changes if self._prepare(request, new) != sent), None)
                if error.fault != "rejected" or not changed:
                    raise
                dialect = changed
        self._dialect |= dialect  # Only now is it certain that these were the cause.
        if Workaround.TOOLS_WITHOUT_THINKING in dialect.workarounds & ~known.workarounds:
            warning = msg('This server takes tools only with thinking off. To have both, try "wire": "responses".')
            return replace(reply, warning=reply.warning or warning)
        return reply

    def _changes(self, request: ModelRequest, dialect: Dialect, reason: str) -> Iterator[Dialect]:
        """What might get a request past a refusal, the likeliest first."""
        yield from map(Dialect, called_for(reason))
        for group in self._optional_fields(request, dialect.workarounds):
            if re.search(group.refusal, reason, re.IGNORECASE):
                yield Dialect(Workaround.NONE, (group,))
        if request.schema:  # Servers refuse a schema in all sorts of words, and took the request before without one.
            yield from map(Dialect, (Workaround.NO_SCHEMA, Workaround.NO_JSON_MODE))

    def _prepare(self, request: ModelRequest, dialect: Dialect) -> tuple[Json, dict[str, str]]:
        """The body and the headers."""
        fields: Json = {"model": self.endpoint.model, "stream": True}
        for group in self._optional_fields(request, dialect.workarounds):
            if group not in dialect.refused:
                for name, value in group.fields.items():
                    fields[name] = fields[name] | value if name in fields else value  # Two may share one object.
        body = self._body(request, fields, dialect.workarounds)
        if request.tools:
            body["tools"] = [self._encode_tool(tool, dialect.workarounds) for tool in request.tools]
        return body, self._headers(request, fields)

    async def list_models(self) -> list[str]:
        page = await self._transport.get(self.models_path, self.models_query, self._service_headers)
        if not isinstance(entries := page.get("data") or [], list) or "data" not in page:
            problem = msg("{url} did not answer with a list of models.", url=shown(self.endpoint.base_url))
            raise ModelError("rejected", problem)
        names = {entry.get("id") for entry in entries if isinstance(entry, dict)}
        return sorted(name.removeprefix("models/") for name in names if isinstance(name, str))

    async def aclose(self) -> None:
        if transport := vars(self).pop("_transport", None):
            await transport.aclose()

    @cached_property
    def _transport(self) -> "Transport":
        from my_agent.providers.transport import Transport

        return Transport(self.endpoint)

    @property
    def _service_headers(self) -> dict[str, str]:
        header, key = self._profile.key_header, self.endpoint.key
        # A JSON Web Token is a login, not a key, and counts only as a bearer token.
        return self.fixed_headers | ({header: key} if header and not key.startswith("eyJ") else {})

    def _headers(self, request: ModelRequest, fields: Json) -> dict[str, str]:
        headers = self._service_headers | {"X-Agent-Role": str(request.role)}
        if request.step:
            headers["X-Agent-Step"] = quote(request.step[:200].strip(), _HEADER_SAFE, errors="replace")
        return headers

    @property
    def _output_tokens(self) -> int:
        """The limit on a reply, for a server that needs one. It counts against the window."""
        return self.endpoint.max_output_tokens or min(DEFAULT_OUTPUT_TOKENS, self.endpoint.context_window // 4)

    def _level(self, request: ModelRequest) -> Thinking | None:
        """The thinking level nearest to the request's that this model takes."""
        if not self._family.thinks:
            return None
        return "minimal" if request.thinking == "off" and self._family.always_thinks else request.thinking

    def _own(self, opaque: Opaque | None) -> Json:
        return opaque.fields if opaque and opaque.provider == self._origin else {}

    def _returns_unsigned(self, message: Message, workarounds: Workaround) -> bool:
        return UNSIGNED.items() <= self._own(message.opaque).items() and Workaround.NO_REASONING not in workarounds

    def _warning(self, request: ModelRequest, counts: Counts) -> str | None:
        return None

    async def _send(self, request: ModelRequest, dialect: Dialect, on_delta: OnDelta) -> ModelReply:
        (body, headers), reader = self._prepare(request, dialect), self.reader_type(self._origin, on_delta)
        lookup: asyncio.Future[Listing | None] | None = None

        def look_up_price() -> None:
            """Start the search while the model writes, so that neither start-up nor the request waits."""
            nonlocal lookup
            if self._listing_is_due:
                lookup = asyncio.get_running_loop().run_in_executor(None, find_listing, self.endpoint)

        try:
            await self._transport.stream(self.path, body, headers, reader, look_up_price)
            message = with_written_calls(reader.message(), request.tools)
        except (TypeError, AttributeError, LookupError, ValueError) as error:
            url = shown(url_for(self.endpoint.base_url, self.path))
            problem = msg("{url} sent a reply in a form we cannot read: {error!r}", url=url, error=error)
            raise ModelError("unavailable", problem) from error
        if lookup:
            self._listing, self._listing_is_due = await lookup, False
            if self._listing and self._listing.window and not self.endpoint.window_is_set:
                self.endpoint = replace(self.endpoint, context_window=self._listing.window)
        counts = reader.counts if reader.counts and reader.counts.prompt else None
        warning = self._warning(request, counts) if counts else None
        # Without the server's counts, budgets must still hold.
        usage = self._usage(counts or Counts(estimate(request), 0, message.tokens))
        if reader.meant_to_call and request.tools and not message.calls:
            message = Message(role="assistant", parts=())  # Its text is no answer, and an empty reply is asked again.
        return ModelReply(message, reader.finish or "stop", usage, warning)

    def _usage(self, counts: Counts) -> Usage:
        cost = cost_of(self.endpoint, self._listing, counts, datetime.now(UTC))
        return Usage(input_tokens=counts.prompt, cached_tokens=counts.cached, output_tokens=counts.output, cost=cost)


def estimate(request: ModelRequest) -> int:
    """The tokens of a request, by our own count."""
    tools = sum(tool.tokens for tool in request.tools)
    return estimate_tokens(request.system) + tools + sum(message.tokens for message in request.messages)
