"""The `weather` tool, on Open-Meteo."""

import re
from typing import Any

from pydantic import Field

from my_agent.models.base import Frozen
from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.models.messages import clean
from my_agent.models.tools import Effect, ToolResult, Traits
from my_agent.tools.base import Arguments, CallContext, Tool
from my_agent.tools.web.http import ask_service

ATTRIBUTION = "Weather data by Open-Meteo.com (CC BY 4.0)."

# WMO weather codes, each with the highest code that it covers.
_SKIES = {
    0: "clear",
    1: "mainly clear",
    2: "partly cloudy",
    3: "overcast",
    48: "fog",
    55: "drizzle",
    57: "freezing drizzle",
    63: "rain",
    65: "heavy rain",
    67: "freezing rain",
    77: "snow",
    82: "rain showers",
    86: "snow showers",
    95: "thunderstorm",
    99: "thunderstorm with hail",
}
_CURRENT = ("temperature_2m", "weather_code", "wind_speed_10m")
_DAILY = ("weather_code", "temperature_2m_min", "temperature_2m_max", "precipitation_sum")


class WeatherArguments(Arguments):
    location: str
    days: int | None = Field(default=None, ge=1, le=16)


class _Place(Frozen):
    name: str
    latitude: float
    longitude: float
    admin1: str | None = None
    country: str | None = None
    country_code: str | None = None

    @property
    def label(self) -> str:
        return ", ".join(dict.fromkeys(filter(None, (self.name, self.admin1, self.country))))


class _Places(Frozen):
    results: tuple[_Place, ...] = ()


class _Forecast(Frozen):
    current: dict[str, Any]
    current_units: dict[str, str]
    daily: dict[str, list[Any]]
    daily_units: dict[str, str]


class WeatherTool(Tool[WeatherArguments]):
    name = "weather"
    description = "Weather for a city or lat,lon."
    effect: Effect = "network"
    traits = Traits(kind="fetch")

    def __init__(self, config: Web) -> None:
        self._config = config

    async def run(self, args: WeatherArguments, context: CallContext) -> ToolResult:
        place, *namesakes = await self._locate(clean(args.location).replace("，", ",").strip())
        query = {
            "latitude": place.latitude,
            "longitude": place.longitude,
            "current": ",".join(_CURRENT),
            "daily": ",".join(_DAILY),
            "timezone": "auto",
            "forecast_days": args.days or 3,
        }
        forecast = await ask_service("the weather service", self._config.weather_url, query, _Forecast)
        now, units = forecast.current, forecast.current_units
        lines = [
            f"{place.label} ({place.latitude:g}, {place.longitude:g})",
            f"Now ({now.get('time')}, local time): {_sky(now)}, {_amount(now, units, 'temperature_2m')}, "
            f"wind {_amount(now, units, 'wind_speed_10m')}",
        ]
        for values in zip(*forecast.daily.values(), strict=False):
            day = dict(zip(forecast.daily, values, strict=True))
            low, high, wet = (_amount(day, forecast.daily_units, name) for name in _DAILY[1:])
            lines.append(f"{day.get('time')}: {_sky(day)}, {low} to {high}, precipitation {wet}")
        if namesakes:
            lines.append(f"Other matches: {'; '.join(other.label for other in namesakes[:3])}.")
        return ToolResult(text=clean("\n".join([*lines, ATTRIBUTION])))

    async def _locate(self, location: str) -> list[_Place]:
        if point := re.fullmatch(r"(-?\d+(?:\.\d+)?) *, *(-?\d+(?:\.\d+)?)", location):
            return [_Place(name="Coordinates", latitude=float(point[1]), longitude=float(point[2]))]
        # The service matches a place's own name, so a region or country after a comma is applied here.
        name, *regions = (part.strip() for part in location.split(","))
        if not name:
            raise ToolError("Give a place name, or latitude,longitude.")
        # Names are matched in the language that is asked for.
        query = {"name": name, "count": 20, "language": "zh" if re.search(r"[\u4e00-\u9fff]", name) else "en"}
        places = (await ask_service("the geocoding service", self._config.geocoding_url, query, _Places)).results
        if not places:
            raise ToolError(f"No place is called {name}. Try its English name, or latitude,longitude.")
        return sorted(places, key=lambda place: -sum(_lies_in(place, region) for region in regions))


def _lies_in(place: _Place, region: str) -> bool:
    names = (place.admin1, place.country, place.country_code)
    return any(name and name.casefold().startswith(region.casefold()) for name in names)


def _sky(values: dict[str, Any]) -> str:
    code = values.get("weather_code")
    known = (sky for highest, sky in _SKIES.items() if isinstance(code, int | float) and code <= highest)
    return next(known, "unknown sky")


def _amount(values: dict[str, Any], units: dict[str, str], name: str) -> str:
    return "unknown" if values.get(name) is None else f"{values[name]} {units.get(name, '')}".strip()
