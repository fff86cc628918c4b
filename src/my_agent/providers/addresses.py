"""Normalising base URLs, and choosing the proxy for one."""

import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

from my_agent.i18n import msg
from my_agent.models.config import Wire
from my_agent.models.errors import UsageError

_PASTED_ENDPOINT = re.compile(r"/(chat/completions|responses|messages|models)$")
_WIRE_OF_PATH: dict[str, Wire] = {"responses": "responses", "messages": "anthropic", "anthropic": "anthropic"}


def tidy(base_url: str) -> tuple[str, Wire | None]:
    """The URL without a pasted endpoint, and the wire that its path gives away, if any."""
    try:
        parts = urlsplit(base_url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError as error:
        raise UsageError(f"base_url is not a valid URL: {error}") from None
    if not usable or re.search(r"\s", base_url.strip()):
        raise UsageError(msg("base_url must be an http:// or https:// address, such as http://localhost:11434/v1"))
    if parts.username or parts.password:
        raise UsageError("base_url must not hold a user name or password; put the key in LLM_API_KEY")
    path = parts.path.rstrip("/")
    wire = _WIRE_OF_PATH.get(path.rpartition("/")[2])
    return parts._replace(path=_PASTED_ENDPOINT.sub("", path), fragment="").geturl(), wire


def url_for(base_url: str, path: str) -> str:
    """Append `path`, keeping a query such as Azure's `api-version`."""
    parts = urlsplit(base_url)
    return parts._replace(path=parts.path + path).geturl()


def shown(url: str) -> str:
    return url.partition("?")[0]  # A query may hold a secret.


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def is_loopback(url: str) -> bool:
    host = host_of(url)
    address = _address(host)
    return (address.is_loopback or address.is_unspecified) if address else host.rpartition(".")[2] == "localhost"


def is_nearby(url: str) -> bool:
    """Whether it is on this machine or its private network, where servers often run without a key."""
    host = host_of(url)
    address = _address(host)
    return address.is_private if address else "." not in host or host.endswith((".localhost", ".local", ".internal"))


def proxy_for(url: str) -> str | None:
    """The proxy that the environment or the system names for `url`. Loopback never has one."""
    if is_loopback(url):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or _is_excepted(host_of(url), proxies.get("no", "")) or proxy_bypass(parts.netloc):
        return None
    # VPN clients write `socks://`, which httpx2 does not know.
    return re.sub(r"^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"


def _is_excepted(host: str, no_proxy: str) -> bool:
    """Whether NO_PROXY names it in a form that urllib lacks: a range, `*.domain`, or `*` among other entries."""
    address = _address(host)
    for entry in no_proxy.lower().replace(",", " ").split():
        if entry == "*" or (entry.startswith("*.") and f".{host}".endswith(entry[1:])):
            return True
        with suppress(ValueError):
            if address and address in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
    return False


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
