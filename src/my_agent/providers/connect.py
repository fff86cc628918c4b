"""Creating the model for an endpoint."""

import importlib

from my_agent.models.endpoints import Endpoint
from my_agent.ports import Model
from my_agent.providers.anthropic_messages import AnthropicWire
from my_agent.providers.chat import ChatWire
from my_agent.providers.responses import ResponsesWire
from my_agent.providers.text_protocol import TextWire


def connect(endpoint: Endpoint) -> Model:
    """The model for `endpoint`. Its first call imports the HTTP client and opens the connection."""
    if endpoint.wire == "anthropic":
        return AnthropicWire(endpoint)
    if endpoint.wire == "responses":
        return ResponsesWire(endpoint)
    return TextWire(endpoint) if endpoint.wire == "text" else ChatWire(endpoint)


def preload() -> None:
    """Import what the first call needs. It blocks, so a front end runs it in a thread."""
    importlib.import_module("my_agent.providers.transport")
    importlib.import_module("httpcore2")  # httpx2 leaves this until it opens a transport.
