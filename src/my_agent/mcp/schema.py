"""MCP input schemas, rewritten so that providers accept them. One refused schema fails every request."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from my_agent.tools.base import drop_loose_pattern, refuse_unknown

MAX_REPEATS = 2
"""How often a definition is written out inside itself."""
MAX_REFERENCE_DEPTH = 8
MAX_NESTING = 40
MAX_NODES = 5000
MAX_BYTES = 100_000

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_MANY = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED = ("properties", "patternProperties", "dependentSchemas")
_DROPPED = (
    "definitions",
    "title",
    "id",
    "additionalItems",
    "unevaluatedProperties",
    "unevaluatedItems",
    "discriminator",
)


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: Any


class SchemaError(Exception):
    """A schema cannot be used. The message completes "Its schema "."""


def clean_schema(schema: Any) -> dict[str, Any]:
    """An object schema with no references. The server still validates calls against its own."""
    from jsonschema import Draft202012Validator

    inlined = _Inliner(schema).clean(schema, (), 0)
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
        is_open = schema.keys() & {"patternProperties", "dependentSchemas", "if", *_MANY}
        if not is_open and schema.get("additionalProperties", False) is False:
            refuse_unknown(value, schema["properties"])
        for name, inner in schema["properties"].items():
            check_names(value.get(name), inner)


class _Inliner:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._nodes = 0

    def clean(self, node: Any, trail: tuple[str, ...], depth: int) -> dict[str, Any]:
        self._nodes += 1
        if depth > MAX_NESTING or self._nodes > MAX_NODES:
            raise SchemaError(f"has more than {MAX_NESTING} levels or {MAX_NODES:,} parts")
        if isinstance(node, bool):
            return {} if node else {"not": {}}
        if not isinstance(node, dict):
            raise SchemaError(f"has {str(node)[:40]!r} where a schema belongs")

        def inner(child: Any) -> dict[str, Any]:
            return self.clean(child, trail, depth + 1)

        cleaned = self._follow(node["$ref"], trail, depth) if "$ref" in node else {}
        for key, value in _modern(node).items():
            if key in _ONE and not (key == "additionalProperties" and isinstance(value, bool)):
                cleaned[key] = inner(value)
            elif key in _MANY and isinstance(value, list):
                cleaned[key] = [inner(child) for child in value]
            elif key in _NAMED and isinstance(value, dict):
                cleaned[key] = {name: inner(child) for name, child in value.items()}
            elif key not in _DROPPED and not key.startswith(("$", "x-")):
                cleaned[key] = value
        drop_loose_pattern(cleaned)
        kind = cleaned.get("type")
        if "array" in (kind if isinstance(kind, list) else [kind]):
            cleaned.setdefault("items", {})  # OpenAI refuses an array without it.
        return cleaned

    def _follow(self, reference: Any, trail: tuple[str, ...], depth: int) -> dict[str, Any]:
        if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
            raise SchemaError(f"refers to {reference!r}, which is outside it")
        target: Any = self._root
        try:
            for token in unquote(reference).split("/")[1:]:
                target = target[int(token) if isinstance(target, list) else token.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            raise SchemaError(f"refers to {reference!r}, which it does not define") from None
        # Definitions that refer to each other multiply, so a schema that is already large stops expanding.
        if trail.count(reference) < MAX_REPEATS and len(trail) < MAX_REFERENCE_DEPTH and self._nodes < MAX_NODES // 5:
            return self.clean(target, (*trail, reference), depth + 1)
        return {key: target[key] for key in ("type", "description") if isinstance(target, dict) and key in target}


def _modern(node: dict[str, Any]) -> dict[str, Any]:
    """Older drafts' spellings, as draft 2020-12 has them."""
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    if not isinstance(node.get("required", []), list):
        del node["required"]
    return {key: value for key, value in node.items() if value is not None or key in ("const", "default")}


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
