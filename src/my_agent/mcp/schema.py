"""MCP input schemas, rewritten so that providers accept them. One refused schema fails every request."""

import json
from dataclasses import dataclass
from typing import Any

from my_agent.tools.base import refuse_unknown
from my_agent.tools.schema import SUBSCHEMA_LISTS, SchemaError, portable

MAX_BYTES = 100_000


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: Any


def clean_schema(schema: Any) -> dict[str, Any]:
    """An object schema with no references. The server still validates calls against its own."""
    from jsonschema import Draft202012Validator

    inlined = portable(schema)
    cleaned = _as_object(inlined)
    if "properties" not in inlined and not cleaned["properties"]:  # Or it would read as taking no arguments.
        cleaned.setdefault("additionalProperties", True)
    if len(json.dumps(cleaned)) > MAX_BYTES:
        raise SchemaError(f"is larger than the limit of {MAX_BYTES:,} bytes")
    if problem := next(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(cleaned), None):
        raise SchemaError(f"is not valid at {problem.json_path}: {problem.message[:200]}")
    return cleaned


def check_names(value: Any, schema: dict[str, Any]) -> None:
    """Raise ValueError for a name that the schema neither lists nor invites: most servers would drop it unsaid."""
    if isinstance(value, list) and "prefixItems" not in schema:
        for item in value:
            check_names(item, schema.get("items", {}))
    elif isinstance(value, dict) and "properties" in schema:
        is_open = schema.keys() & {"patternProperties", "dependentSchemas", "if", *SUBSCHEMA_LISTS}
        if not is_open and schema.get("additionalProperties", False) is False:
            refuse_unknown(value, schema["properties"])
        for name, inner in schema["properties"].items():
            check_names(value.get(name), inner)


def _as_object(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema as the plain object that providers want, with alternatives at the top merged."""
    properties, required = schema.get("properties", {}), list(schema.get("required", ()))
    if schema.get("type") not in (None, "object", ["object", "null"]) or not isinstance(properties, dict):
        raise SchemaError("does not describe an object")
    for key in ("allOf", "anyOf", "oneOf"):
        options = schema.get(key)
        for option in map(_as_object, options if isinstance(options, list) else ()):
            for name, wanted in option["properties"].items():
                if properties.setdefault(name, wanted) != wanted:
                    properties[name] = {"allOf" if key == "allOf" else "anyOf": [properties[name], wanted]}
            required += option.get("required", ()) if key == "allOf" else ()
    merged = ("allOf", "anyOf", "oneOf", "not", "enum", "required")
    plain = {key: value for key, value in schema.items() if key not in merged}
    needed = [name for name in properties if name in required]
    return plain | {"type": "object", "properties": properties} | ({"required": needed} if needed else {})
