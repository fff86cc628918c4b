from my_agent.proof.inline_tests import with_tests_of

RUST = """/// Doubles.
{doc}pub fn double(n: i32) -> i32 {{ {body} }}

#[cfg(test)]
mod tests {{
    #[test]
    fn braces() {{ assert_eq!("}}", &'}}'.to_string()); /* }} */ {more}}}
}}

pub fn after() {{}}
"""
EXAMPLE = "/// ```\n/// assert_eq!(double(2), 4);\n/// ```\n"


def test_rusts_test_modules_and_doc_tests_change_sides():
    old, new = RUST.format(doc="", body="n", more=""), RUST.format(doc=EXAMPLE, body="n * 2", more="more(); ")
    assert with_tests_of("lib.rs", old, new) == RUST.format(doc=EXAMPLE, body="n", more="more(); ")
    assert with_tests_of("lib.rs", new, old) == RUST.format(doc="", body="n * 2", more="")


def test_a_first_test_module_is_added_and_taken_away():
    code, tests = "fn f() {}\n", "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {}\n}"
    assert with_tests_of("a.rs", code, f"fn g() {{}}\n{tests}") == f"{code}\n{tests}"
    assert with_tests_of("a.rs", code + tests, "fn g() {}\n") == code


def test_pythons_doctests_and_test_functions_change_sides():
    old = "def f():\n    return 1\n\ndef g():\n    'Old prose.'\n"
    doc = "    '''\n    >>> f()\n    2\n    '''\n"
    new = f"def f():\n{doc}    return 2\n\ndef g():\n    'New prose.'\n\ndef test_f():\n    assert f() == 2\n"
    assert (
        with_tests_of("a.py", old, new)
        == f"def f():\n{doc}    return 1\n\ndef g():\n    'Old prose.'\n\ndef test_f():\n    assert f() == 2\n"
    )
    assert with_tests_of("a.py", new, old) == "def f():\n    return 2\n\ndef g():\n    'New prose.'\n\n"


def test_a_file_that_does_not_parse_stays_as_it_is():
    assert with_tests_of("a.py", "def f(:\n", "def test_f(): pass\n") == "def f(:\n"
    assert with_tests_of("a.rs", "fn f() {}\n", "#[cfg(test)]\nmod tests {\n") == "fn f() {}\n"
