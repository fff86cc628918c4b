"""What counts as a change to code."""

import pytest

from my_agent.proof.reach.changed import source_of
from my_agent.proof.versions import ChangedFile


def differs(path, old, new):
    return source_of(ChangedFile(path, old.encode(), new.encode())).differs


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.py", "x = y[1:]\n", "x = y[:1]\n"),
        ("a.py", "x = f'{y:>3}'\n", "x = f'{y:<3}'\n"),
        ("a.py", "x = 'a\\n b'\n", "x = 'a\\n  b'\n"),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"),
        ("a.py", "if a:\n b()\n c()\nelse:\n d()\n", "if a:\n b()\nelse:\n c()\n d()\n"),
        ("a.py", "@cache\ndef f(): 1\ndef g(): 1\n", "def f(): 1\n@cache\ndef g(): 1\n"),
        (
            "a.py",
            "class A:\n x = 1\n def f(): 1\nclass B:\n x = 1\n",
            "class A:\n x = 1\nclass B:\n x = 1\n def f(): 1\n",
        ),
        ("a.py", "x = (a + b) * c\n", "x = a + b * c\n"),
        ("a.py", "def f(a: int): 1\n", "def f(a: str): 1\n"),
        ("a.js", "const [, b] = c", "const [b] = c"),
        ("a.js", "f()", "'use strict'\nf()"),
        ("a.js", "x = `a ${b}`", "x = `a  ${b}`"),
        ("a.c", "#define A 1\n", "#define A 2\n"),
        ("a.go", "//go:build linux\npackage a\n", "//go:build darwin\npackage a\n"),
    ],
)
def test_these_differ(path, old, new):
    assert differs(path, old, new)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        (
            "a.py",
            "def f(a, b): return g('x', b)\n",
            'def f(\n    a,\n    b,\n):\n    """Doc."""\n    return g("x", \\\n b)\n',
        ),
        ("a.ts", "const a = {b: 'c'}\nf(a)", '/** A. */\nconst a = {\n  b: "c",\n};\nf(a);\n'),
        ("a.go", "package a\nfunc f() { g(1); h() }\n", "package a\n\n// F.\nfunc f() {\n\tg(\n1,\n)\n\th()\n}\n"),
        ("a.rs", "fn f() {}\n", "fn f() {}\n#[cfg(test)]\nmod tests { fn t() { f() } }\n"),
    ],
)
def test_comments_spacing_and_inline_tests_do_not(path, old, new):
    assert not differs(path, old, new)
