"""Model prices and context windows from genai-prices, and the cost of a call."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from my_agent.models.config import Price
from my_agent.models.endpoints import Endpoint
from my_agent.providers.addresses import is_nearby
from my_agent.providers.profiles import profile_of
from my_agent.providers.reader import Counts

# US dollars for a million tokens at peak hours: input, cached input, output. genai-prices has a peak on weekends too.
_DEEPSEEK_PEAK = {
    "deepseek-flash": (0.30, 0.006, 1.20),
    "deepseek-v4-flash": (0.30, 0.006, 1.20),
    "deepseek-v4-pro": (1.32, 0.044, 3.96),
}
_CACHE_WRITE_SURCHARGE = 0.25
_CLOSED_MODELS = r"(.*/)?(gpt-\d|o\d\b|claude-|gemini-|grok-)"
"""Nobody runs these for free, so behind an unknown gateway they cost about their maker's price."""


@dataclass(frozen=True)
class Listing:
    """A model's entry in genai-prices."""

    provider: str
    model: str
    window: int | None


def may_be_listed(endpoint: Endpoint) -> bool:
    """Whether `find_listing` is worth importing the library for."""
    if endpoint.provider == "deepseek" and endpoint.model in _DEEPSEEK_PEAK:
        return False
    return bool(_sources(endpoint)) and not (endpoint.price and endpoint.window_is_set)


def find_listing(endpoint: Endpoint) -> Listing | None:
    """The model's entry in genai-prices. The first call takes about half a second, so use a thread."""
    from genai_prices import Usage, calc_price

    for url, model in _sources(endpoint):
        try:
            found = calc_price(Usage(), model, provider_api_url=url)
        except LookupError:
            continue
        return Listing(found.provider.id, model, found.model.context_window)
    return None


def _sources(endpoint: Endpoint) -> list[tuple[str | None, str]]:
    """The service's address, if it is known, and the model's name there; the likeliest first."""
    profile, sources = profile_of(endpoint.provider), list[tuple[str | None, str]]()
    if endpoint.base_url.startswith("https:") and not is_nearby(endpoint.base_url):
        sources.append((endpoint.base_url, endpoint.model))
    if profile.hosts and profile.base_url:
        sources.append((profile.base_url, endpoint.model))
    if re.match(_CLOSED_MODELS, endpoint.model):
        sources.append((None, endpoint.model.rpartition("/")[2]))
    return sources


def cost_of(endpoint: Endpoint, listing: Listing | None, counts: Counts, now: datetime) -> float | None:
    if price := price_of(endpoint, now):
        fresh = max(0, counts.prompt - counts.cached) + counts.cache_written * _CACHE_WRITE_SURCHARGE
        cached_price = price.input if price.cached is None else price.cached
        return (fresh * price.input + counts.cached * cached_price + counts.output * price.output) / 1e6
    if counts.cost is not None and profile_of(endpoint.provider).reports_cost:
        return counts.cost
    if listing is None:
        return None
    from genai_prices import Usage, calc_price

    cached, written, output = (max(0, count) for count in (counts.cached, counts.cache_written, counts.output))
    usage = Usage(
        input_tokens=max(counts.prompt, cached + written),
        cache_read_tokens=cached,
        cache_write_tokens=written,
        output_tokens=output,
    )
    found = calc_price(usage, listing.model, provider_id=listing.provider, genai_request_timestamp=now)
    return float(found.total_price)


def price_of(endpoint: Endpoint, now: datetime) -> Price | None:
    """The user's own price, or DeepSeek's."""
    if endpoint.price or endpoint.provider != "deepseek" or endpoint.model not in _DEEPSEEK_PEAK:
        return endpoint.price
    now = now.astimezone(UTC)
    # China's public holidays are off-peak too; they are counted as peak, so a cost limit errs on the safe side.
    peak = now.weekday() < 5 and (1 <= now.hour < 4 or 6 <= now.hour < 10)
    fresh, cached, output = (dollars if peak else dollars / 2 for dollars in _DEEPSEEK_PEAK[endpoint.model])
    return Price(input=fresh, cached=cached, output=output)
