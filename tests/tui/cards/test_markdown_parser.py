import pytest

from my_agent.tui.cards.markdown import parse


def shown(text):
    return ["".join(child.content for child in token.children) for token in parse(text) if token.children]


@pytest.mark.parametrize("text", ["Edit src/__init__.py", "w*h*3 bytes", "2*3*4", "a**2 + b**2"])
def test_code_outside_backticks_keeps_its_characters(text):
    assert shown(text) == [text]


def test_emphasis_stays_emphasis():
    assert shown("*one* **two** __three words__ 用Python**很快**") == ["one two three words 用Python很快"]


def test_a_bar_in_code_ends_no_cell_and_a_fence_is_left_alone():
    table = "| a | b |\n|---|---|\n| `str | None` | needed |"
    assert shown(table) == ["a", "b", "str | None", "needed"]
    assert parse(f"```\n{table}\n```")[0].content == f"{table}\n"


def test_emphasis_may_touch_a_word():
    assert shown("用Python**3.12**版本 API**v2**") == ["用Python3.12版本 APIv2"]


@pytest.mark.parametrize(
    ("row", "cells"),
    [("``x`` | ``y``", ["x", "y"]), ("a ` mark | `y`", ["a ` mark", "y"]), ("``x | `z` `` | `y`", ["x | `z` ", "y"])],
)
def test_backticks_in_two_cells_do_not_join_them(row, cells):
    assert shown(f"| ``a`` | ``b`` |\n|---|---|\n| {row} |") == ["a", "b", *cells]
