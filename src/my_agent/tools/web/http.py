"""HTTP for the web tools: bounded in time and size, with failures that a model can act on."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from my_agent.models.errors import ToolError, explain
from my_agent.providers.addresses import proxy_for

M = TypeVar("M", bound=BaseModel)

SECONDS = 30.0
MAX_BODY_BYTES = 5_000_000
USER_AGENT = "Mozilla/5.0 (compatible; my-agent)"


@asynccontextmanager
async def fetching(url: str) -> AsyncIterator[None]:
    """One deadline for all that is done inside, so that a server cannot hold a call by dripping bytes."""
    try:
        async with asyncio.timeout(SECONDS):
            yield
    except TimeoutError:
        raise ToolError(f"{url} did not answer within {SECONDS:g} seconds.") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise ToolError(f"Cannot fetch {url}: {error or type(error).__name__}") from None


def client_for(url: httpx2.URL) -> httpx2.AsyncClient:
    transport = httpx2.AsyncHTTPTransport(proxy=proxy_for(str(url)))
    return httpx2.AsyncClient(transport=transport, timeout=None, headers={"User-Agent": USER_AGENT})


async def read_body(response: httpx2.Response) -> tuple[bytes, bool]:
    """The start of the body, unpacked, and whether there was more."""
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            return bytes(body[:MAX_BODY_BYTES]), True
    return bytes(body), False


async def ask_service(service: str, address: str, params: dict[str, Any], reply: type[M], if_forbidden: str = "") -> M:
    """Call a JSON service. The user chose its address, so it may be a private one."""
    async with fetching(service):
        url = httpx2.URL(address).copy_merge_params(params)
        async with client_for(url) as client, client.stream("GET", url, follow_redirects=True) as response:
            body, cut = await read_body(response)
    if cut:
        raise ToolError(f"The reply of {service} is larger than {MAX_BODY_BYTES:,} bytes.")
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        data = None
    if not response.is_success:
        reason = data.get("reason") if isinstance(data, dict) else None
        problem = f"HTTP {response.status_code} from {service}: {str(reason or response.reason_phrase)[:300]}."
        raise ToolError(f"{problem} {if_forbidden}".rstrip() if response.status_code == 403 else problem)
    try:
        return reply.model_validate(data)
    except ValidationError as error:
        problem = "it is not JSON" if data is None else explain(error)[:300]
        raise ToolError(f"Cannot use the reply of {service}: {problem}.") from None
