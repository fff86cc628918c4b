from my_agent.proof.reach.changed import whole_functions
from my_agent.proof.versions import ChangedFile


def function(name, lines):
    return f"function {name}() {{\n" + "".join(f"  {name}{n}();\n" for n in range(lines)) + "  if (a) {\n  }\n}\n"


def test_a_function_added_between_two_does_not_bring_in_the_one_before():
    first, second, third = (function(name, 20) for name in ("first", "second", "third"))
    old, new = f"one();\n{first}\n{third}two();\n", f"uno();\n{first}\n{second}\n{third}dos();\n"
    assert "first" not in whole_functions(ChangedFile("a.js", old.encode(), new.encode()))


def test_a_changed_line_brings_in_its_whole_function():
    old = function("first", 20) + function("second", 20)
    shown = whole_functions(ChangedFile("a.js", old.encode(), old.replace("second9", "other").encode()))
    assert "second0" in shown and "second19" in shown and "first" not in shown
