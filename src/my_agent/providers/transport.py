"""Requests to one endpoint through the openai SDK, which no other module imports. Every failure is a `ModelError`.

Streams are read raw, since the SDK's parser raises on an empty event and yields nothing for a whole JSON reply.
"""

import asyncio
import codecs
import json
import logging
import re
import ssl
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2

from my_agent.diagnostics import log_debug
from my_agent.i18n import msg
from my_agent.models.endpoints import Endpoint
from my_agent.models.errors import ModelError
from my_agent.providers.addresses import proxy_for, shown, url_for
from my_agent.providers.encoding import Json, dumps
from my_agent.providers.errors import failure
from my_agent.providers.reader import Reader, ReportedError
from my_agent.version import VERSION

# With OPENAI_LOG set, the import sends every logger to stderr, unredacted and over the screen, unless one is handled.
logging.root.addHandler(_placeholder := logging.NullHandler())
import openai  # noqa: E402

logging.root.removeHandler(_placeholder)

MAX_EVENT_BYTES = 32 * 2**20
MAX_ERROR_BYTES = 2**20
CONNECT_SECONDS = 20
# Keep-alives and empty deltas prove the server alive, and DeepSeek sends them for up to ten minutes, but not for ever.
KEEP_ALIVE_FACTOR = 4
# After the last event the body's end must be read too, or the connection cannot be used again.
_DRAIN_SECONDS = 0.5
# httpx2 lets some TLS failures out as they are.
_CONNECTION_ERRORS = (openai.APIConnectionError, httpx2.RequestError, ssl.SSLError, anyio.EndOfStream)
_EVENT_START = re.compile(rb"(data|event|id|retry)?:")
_JSON_HEADERS = {"Accept": "application/json", "Content-Type": "application/json"}


class _Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """Ours alone. The SDK's include whatever `OPENAI_*` variables hold, which no other provider may see."""
        return {"Authorization": f"Bearer {self.api_key}", "User-Agent": f"my-agent/{VERSION}", **_JSON_HEADERS}


class Transport:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        pool = _connection_pool(endpoint.base_url)
        self._client = _Client(
            api_key=endpoint.key or "none",
            base_url=endpoint.base_url,
            timeout=httpx2.Timeout(endpoint.idle_timeout, connect=min(CONNECT_SECONDS, endpoint.idle_timeout)),
            max_retries=0,  # The gateway retries, so that each attempt is logged and counted.
            http_client=httpx2.AsyncClient(transport=pool, event_hooks={"response": [self._check]}),
        )

    async def stream(
        self, path: str, body: Json, headers: Mapping[str, str], reader: Reader, on_response: Callable[[], None]
    ) -> None:
        """Post `body` and hand each event to `reader`. Only an event that adds to the reply buys more time."""
        url, content, done = url_for(self._endpoint.base_url, path), dumps(body), False
        log_debug("request", method="POST", url=shown(url), bytes=len(content))
        try:
            async with self._guard(url) as watchdog:
                response = await self._client.post(
                    url, cast_to=httpx2.Response, content=content, options={"headers": headers}, stream=True
                )
                on_response()
                async with aclosing(response), aclosing(self._event_data(response)) as events:
                    async for data in events:
                        if done or data.strip() in ("", "null"):
                            continue
                        if done := data.startswith("[DONE]"):
                            reader.end()
                            watchdog.reschedule(self._deadline(_DRAIN_SECONDS))
                            continue
                        progress = reader.progress
                        reader.take(self._parse(response, data))
                        if reader.progress != progress:
                            watchdog.reschedule(self._deadline())
                reader.end()
        except ReportedError as error:
            raise self._failure(response, error.body) from None
        except ModelError as error:
            if error.fault != "unavailable" or not reader.finish:  # An outage does no harm to a finished reply.
                raise
        if not reader.finish:
            raise ModelError("unavailable", msg("{url} ended its reply before it was finished.", url=shown(url)))

    async def get(self, path: str, params: Mapping[str, int], headers: Mapping[str, str]) -> dict[str, Any]:
        url = url_for(self._endpoint.base_url, path)
        log_debug("request", method="GET", url=shown(url), bytes=0)
        options: openai.RequestOptions = {"params": params, "headers": headers}
        async with self._guard(url):
            response = await self._client.get(url, cast_to=httpx2.Response, options=options, stream=True)
            async with aclosing(response):
                return self._parse(response, await _read_text(response))

    async def aclose(self) -> None:
        await self._client.close()

    async def _check(self, response: httpx2.Response) -> None:
        """Raise for a failure before the SDK does, since it would read an endless body to its end."""
        log_debug("response", url=shown(str(response.url)), status=response.status_code)
        if response.is_success:
            return
        start = bytearray()
        with suppress(TimeoutError, httpx2.RequestError):  # The status says enough without the rest.
            async with asyncio.timeout(min(CONNECT_SECONDS, self._endpoint.idle_timeout)):
                await _read_into(start, response, MAX_ERROR_BYTES)
        body = start.decode(errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        raise self._failure(response, body)

    def _failure(self, response: httpx2.Response, body: Any) -> ModelError:
        status = 200 if response.is_success else response.status_code
        return failure(self._endpoint, shown(str(response.url)), status, body, response.headers)

    def _deadline(self, seconds: float | None = None) -> float:
        return asyncio.get_running_loop().time() + (seconds or self._endpoint.idle_timeout * KEEP_ALIVE_FACTOR)

    @asynccontextmanager
    async def _guard(self, url: str) -> AsyncIterator[asyncio.Timeout]:
        url, idle = shown(url), self._endpoint.idle_timeout
        try:
            async with asyncio.timeout_at(self._deadline()) as watchdog:
                yield watchdog
        except httpx2.SSEError:
            raise _too_large(url) from None
        except TimeoutError:
            problem = msg("{url} sent no data for {n:g} s.", url=url, n=idle * KEEP_ALIVE_FACTOR)
            raise ModelError("unavailable", problem) from None
        except _CONNECTION_ERRORS as raised:
            error = raised.__cause__ if isinstance(raised, openai.APIConnectionError) else raised
            cause = str(error) or repr(error)
            if refusal := _certificate_error(error):
                advice = msg("For a private certificate authority, set SSL_CERT_FILE to its PEM file.")
                cause = refusal.verify_message.rstrip(".")
                problem = msg("The certificate of {url} is not trusted: {cause}", url=url, cause=cause)
                raise ModelError("rejected", msg("{why}. {advice}", why=problem, advice=advice)) from None
            if isinstance(error, httpx2.ReadTimeout):
                problem = msg("{url} was silent for {n:g} s (requests.idle_timeout).", url=url, n=idle)
            elif proxy_for(url):
                problem = msg("The connection to {url} through the proxy failed: {problem}", url=url, problem=cause)
            else:
                problem = msg("The connection to {url} failed: {problem}", url=url, problem=cause)
            raise ModelError("unavailable", problem) from None

    @staticmethod
    async def _event_data(response: httpx2.Response) -> AsyncGenerator[str, None]:
        kind = response.headers.get("content-type", "")
        if "json" in kind or "html" in kind:  # Some servers label a stream so too.
            head, response = await _peek(response)
            if not _EVENT_START.match(head):  # An error inside a 200, a server that cannot stream, or a web page.
                yield await _read_text(response)
                return
        response.headers["content-type"] = "text/event-stream"  # Home-made servers leave it out.
        response.encoding = "utf-8-sig"  # An event stream is UTF-8, and may begin with a byte order mark.
        async for event in httpx2.EventSource(response, max_event_size=MAX_EVENT_BYTES):
            yield event.data

    def _parse(self, response: httpx2.Response, data: str) -> dict[str, Any]:
        event = None
        with suppress(ValueError, RecursionError):
            event = json.loads(data)
        if not isinstance(event, dict):
            if data.lstrip().startswith("<"):
                words = "{url} is a web page. Check base_url; it often ends in /v1."
                raise ModelError("rejected", msg(words, url=shown(str(response.url))))
            raise self._failure(response, event or f"unreadable data: {data}")
        if event.get("error"):
            raise self._failure(response, event)
        return event


def _connection_pool(url: str) -> httpx2.AsyncHTTPTransport:
    try:
        return httpx2.AsyncHTTPTransport(
            # Loading the certificate store costs more than a whole request, and plain HTTP has no use for it.
            verify=url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            proxy=proxy_for(url),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=60),
        )
    except (ValueError, httpx2.InvalidURL):
        problem = msg(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY must be an http://, https:// or socks5:// address."
        )
    except OSError as error:
        problem = msg("The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be loaded: {why}", why=error)
    raise ModelError("rejected", problem)


async def _peek(response: httpx2.Response) -> tuple[bytes, httpx2.Response]:
    """The first bytes of the body, and a response from which all of it can still be read."""
    chunks, head = response.aiter_bytes(), b""
    while len(head) < len(b"event:") and (chunk := await anext(chunks, b"")):
        head = (head + chunk).removeprefix(codecs.BOM_UTF8).lstrip()

    async def body() -> AsyncIterator[bytes]:
        yield head
        async for chunk in chunks:
            yield chunk

    return head, httpx2.Response(200, content=body(), request=response.request)


async def _read_text(response: httpx2.Response) -> str:
    await _read_into(body := bytearray(), response, MAX_EVENT_BYTES)
    if len(body) > MAX_EVENT_BYTES:
        raise _too_large(shown(str(response.url)))
    return body.decode(errors="replace")


async def _read_into(body: bytearray, response: httpx2.Response, limit: int) -> None:
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            return


def _certificate_error(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    if error is None or isinstance(error, ssl.SSLCertVerificationError):
        return error
    return _certificate_error(error.__cause__ or error.__context__)


def _too_large(url: str) -> ModelError:
    problem = msg("{url} sent more than {n} MB in one piece.", url=url, n=MAX_EVENT_BYTES // 2**20)
    return ModelError("too_large", problem)
