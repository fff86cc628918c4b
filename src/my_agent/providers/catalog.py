"""The models that a provider offers, cached on disk."""

import hashlib
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from my_agent.models.base import Frozen
from my_agent.models.errors import ModelError
from my_agent.ports import Model

FRESH_SECONDS = 4 * 3600


class _Listing(Frozen):
    version: Literal[1] = 1
    time: float
    models: list[str]


async def list_models(model: Model, cache_dir: Path, refresh: bool = False) -> list[str]:
    """The models' names. Raises `ModelError`, unless the provider is only unavailable and a list is cached."""
    endpoint = model.endpoint
    # Another key may see other models.
    digest = hashlib.sha256(repr((endpoint.provider, endpoint.base_url, endpoint.key)).encode()).hexdigest()
    path = cache_dir / f"models-{digest[:16]}.json"
    cached = None
    if not refresh:
        with suppress(OSError, ValueError):
            cached = _Listing.model_validate_json(path.read_bytes())
    if cached and 0 <= time.time() - cached.time < FRESH_SECONDS:
        return cached.models
    try:
        models = await model.list_models()
    except ModelError as error:
        if cached and error.fault == "unavailable":
            return cached.models
        raise
    if models:
        with suppress(OSError):  # Without a cache the next listing is slower, no more.
            cache_dir.mkdir(parents=True, exist_ok=True)
            path.write_text(_Listing(time=time.time(), models=models).model_dump_json(), encoding="utf-8")
    return models
