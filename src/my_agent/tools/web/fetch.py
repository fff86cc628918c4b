"""The `web_fetch` tool, which refuses private addresses but for the servers of the agent's own jobs."""

import asyncio
import re
import socket
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

import httpx2
from pydantic import NonNegativeInt

from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.models.tools import Effect, ToolResult, Traits
from my_agent.tools.base import Arguments, CallContext, Tool
from my_agent.tools.web.http import MAX_BODY_BYTES, client_for, fetching, read_body
from my_agent.workspace.document import first_fit

MAX_REDIRECTS = 10
PAGE_BYTES = 40_000
CONNECT_SECONDS = 8.0

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
# Each name of this machine, with the addresses that a server which it means may be bound to.
_THIS_MACHINE = {
    **dict.fromkeys(("localhost", *_WILDCARDS), ("127.0.0.1", "::1", *_WILDCARDS)),
    "127.0.0.1": ("127.0.0.1", *_WILDCARDS),
    "::1": ("::1", "::"),
}
_NAT64 = IPv6Network("64:ff9b::/96")
_TEXTUAL = re.compile(r"text/.*|.*(json|xml|javascript|yaml|toml|x-sh)|application/octet-stream|")


class WebFetchArguments(Arguments):
    url: str
    offset: NonNegativeInt = 0


class WebFetchTool(Tool[WebFetchArguments]):
    name = "web_fetch"
    description = "Read a web page as text."
    effect: Effect = "network"
    traits = Traits(kind="fetch", quiet=True)

    def __init__(self, config: Web, listening: Callable[[], set[tuple[str, int]]] = set) -> None:
        self._config = config
        self._listening = listening

    async def run(self, args: WebFetchArguments, context: CallContext) -> ToolResult:
        address = args.url.strip()
        async with fetching(address):
            url = httpx2.URL(address if re.match(r"[a-zA-Z][\w+.-]*:(?!\d)", address) else f"https://{address}")
            if url.host in _THIS_MACHINE and "://" not in address:
                url = url.copy_with(scheme="http")
            local = True
            for _ in range(MAX_REDIRECTS + 1):
                local = local and url.host in _THIS_MACHINE  # A page from elsewhere may not lead to a job's server.
                response, body, cut = await self._get(url, local)
                if not response.has_redirect_location:
                    break
                url = url.join(response.headers["location"])
            else:
                raise ToolError(f"{address} redirects more than {MAX_REDIRECTS} times.")
        text = clean(await asyncio.to_thread(_as_text, response, body, cut, str(url)))
        if not response.is_success:
            raise ToolError(f"HTTP {response.status_code} from {url}. {text[:500]}".strip())
        if args.offset and args.offset >= len(text):
            raise ToolError(f"offset {args.offset} is past the end: the page has {len(text)} characters.")
        shown = text[args.offset :].encode()[:PAGE_BYTES].decode(errors="ignore")
        lines = [f"[{url}]", shown or "[The page has no text. It may need JavaScript, which is not run.]"]
        if (end := args.offset + len(shown)) < len(text):
            lines.append(f"[Cut at character {end} of {len(text)}. Continue with offset={end}.]")
        if cut:
            lines.append(f"[Only the first {MAX_BODY_BYTES:,} bytes were downloaded.]")
        return ToolResult(text="\n".join(lines))

    async def _get(self, url: httpx2.URL, local: bool) -> tuple[httpx2.Response, bytes, bool]:
        if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) <= 65535:
            raise ToolError(f"{url} is not an http or https address.")
        if self._config.allow_private:
            return await _download(url, url)
        if local:
            port = url.port or (443 if url.scheme == "https" else 80)
            listening = await asyncio.to_thread(self._listening)
            for bound in _THIS_MACHINE[url.host]:
                if (bound, port) in listening:
                    return await _download(url, url.copy_with(host=_WILDCARDS.get(bound, bound)))
        *others, last = await public_addresses(url.raw_host.decode())
        for address in others:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return await _download(url, url.copy_with(host=address))
        return await _download(url, url.copy_with(host=last))


async def _download(url: httpx2.URL, destination: httpx2.URL) -> tuple[httpx2.Response, bytes, bool]:
    """Connect to `destination`, but ask for, and check the certificate of, the host in `url`."""
    async with (
        client_for(url) as client,
        client.stream(
            "GET",
            destination,
            headers={"Host": url.netloc.decode(), "Accept": "text/html, text/markdown, text/plain, */*;q=0.5"},
            extensions={"sni_hostname": url.raw_host.decode()},
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        ) as response,
    ):
        if response.has_redirect_location:
            return response, b"", False
        if response.is_success and not _TEXTUAL.fullmatch(_media_type(response)):
            raise ToolError(f"{url} is {_media_type(response)}, not text.")
        return response, *await read_body(response)


def _media_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _as_text(response: httpx2.Response, body: bytes, cut: bool, url: str) -> str:
    from bs4 import ParserRejectedMarkup

    from my_agent.tools.web.html_text import to_markdown

    if not body:
        return ""
    is_html = "html" in _media_type(response) or (not _media_type(response) and body.lstrip().startswith(b"<"))
    if cut:
        # Half a character at the end would rule out the true encoding. No character holds one of these bytes.
        body = body[: max(body.rfind(b"\n"), body.rfind(b" "), body.rfind(b"<"))]
    declared = [response.charset_encoding] if response.charset_encoding else []
    text = first_fit(body, declared, is_html).unicode_markup or ""
    if "\0" in text[:8000]:
        raise ToolError(f"{url} is binary data, not text.")
    try:
        return to_markdown(text, url) if is_html else text
    except ParserRejectedMarkup:
        raise ToolError(f"The HTML of {url} is too broken to read.") from None


def is_public(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        # These forms reach the IPv4 address that they carry.
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
        if carried is not None:
            return is_public(str(carried))
        if address.is_site_local:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


async def public_addresses(host: str) -> list[str]:
    """What `host` resolves to. Connect to these and not to the name, whose next answer may differ."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        raise ToolError(f"Cannot find the host {host}: {error.strerror}.") from None
    addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
    for address in addresses:
        if not is_public(address):
            raise ToolError(
                f"Refused: {host} is at a private address ({address}). Of those, only a server that one of your jobs "
                "runs can be read, once it listens. The user can allow all with the setting web.allow_private."
            )
    return addresses
