"""The `web_search` tool."""

import asyncio

from my_agent.models.base import Frozen
from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.models.tools import Effect, ToolResult, Traits
from my_agent.tools.base import Arguments, CallContext, Tool
from my_agent.tools.web.http import ask_service, fetching

MAX_RESULTS = 8
MAX_QUERY_CHARS = 1000
FIELD_CHARS = 500


class WebSearchArguments(Arguments):
    query: str


class _Hit(Frozen):
    url: str | None = None
    title: str | None = None
    content: str | None = None


class _SearxngReply(Frozen):
    results: list[_Hit]
    unresponsive_engines: list[list[str]] | None = None


class WebSearchTool(Tool[WebSearchArguments]):
    name = "web_search"
    description = "Search the web."
    effect: Effect = "network"
    traits = Traits(kind="fetch")

    def __init__(self, config: Web) -> None:
        self._config = config

    async def run(self, args: WebSearchArguments, context: CallContext) -> ToolResult:
        query = clean(args.query).strip()
        if not 0 < len(query) <= MAX_QUERY_CHARS:
            raise ToolError(f"The query must have 1 to {MAX_QUERY_CHARS:,} characters.")
        if self._config.search_url:
            hits = await _ask_searxng(self._config.search_url, query)
        else:
            async with fetching("the search engines"):
                hits = await asyncio.to_thread(_ask_ddgs, query)
        entries = [
            f"{number}. {_one_line(hit.title)}\n{_one_line(hit.url)}\n{_one_line(hit.content)}".strip()
            for number, hit in enumerate([hit for hit in hits if hit.url][:MAX_RESULTS], 1)
        ]
        return ToolResult(text="\n\n".join(entries) or "No results.")


async def _ask_searxng(address: str, query: str) -> list[_Hit]:
    base, mark, params = address.partition("?")
    endpoint = f"{base.rstrip('/').removesuffix('/search')}/search{mark}{params}"
    advice = "SearXNG needs json among search.formats in its settings.yml."
    reply = await ask_service("the search service", endpoint, {"q": query, "format": "json"}, _SearxngReply, advice)
    if not reply.results and reply.unresponsive_engines:
        failures = "; ".join(": ".join(engine) for engine in reply.unresponsive_engines)
        raise ToolError(f"No results, and some engines failed: {_one_line(failures)}.")
    return reply.results


def _ask_ddgs(query: str) -> list[_Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        found = DDGS().text(query, max_results=MAX_RESULTS)
    except DDGSException as error:
        # An empty result is an exception too, and looks the same as engines that turned the request away.
        raise ToolError(
            f"The search gave nothing: {_one_line(str(error))} Try other words; if that fails too, the user can name "
            "a SearXNG service in the setting web.search_url."
        ) from None
    return [_Hit(url=hit.get("href"), title=hit.get("title"), content=hit.get("body")) for hit in found]


def _one_line(text: str | None) -> str:
    return clean(" ".join((text or "").split())[:FIELD_CHARS])
