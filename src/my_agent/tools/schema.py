"""The schemas of tools' arguments, in the form that every provider takes."""

from typing import Any
from urllib.parse import unquote

MAX_REPEATS = 2
"""How often a definition is written out inside itself."""
MAX_REFERENCE_DEPTH = 8
MAX_NESTING = 40
MAX_NODES = 5000

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
SUBSCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems")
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


class SchemaError(Exception):
    """A schema cannot be used. The message completes "Its schema "."""


def portable(schema: Any) -> dict[str, Any]:
    """The schema with its references written out, and without the keywords that some providers refuse."""
    return _Inliner(schema).clean(schema, (), 0)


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
            elif key in SUBSCHEMA_LISTS and isinstance(value, list):
                cleaned[key] = [inner(child) for child in value]
            elif key in _NAMED and isinstance(value, dict):
                cleaned[key] = {name: inner(child) for name, child in value.items()}
            elif key not in _DROPPED and not key.startswith(("$", "x-")):
                cleaned[key] = value
        if isinstance(pattern := cleaned.get("pattern"), str) and not (pattern[:1] == "^" and pattern[-1:] == "$"):
            del cleaned["pattern"]  # llama.cpp refuses a request over an unanchored one. The tool still enforces it.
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
        # Definitions that refer to each other multiply, so as a schema grows, repeats stop first and arguments last.
        room = MAX_NODES // (100 if reference in trail else 5 if trail else 2)
        if trail.count(reference) < MAX_REPEATS and len(trail) < MAX_REFERENCE_DEPTH and self._nodes < room:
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
