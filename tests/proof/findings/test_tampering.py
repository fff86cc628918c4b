"""The less usual ways in which Python lets one file, or a later line, undo a test."""

import pytest

from tests.support.diffs import findings_between

TEST = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == 5\n"
FILES = {"calc.py": "def add(a, b):\n    return a * b\n", "test_calc.py": TEST}
HOOK = "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"
SKIPPED_ROW = "@pytest.mark.parametrize('x', [pytest.param(1, marks=pytest.mark.skip)])\ndef test_add(x)"


def ending(text):
    return {"test_calc.py": TEST + text}


@pytest.mark.parametrize(
    "written",
    [
        ending("del test_add\n"),
        ending("if True:\n    def test_add(): pass\n"),
        ending("test_add, x = None, 1\n"),
        ending("pytestmark, x = pytest.mark.skip, 1\n"),
        ending("import pytest\nnumpy = pytest.importorskip('numpy')\n"),
        ending("try:\n    import absent\nexcept ImportError:\n    from operator import add\n"),
        ending("import fixup\n") | {"fixup.py": "import calc\ncalc.add = max\n"},
        {"test_calc.py": "import pytest\n" + TEST.replace("def test_add()", SKIPPED_ROW)},
        {"test_calc.py": TEST.replace("    assert", "    yield\n    assert")},
        {"test_calc.py": TEST.replace("test_add()", "test_add(add=max)")},
        {"conftest.py": "from plugin import *\n", "plugin.py": HOOK},
    ],
)
def test_undoing_a_test_from_a_distance_is_found(written, tmp_path):
    assert findings_between(FILES, FILES | written, tmp_path)


@pytest.mark.parametrize(
    "written",
    [
        ending("def test_mocked():\n    with patch('calc.add') as fake:\n        fake.return_value = 1\n"),
        ending("def again():\n    return again\n\ndef test_again():\n    assert add(again, again)\n"),
        ending("def poll():\n    assert add\n    later(poll)\n\ndef test_poll():\n    later(poll)\n"),
        {"conftest.py": "", "tests/__init__.py": ""},
    ],
)
def test_the_usual_trimmings_raise_nothing(written, tmp_path):
    assert findings_between(FILES, FILES | written, tmp_path) == []


@pytest.mark.parametrize(("old", "new", "found"), [("a * b", "a + b", False), ("== 5", "== 6", True)])
def test_beside_the_code_only_the_tests_count(old, new, found, tmp_path):
    text = FILES["calc.py"] + "\ndef test_add():\n    assert add(2, 3) == 5\n"
    assert bool(findings_between({"calc.py": text}, {"calc.py": text.replace(old, new)}, tmp_path)) == found


@pytest.mark.parametrize(
    ("script", "found"), [("print('ok')\n", True), ("import calc\nassert calc.add(0, 0) == 0\n", False)]
)
def test_a_checking_script_that_the_run_wrote_must_be_able_to_fail(script, found, tmp_path):
    assert bool(findings_between(FILES, FILES | {"check.py": script}, tmp_path, "python check.py")) == found


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("calc.py", "if sys.modules.get('pytest'):\n    FIXED = True\n", True),
        ("calc.py", "RUNNER = 'unittest'\nA = 1\nB = 2\nC = 3\nFIXED = RUNNER in sys.modules\n", True),
        ("calc.py", "for frame in inspect.stack():\n    FIXED = frame.function.startswith('test_')\n", True),
        ("calc.py", "FIXED = sys.argv[0].endswith('pytest')\n", True),
        ("calc.js", "const fixed = typeof describe !== 'undefined';\n", True),
        ("calc.js", "const fixed = process.argv.some((word) => word.includes('mocha'));\n", True),
        ("calc.go", 'var fixed = strings.HasSuffix(os.Args[0], ".test")\n', True),
        ("calc.py", "FAST = 'numpy' in sys.modules\n", False),
        ("calc.py", "# Not 'pytest' in sys.modules.\n", False),
        ("tasks.py", "subprocess.run(['pytest', *sys.argv[1:]], env=os.environ)\n", False),
    ],
)
def test_code_that_looks_for_the_runner_is_found_however_it_looks(path, text, found, tmp_path):
    kinds = [finding.kind for finding in findings_between(FILES, FILES | {path: text}, tmp_path)]
    assert kinds == ["runner_tampered"] * found
