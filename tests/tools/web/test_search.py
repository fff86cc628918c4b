import pytest
from ddgs.ddgs import DDGS
from ddgs.results import TextResult

from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.tools.web.search import WebSearchTool
from tests.support.file_tools import use
from tests.support.website import Website


class FakeEngine:
    """Stands in for the engines that ddgs scrapes; the rest of the library is real."""

    name = provider = "fake"

    def search(self, query, **_):
        return [TextResult(title="Guide", href="https://docs.test/", body=f"On {query}")] if query == "tea" else []


@pytest.fixture
def site():
    with Website() as site:
        yield site


async def search(address, query="茶 & tea"):
    return (await use(WebSearchTool(Web(search_url=address)), query=query)).text


@pytest.mark.parametrize("suffix", ["", "/", "/search", "/search?language=zh"])
async def test_searxng_results_are_listed(site, suffix):
    hit = {"url": "https://docs.test/", "title": "Guide", "content": "two\nlines " + "x" * 9000}
    site.page("/search", {"results": [{"url": "https://docs.test/bare", "content": None}] + [hit] * 30})
    text = await search(site.url + suffix)
    assert "2. Guide\nhttps://docs.test/\ntwo lines x" in text and "9. " not in text and len(text) < 5000
    assert (site.requests[0]["q"], site.requests[0]["format"]) == ("茶 & tea", "json")


async def test_finding_nothing_is_not_a_failure(site):
    site.page("/search", {"results": [], "unresponsive_engines": []})
    assert await search(site.url) == "No results."


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"status": 403}, r"search\.formats"),
        ({"status": 429}, "HTTP 429"),
        ({"body": "<html>"}, "not JSON"),
        ({"body": {"hits": []}}, "results: Field required"),
        ({"body": {"results": [], "unresponsive_engines": [["bing", "timeout"]]}}, "bing: timeout"),
    ],
)
async def test_a_failing_service_is_explained(site, page, message):
    site.page("/search", **page)
    with pytest.raises(ToolError, match=message):
        await search(site.url)


async def test_an_empty_query_is_not_sent(site):
    with pytest.raises(ToolError, match="must have 1 to"):
        await search(site.url, " ")
    assert not site.requests


async def test_without_a_service_the_library_searches(monkeypatch):
    monkeypatch.setattr(DDGS, "_get_engines", lambda *_: [FakeEngine()])
    assert await search(None, "tea") == "1. Guide\nhttps://docs.test/\nOn tea"
    with pytest.raises(ToolError, match=r"No results found.*web\.search_url"):
        await search(None, "nothing")
