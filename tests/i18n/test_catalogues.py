import argparse
import ast
import errno
import inspect
import json
import os
import re
from functools import cache
from pathlib import Path
from string import Formatter

import my_agent
from my_agent.i18n import LOCALES, languages
from my_agent.models.states import Reason, State
from my_agent.view.wording import state_name

SOURCE = Path(my_agent.__file__).parent
CHINESE = json.loads((LOCALES / "zh.json").read_bytes())


@cache
def syntax():
    return {path: list(ast.walk(ast.parse(path.read_bytes()))) for path in SOURCE.rglob("*.py")}


def texts(node, nodes):
    """The literals that an expression can be, through conditions and the variables of its file."""
    if isinstance(node, ast.IfExp):
        return [*texts(node.body, nodes), *texts(node.orelse, nodes)]
    if isinstance(node, ast.Name):
        earlier = [n for n in nodes if isinstance(n, ast.Assign) and 0 < node.lineno - n.end_lineno < 3]
        return [text for n in earlier if ast.unparse(n.targets[0]) == node.id for text in texts(n.value, ())]
    return [node.value] if isinstance(node, ast.Constant) else []


@cache
def calls():
    """Each call of `tr` or `msg`, as its place, its node and its templates."""
    return [
        (f"{path.relative_to(SOURCE)}:{node.lineno}", node, texts(node.args[0], nodes))
        for path, nodes in syntax().items()
        for node in nodes
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("tr", "msg")
    ]


def placeholders(text):
    return sorted({(name, spec) for _, name, spec, _ in Formatter().parse(text) if name is not None})


def has_words(template):
    return any(re.search("[A-Za-z]", fixed) for fixed, *_ in Formatter().parse(template))


def strings_of_the_pages():
    pages = "".join(path.read_text() for path in SOURCE.rglob("*.html"))
    return re.findall(r'\btr\("([^"]+)"', pages)


def test_every_template_has_a_chinese_entry():
    used = [(place, text) for place, _, templates in calls() for text in templates if has_words(text)]
    assert len(used) > 500
    assert [(place, text) for place, text in used if text not in CHINESE] == []
    assert [text for text in strings_of_the_pages() if text not in CHINESE] == []


def test_every_template_is_given_its_values_by_name():
    for place, call, templates in calls():
        assert not isinstance(call.args[0], ast.JoinedStr), f"{place} formats before it translates"
        given = {keyword.arg for keyword in call.keywords}
        if given and None not in given:
            assert {name for text in templates for name, _ in placeholders(text)} <= given, place


def test_every_entry_is_used():
    def constants(nodes):
        return {node.value for node in nodes if isinstance(node, ast.Constant)}

    used = {*strings_of_the_pages(), *map(state_name, State), *(f"reason:{reason}" for reason in Reason)}
    used.update(*map(constants, syntax().values()))
    json.loads((SOURCE / "demo/recording.json").read_bytes(), object_hook=lambda d: used.update(map(str, d.values())))
    from_python = {*map(os.strerror, errno.errorcode), *constants(ast.walk(ast.parse(inspect.getsource(argparse))))}
    assert sorted(CHINESE.keys() - used - from_python) == []


def test_the_code_that_writes_the_log_translates_nothing():
    writers = ("agent", "context", "copies", "models", "proof", "providers", "shell", "state", "store", "tools")
    assert [
        str(path.relative_to(SOURCE))
        for path, nodes in syntax().items()
        for node in nodes
        if path.relative_to(SOURCE).parts[0] in writers
        and isinstance(node, ast.alias)
        and node.name in ("tr", "display")
    ] == []


def test_every_reason_for_stopping_is_named_in_chinese():
    assert [reason for reason in Reason if f"reason:{reason}" not in CHINESE] == []


def test_every_state_is_named_in_chinese():
    assert [state for state in State if state_name(state) not in CHINESE] == []


def test_chinese_entries_have_the_same_placeholders():
    assert [english for english, chinese in CHINESE.items() if placeholders(english) != placeholders(chinese)] == []


def test_languages_are_found_in_the_folder():
    assert languages() == ["en", "zh"]


def test_the_catalogue_is_sorted_and_has_no_key_twice():
    keys = [key for key, _ in json.loads((LOCALES / "zh.json").read_bytes(), object_pairs_hook=list)]
    assert keys == sorted(set(keys))
