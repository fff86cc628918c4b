import pytest

from my_agent.models.config import Web
from my_agent.models.errors import ToolError
from my_agent.tools.web.weather import WeatherTool
from tests.support.file_tools import use
from tests.support.website import Website

PLACES = [
    {"name": "Paris", "latitude": 48.85, "longitude": 2.35, "admin1": "Île-de-France", "country": "France"},
    {"name": "Paris", "latitude": 33.66, "longitude": -95.56, "admin1": "Texas", "country": "United States"},
]
FORECAST = {
    "current_units": {"time": "iso8601", "temperature_2m": "°C", "wind_speed_10m": "km/h"},
    "current": {"time": "2026-05-01T12:00", "temperature_2m": 0.0, "weather_code": 0, "wind_speed_10m": 7.2},
    "daily_units": {"temperature_2m_min": "°C", "temperature_2m_max": "°C", "precipitation_sum": "mm"},
    "daily": {
        "time": ["2026-05-01", "2026-05-02"],
        "weather_code": [61, None],
        "temperature_2m_min": [-1.5, 2.0],
        "temperature_2m_max": [8.0, 9.0],
        "precipitation_sum": [3.4, None],
    },
}


@pytest.fixture
def site():
    with Website() as site:
        site.page("/places", {"results": PLACES})
        site.page("/forecast", FORECAST)
        yield site


async def weather(site, location, **more):
    config = Web(geocoding_url=f"{site.url}/places", weather_url=f"{site.url}/forecast")
    return (await use(WeatherTool(config), location=location, **more)).text


async def test_a_place_gets_its_forecast_with_units_and_attribution(site):
    assert (await weather(site, "Paris", days=2)).split("\n") == [
        "Paris, Île-de-France, France (48.85, 2.35)",
        "Now (2026-05-01T12:00, local time): clear, 0.0 °C, wind 7.2 km/h",
        "2026-05-01: rain, -1.5 °C to 8.0 °C, precipitation 3.4 mm",
        "2026-05-02: unknown sky, 2.0 °C to 9.0 °C, precipitation unknown",
        "Other matches: Paris, Texas, United States.",
        "Weather data by Open-Meteo.com (CC BY 4.0).",
    ]
    assert site.requests[1].items() >= {"latitude": "48.85", "timezone": "auto", "forecast_days": "2"}.items()


async def test_a_region_chooses_among_namesakes(site):
    await weather(site, "Paris, texas")
    assert (site.requests[0]["name"], site.requests[1]["longitude"]) == ("Paris", "-95.56")


async def test_a_chinese_name_is_looked_up_in_chinese(site):
    await weather(site, "巴黎，法国")
    assert (site.requests[0]["name"], site.requests[0]["language"]) == ("巴黎", "zh")


async def test_coordinates_need_no_look_up(site):
    await weather(site, "39.9, -116.4")
    assert [request.get("longitude") for request in site.requests] == ["-116.4"]


async def test_an_unknown_place_is_named(site):
    site.page("/places", {"generationtime_ms": 0.4})
    with pytest.raises(ToolError, match="No place is called Atlantis"):
        await weather(site, "Atlantis")


async def test_the_services_own_reason_is_passed_on(site):
    site.page("/forecast", {"error": True, "reason": "Latitude is out of range"}, status=400)
    with pytest.raises(ToolError, match=r"HTTP 400.*Latitude is out of range"):
        await weather(site, "100,0")
