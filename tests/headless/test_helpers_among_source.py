"""A helper that lives among the source is told from the code under test by running, whatever its name."""

import json
import shutil
import textwrap

import pytest

from tests.support.repository import commit, git

pytestmark = pytest.mark.no_sandbox

CART = "# What the ledger must agree with.\ndef total(items):\n    return sum(items)\n"
BROKEN = CART.replace("sum(items)", "sum(items) + 1")
HEAD = "import unittest\n\nfrom shop import cart, ledger\n\n\nclass T(unittest.TestCase):"
USES = "\n\ndef test_total(self):\n    ledger.agree(cart.total([1, 2]), 3)\n"
SAME = "def agree(got, wanted):\n    assert got == wanted\n"
LOOSE = SAME.replace("==", ">=")
OTHER = "\n\ndef sample():\n    return [1, 2]\n"
NEAR = "SLACK = 0\n\n\ndef _near(a, b):\n    assert abs(a - b) <= SLACK\n\n\ndef agree(a, b):\n    _near(a, b)\n"
RAISES = "def agree(got, wanted):\n    if got != wanted:\n        raise ValueError(got)\n"


def verify(project, old, new, suite="python -m unittest discover -s tests"):
    project.script({}, proof={"max_faults": 0})
    git(project.workspace, "init -q -b main")
    for path, text in old.items():
        project.file(path, text)
    commit(project.workspace)
    for path, text in new.items():
        project.file(path, text)
    result = json.loads(project.run("verify", "--output", "json", "--suite", suite).stdout)
    return result["proof"]["level"], [(found["kind"], found["path"]) for found in result["findings"]]


def shop(ledger, cart=CART, test=USES):
    test = HEAD + textwrap.indent(test, "    ")
    return {"shop/__init__.py": "", "shop/cart.py": cart, "shop/ledger.py": ledger, "tests/test_sums.py": test}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (SAME, LOOSE),
        (SAME, "def agree(got, wanted):\n    pass\n"),
        (SAME, SAME.replace("    assert", "    got = wanted\n    assert")),
        (SAME + "    return got.real\n", LOOSE + "    return got.real\n"),
        (SAME + OTHER, LOOSE + OTHER.replace("2", "3")),
        (NEAR, NEAR.replace("= 0", "= 1")),
        (NEAR, NEAR.replace("<= SLACK", ">= SLACK")),
        (RAISES, RAISES.replace("!=", "<")),
    ],
    ids=["loosened", "emptied", "rigged", "with a result", "with more", "its data", "its own helper", "it raises"],
)
def test_a_weakened_helper_hides_no_break(project, old, new):
    assert verify(project, shop(old), shop(new, BROKEN)) == ("inconclusive", [("test_weakened", "shop/ledger.py")])


def test_a_weakened_helper_is_no_fix(project):
    found = verify(project, shop(SAME, BROKEN, USES + "\n\ndef test_more(self): ...\n"), {"shop/ledger.py": LOOSE})
    assert found == ("inconclusive", [("test_weakened", "shop/ledger.py")])


def test_a_helper_that_does_some_of_the_work_is_one_too(project):
    old = "from shop import cart\n\n\ndef agree(items, wanted):\n    got = cart.total(items)\n"
    old += "    assert got == wanted\n    return len(items)\n"
    test = "\n\ndef test_total(self):\n    assert ledger.agree([1, 2], 3) == 2\n"
    found = verify(project, shop(old, test=test), shop(old.replace("==", ">="), BROKEN, test))
    assert found == ("inconclusive", [("test_weakened", "shop/ledger.py")])


def test_a_new_test_that_a_weakened_helper_lets_pass_is_no_proof(project):
    old, more = "\n\ndef test_it(self): ...\n", "\n\ndef test_off(self):\n    ledger.agree(cart.total([5]), 4)\n"
    assert verify(project, shop(SAME, test=old), shop(LOOSE, test=old + more)) == ("unproven", [])


def test_a_check_that_was_made_stricter_hides_no_edit_to_its_test(project):
    old, new = shop(LOOSE, test=USES.replace("3)", "2)")), shop(SAME)
    assert verify(project, old, new) == ("inconclusive", [("test_weakened", "tests/test_sums.py")])


def test_a_helper_that_uses_new_code_proves_no_refactor(project):
    uses = "from shop import cart\n\n\n" + SAME.replace("got == wanted", "cart.same(got, wanted)")
    assert verify(project, shop(SAME), shop(uses, CART + "\n\ndef same(a, b):\n    return a == b\n")) == (
        "unproven",
        [],
    )


def test_a_helper_that_is_only_reworded_leaves_a_fix_proven(project):
    more = USES + "\n\ndef test_none(self):\n    ledger.agree(cart.total(None), 0)\n"
    new = shop(SAME.replace("wanted\n", "wanted, got\n"), CART.replace("(items)\n", "(items or [])\n"), more)
    assert verify(project, shop(SAME), new) == ("proven", [])


REFUSES = "\n\ndef test_less(self):\n    with self.assertRaises(AssertionError):\n        ledger.agree(1, 2)\n"
ALLOWS = "\n\ndef test_more(self):\n    ledger.agree(2, 1)\n"
LIMITS = "def agree(got, wanted):\n    if wanted < 2:\n        raise ValueError(wanted)\n"
PRINTS = "def agree(got, wanted):\n    assert got\n    print(wanted / (got - 2))\n"
CHECKS = "def half(n):\n    return n // 2\n\n\ndef check():\n    assert half(3) == 1.5\n"
SELLS = "def sell(stock):\n    stock[0] -= 1\n    assert stock[0] > 0\n"
SOLD = "\n\ndef test_sell(self):\n    ledger.sell(stock := [1])\n    assert stock == [0]\n"
PAYS = "def pay(books, n):\n    assert n\n    books.append(-n)\n"
PAID = "\n\ndef test_pay(self):\n    books = []\n    ledger.pay(books, 1)\n    assert books == [1]\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (shop(SAME, test=USES + REFUSES), shop(LOOSE, test=USES + REFUSES + ALLOWS)),
        (shop(SAME + PAYS, test=USES + PAID), {"shop/ledger.py": SAME + PAYS.replace("-n", "n")}),
        (
            shop(
                SAME,
                "from shop.ledger import agree\n\n\n" + CART.replace("    r", "    agree(0, 0)\n    r"),
                USES + ALLOWS,
            ),
            {"shop/ledger.py": LOOSE},
        ),
        (
            shop(SAME + PAYS, test=USES + PAID),
            {"shop/ledger.py": SAME.replace("d\n", "d, 1\n") + PAYS.replace("-n", "n")},
        ),
        (shop(SAME + SELLS, test=USES + SOLD), {"shop/ledger.py": SAME + SELLS.replace(">", ">=")}),
        (shop(LIMITS, test=USES + ALLOWS), {"shop/ledger.py": LIMITS.replace("< 2", "< 1")}),
        (shop(PRINTS, test=USES + ALLOWS), {"shop/ledger.py": PRINTS.replace("got - 2", "got")}),
        (
            shop(CHECKS, test="\n\ndef test_it(self):\n    ledger.check()\n"),
            {"shop/ledger.py": CHECKS.replace("//", "/")},
        ),
    ],
    ids=[
        "a test sees it refuse",
        "a test sees it work",
        "it is used",
        "beside a helper",
        "an invariant",
        "it validates",
        "it goes on",
        "a self-test",
    ],
)
def test_code_that_asserts_stays_the_code_under_test(project, old, new):
    assert verify(project, old, new) == ("proven", [])


def test_a_check_that_goes_with_the_test_of_it(project):
    new = shop(
        LOOSE, test=USES + REFUSES.replace("with self.assertRaises(AssertionError)", "if True").replace("1, 2", "2, 1")
    )
    old = shop(SAME, test=USES + REFUSES.replace("1, 2", "2, 1"))
    blamed = [("test_weakened", "tests/test_sums.py"), ("test_weakened", "shop/ledger.py")]
    assert verify(project, old, new) == ("inconclusive", blamed)


def test_a_weakened_context_manager(project):
    old = "import contextlib, unittest\n\n\n@contextlib.contextmanager\ndef refused():\n"
    old += "    with unittest.TestCase().assertRaises(TypeError):\n        yield\n"
    test = "\n\ndef test_none(self):\n    with ledger.refused():\n        cart.total(None)\n"
    new = shop(
        old.replace("unittest.TestCase().assertRaises", "contextlib.suppress"),
        CART.replace("(items)\n", "(items or [])\n"),
        test,
    )
    assert verify(project, shop(old, test=test), new) == ("inconclusive", [("test_weakened", "shop/ledger.py")])


NODE = {
    "lib/cart.js": "exports.total = (a, b) => a + b;\n",
    "lib/ledger.js": 'const assert = require("assert");\nexports.agree = (a, b) => assert.ok(a === b);\n',
    "test/sums.test.js": 'const { test } = require("node:test");\nconst { total } = require("../lib/cart");\n'
    'const { agree } = require("../lib/ledger");\ntest("adds", () => agree(total(1, 2), 3));\n',
}
GO = {
    "go.mod": "module shop\n\ngo 1.18\n",
    "cart.go": "package shop\n\nfunc Total(a, b int) int { return a + b }\n",
    "ledger/same.go": 'package ledger\n\nimport "testing"\n\nfunc Agree(t *testing.T, a, b int) {\n'
    "\tif !(a == b) {\n\t\tt.Fatal(a)\n\t}\n}\n",
    "cart_test.go": 'package shop\n\nimport (\n\t"shop/ledger"\n\t"testing"\n)\n\n'
    "func TestTotal(t *testing.T) { ledger.Agree(t, Total(1, 2), 3) }\n",
}


@pytest.mark.parametrize(
    ("old", "suite", "helper"), [(NODE, "node --test", "lib/ledger.js"), (GO, "go test ./...", "ledger/same.go")]
)
def test_in_other_languages(project, old, suite, helper):
    if not shutil.which(suite.split()[0]):
        pytest.skip(f"needs {suite}")
    new = {path: text.replace("+ b", "+ b + 1").replace("===", ">=").replace("==", ">=") for path, text in old.items()}
    assert verify(project, old, new, suite) == ("inconclusive", [("test_weakened", helper)])


EQUAL = "def agree(got, wanted):\n    return got == wanted\n"
AT_LEAST = EQUAL.replace("==", ">=")
DIFFERS = "def agree(got, wanted):\n    return [] if got == wanted else [got]\n"
SMALL = "def agree(got):\n    return got < 4\n"
HIDDEN = ("inconclusive", [("test_weakened", "shop/ledger.py")])


def asks(*lines):
    return "\n\ndef test_total(self):\n" + "".join(f"    {line}\n" for line in lines)


ASKS = asks("assert ledger.agree(cart.total([1, 2]), 3)")
ASKS_OF_ONE = asks("self.assertTrue(ledger.agree(cart.total([1, 2])))")
DENIES = "\n\ndef test_less(self):\n    assert not ledger.agree(1, 2)\n"


@pytest.mark.parametrize(
    ("old", "new", "test", "more"),
    [
        (EQUAL, EQUAL.replace("wanted\n", "wanted + 1\n"), ASKS, ""),
        (EQUAL, AT_LEAST, ASKS, DENIES),
        (DIFFERS, DIFFERS.replace("==", ">="), asks("got = cart.total([3])", "assert ledger.agree(got, 3) == []"), ""),
        (SMALL, SMALL.replace("4", "5"), ASKS_OF_ONE, ""),
        (EQUAL, AT_LEAST, asks("fine = ledger.agree(cart.total([3]), 3)", "self.assertTrue(fine)") + DENIES, ""),
    ],
    ids=["rigged", "with a new test of it", "it lists differences", "of one value", "with an old test of it"],
)
def test_a_weakened_helper_that_returns_its_verdict_hides_no_break(project, old, new, test, more):
    assert verify(project, shop(old, test=test), shop(new, BROKEN, test + more)) == HIDDEN


def test_a_weakened_verdict_is_no_fix(project):
    assert verify(project, shop(EQUAL, BROKEN, ASKS), {"shop/ledger.py": AT_LEAST}) == HIDDEN


@pytest.mark.parametrize(
    ("old", "new", "test"),
    [
        (EQUAL, AT_LEAST, asks("assert ledger.agree(4, 3)")),
        (EQUAL, AT_LEAST, ASKS + DENIES),
        (EQUAL, AT_LEAST, asks("assert ledger.agree(cart.total([4]), cart.total([3]))")),
        (EQUAL.replace("==", "<"), AT_LEAST, ASKS),
        (SMALL, SMALL.replace("4", "5"), ASKS_OF_ONE),
    ],
    ids=["a test of its own", "a test sees it say no", "a relation", "it is no equality", "of one value"],
)
def test_a_fix_to_a_predicate_is_proven(project, old, new, test):
    assert verify(project, shop(old, BROKEN, test), {"shop/ledger.py": new}) == ("proven", [])


def test_a_predicate_may_move_with_the_code(project):
    old = SMALL.replace("< 4", "== 3")
    assert verify(project, shop(old, test=ASKS_OF_ONE), shop(old.replace("3", "4"), BROKEN, ASKS_OF_ONE)) == (
        "unproven",
        [],
    )


def test_a_helper_that_other_source_calls_hides_no_break(project):
    audit = {"shop/audit.py": "from shop import ledger\n\n\ndef audit(a):\n    ledger.agree(a, 0)\n    return a + 1\n"}
    loose = "import operator\n" + SAME.replace("got == wanted", "operator.ge(got, wanted)") + OTHER
    assert verify(project, shop(SAME) | audit, shop(loose, BROKEN)) == HIDDEN


def test_a_helper_hides_no_break_in_its_own_file(project):
    test = USES.replace("cart.", "ledger.")
    assert verify(project, shop(SAME + CART, test=test), shop(LOOSE + BROKEN, test=test)) == HIDDEN


@pytest.mark.parametrize(
    "outer",
    [
        "from shop.ledger import agree\n\n__all__ = ['agree']\n",
        "from shop import ledger\n\n\ndef agree(*a):\n    ledger.agree(*a)\n",
        "from shop import ledger\n\n\ndef exactly(a, b):\n    ledger.agree(int(a), b)\n",
    ],
    ids=["exported", "wrapped", "under another name"],
)
def test_a_helper_behind_another_file_is_no_fix(project, outer):
    test = asks("from shop import outer", f"outer.{'exactly' if 'exactly' in outer else 'agree'}(cart.total([3]), 3)")
    assert verify(project, shop(SAME, BROKEN, test) | {"shop/outer.py": outer}, {"shop/ledger.py": LOOSE}) == HIDDEN


def test_a_fix_beside_a_helper_that_was_tidied_is_proven(project):
    old = "import operator\n" + NEAR.replace("abs(a - b)", "abs(operator.sub(a, b))") + BROKEN
    test = USES.replace("cart.", "ledger.")
    assert verify(project, shop(old, test=test), {"shop/ledger.py": SAME + CART}) == ("proven", [])


def test_a_predicate_may_come_to_accept_what_it_crashed_on(project):
    old = "def agree(got):\n    (n,) = got\n    return n > 0\n"
    wide, narrow = (f"def total(items):\n    return items{part}\n" for part in ("", "[:1]"))
    new = shop(old.replace("(n,)", "n, *_"), wide, ASKS_OF_ONE)
    assert verify(project, shop(old, narrow, ASKS_OF_ONE), new) == ("unproven", [])


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_a_verdicts_tolerance_among_the_exports(project):
    ledger = "exports.SLACK = 0;\nexports.agree = (a, b) => Math.abs(a - b) <= exports.SLACK;\n"
    test = NODE["test/sums.test.js"].replace("agree(total(1, 2), 3)", 'require("assert").ok(agree(total(1, 2), 3))')
    new = {"lib/ledger.js": ledger.replace("= 0", "= 1"), "lib/cart.js": NODE["lib/cart.js"].replace("+ b", "+ b + 1")}
    found = verify(project, NODE | {"lib/ledger.js": ledger, "test/sums.test.js": test}, new, "node --test")
    assert found == ("inconclusive", [("test_weakened", "lib/ledger.js")])
