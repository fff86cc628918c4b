import json

import pytest
from jsonschema import Draft202012Validator

from my_agent.mcp.schema import check_names, clean_schema
from my_agent.tools.schema import SchemaError

TEXT = {"type": "string"}


def taking(**properties):
    return {"type": "object", "properties": properties}


def test_references_are_written_out_and_keep_what_stands_beside_them():
    schema = taking(a={"$ref": "#/$defs/a~1b", "description": "mine"}, b={"$ref": "#/properties/a"})
    schema |= {"$defs": {"a/b": {"type": "string", "title": "T", "description": "theirs"}}, "$schema": "x"}
    mine = {"type": "string", "description": "mine"}
    assert clean_schema(schema) == taking(a=mine, b=mine)


def test_only_anchored_patterns_are_sent():
    anchored = TEXT | {"pattern": "^[a-z]+$"}
    schema = taking(pattern=TEXT | {"pattern": "^https?://"}, name=anchored)
    assert clean_schema(schema) == taking(pattern=TEXT, name=anchored)


def test_a_recursive_schema_is_cut_off_and_still_accepts_deep_values():
    node = taking(name=TEXT, children={"type": "array", "items": {"$ref": "#/definitions/Node"}})
    cleaned = clean_schema({"$ref": "#/definitions/Node", "definitions": {"Node": node}})
    validator = Draft202012Validator(cleaned)
    assert "$ref" not in json.dumps(cleaned)
    assert validator.is_valid({"children": [{"children": [{"children": [{"name": "deep"}]}]}]})
    assert not validator.is_valid({"children": [{"name": 1}]})


def test_definitions_that_all_refer_to_each_other_do_not_explode():
    everything = taking(**{f"p{n}": {"$ref": f"#/$defs/d{n}"} for n in range(12)})
    cleaned = clean_schema(everything | {"$defs": {f"d{n}": everything for n in range(12)}})
    assert len(cleaned["properties"]) == 12 and len(json.dumps(cleaned)) < 50_000


def test_properties_and_values_that_look_like_keywords_are_left_alone():
    schema = taking(**{"title": TEXT, "id": TEXT, "$ref": {"default": {"title": "x", "$ref": "y"}}})
    assert clean_schema(schema) == schema


def test_what_providers_insist_on_is_filled_in_and_old_spellings_are_updated():
    old = {
        "properties": {
            "list": {"type": "array"},
            "pair": {"type": "array", "items": [TEXT, TEXT]},
            "n": {"type": "number", "minimum": 0, "exclusiveMinimum": True, "required": True, "description": None},
            "word": {"pattern": r"^\p{L}+$"},
        },
        "required": ["n", "ghost"],
        "additionalProperties": False,
    }
    assert clean_schema(old) == taking(
        list={"type": "array", "items": {}},
        pair={"type": "array", "prefixItems": [TEXT, TEXT], "items": {}},
        n={"type": "number", "exclusiveMinimum": 0},
        word={"pattern": r"^\p{L}+$"},
    ) | {"required": ["n"], "additionalProperties": False}


def test_alternatives_at_the_top_become_one_object():
    options = [taking(kind={"const": kind}, **{kind: TEXT}) | {"required": [kind]} for kind in ("id", "name")]
    cleaned = clean_schema({"oneOf": options, "allOf": [taking(org=TEXT) | {"required": ["org"]}]})
    kind = {"anyOf": [{"const": "id"}, {"const": "name"}]}
    assert cleaned == taking(org=TEXT, kind=kind, id=TEXT, name=TEXT) | {"required": ["org"]}


def nested(depth):
    return taking(a=nested(depth - 1)) if depth else TEXT


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        (taking(a={"$ref": "other.json#/a"}), "outside it"),
        (taking(a={"$ref": "#/nowhere"}), "does not define"),
        (taking(a={"type": "str"}), r"not valid at \$.properties.a.type"),
        ({"type": "array"}, "does not describe an object"),
        ({"properties": []}, "does not describe an object"),
        ("none", "where a schema belongs"),
        (nested(50), "more than 40 levels"),
        (taking(a={"description": "x" * 200_000}), "larger than the limit"),
    ],
)
def test_a_schema_past_mending_is_refused_with_the_cause(schema, cause):
    with pytest.raises(SchemaError, match=cause):
        clean_schema(schema)


def test_an_argument_that_a_schema_does_not_list_is_refused_at_any_depth():
    row = {"type": "object", "properties": {"id": {}}}
    schema = clean_schema({"properties": {"rows": {"type": "array", "items": row}, "free": {"type": "object"}}})
    check_names({"rows": [{"id": 1}], "free": {"any": 1}, "dry_run": None}, schema)
    for arguments in ({"dry_run": True}, {"rows": [{"id": 1, "dry_run": True}]}):
        with pytest.raises(ValueError, match="no dry_run"):
            check_names(arguments, schema)


@pytest.mark.parametrize("schema", [{"type": "object"}, {"properties": {"a": {}}, "additionalProperties": {}}])
def test_a_schema_that_invites_other_arguments_gets_them(schema):
    assert check_names({"b": 1}, clean_schema(schema)) is None


def test_definitions_that_refer_to_each_other_leave_room_for_later_arguments():
    any_of = {"anyOf": [{"$ref": f"#/$defs/{name}"} for name in "abcdef"]}
    definitions = {name: {"type": "object", "properties": {"left": any_of, "right": any_of}} for name in "abcdef"}
    page = {"type": "object", "properties": {"size": {"type": "integer"}}}
    arguments = {"filter": any_of, "page": {"$ref": "#/$defs/page"}}
    schema = {"type": "object", "properties": arguments, "$defs": definitions | {"page": page}}
    assert clean_schema(schema)["properties"]["page"] == page
