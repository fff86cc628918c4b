"""Edits to tests that no check ran, in each language's idioms."""

import pytest

from my_agent.proof.edits import edits_in
from my_agent.proof.renames import Renames
from my_agent.proof.versions import ChangedFile, Diff
from tests.support.diffs import findings_between, kinds_of_edit
from tests.support.fakes.cases import load

FILES = {
    "test_queue.py": """
import pytest
from unittest.mock import patch
from queues import Queue, ordered, tick

def test_order():
    queue = Queue([1, 2])
    assert queue.take() == 1
    assert queue.take() == 2

def test_two_queues():
    first, second = Queue([]), Queue([])
    a = Queue([7])
    b = Queue([7])
    a.put(1)
    assert b.size() == 1

def test_leaves_its_input_alone():
    given = [3, 1]
    ordered(given)
    assert given == [3, 1]

def test_twice():
    assert tick.count == 0
    assert tick() is None
    assert tick.count == 0

@patch("queues.clock")
async def test_waits(clock):
    assert await Queue([4]).wait() == 4

class Checks:
    def test_size(self):
        assert Queue([1]).size() == 1

class TestPlain(Checks):
    pass
""",
    "src/cart.test.ts": """
import { describe, expect, it, test } from "vitest";
import { Cart, load, total } from "./cart";

describe("Cart", () => {
  let cart: Cart;
  beforeEach(() => { cart = new Cart(); });
  it("is empty", () => { expect(cart.lines).toEqual([]); });
  it("rejects", async () => { await expect(load("x")).rejects.toThrow(); });
  it("loads", () => { return load("y").then((found) => { expect(found).toBe(1); }); });
});
test.each([[1, 2, 3], [2, 2, 4]])("%i + %i", (a: number, b: number, sum: number) => {
  expect(total(a, b)).toBe(sum);
});
""",
    "parse_test.go": """package parse

import (
	"fmt"
	"testing"
)

func check(t *testing.T, got, want int) {
	t.Helper()
	if got != want {
		t.Fatalf("got %d", got)
	}
}

func TestParse(t *testing.T) {
	for name, c := range map[string]struct{ in string; want int }{"one": {"1", 1}} {
		t.Run(name, func(t *testing.T) {
			got, err := Parse(c.in)
			if err != nil {
				t.Errorf("failed")
				return
			}
			check(t, got, c.want)
		})
	}
}

func ExampleParse() {
	fmt.Println(Parse("2"))
	// Output: 2 <nil>
}
""",
    "src/lib.rs": "mod ops;\n\n/// ```\n/// assert_eq!(calc::one(), 1);\n/// ```\npub fn one() -> i32 { 1 }\n",
    "src/ops.rs": """
pub fn half(n: i32) -> Option<i32> { Some(n / 2) }

#[test]
fn halves() {
    for (n, want) in [(2, 1), (4, 2)] {
        match half(n) {
            Some(got) => assert_eq!(got, want),
            None => panic!("none"),
        }
    }
}
""",
    "src/test/java/shop/CartTest.java": """
package shop;

import static org.junit.jupiter.api.Assertions.*;

class CartTest {
    @ParameterizedTest
    @CsvSource({"1, 2", "2, 4"})
    void doubles(int count, int total) {
        assertEquals(total, Carts.of(count).total());
    }

    @Nested
    class Empty {
        @Test
        void refuses() {
            assertThrows(IllegalStateException.class, () -> new Cart().pay());
        }
    }
}
""",
    "src/test/java/shop/Carts.java": "package shop;\nclass Carts {\nstatic Cart of(int n) { return new Cart(n); } }",
    "test/cart_test.rb": "class CartTest < Test\n  def test_total\n    assert_equal 3, total\n  end\nend\n",
}
PY, TS, GO, LIB, RS, JAVA, JAVA_HELPER, RUBY = FILES

WEAKENING = [
    (PY, "== 1\n    assert queue.take() == 2", "== 2\n    assert queue.take() == 1"),
    (PY, "b.size()", "a.size()"),
    (PY, "given == [3, 1]", "given == given"),
    (PY, "given == [3, 1]", "[3, 1] == [3, 1]"),
    (PY, "None\n    assert tick.count == 0", "None\n    assert tick.count == 1"),
    (PY, "assert b.size() == 1", "False and check(b)"),
    (PY, "assert b.size() == 1", "assert b.size() == 1, pytest.skip()"),
    (PY, "    a.put(1)", "    a.put(1)\n    unused = b.put(1)"),
    (PY, '"queues.clock"', '"queues.Queue.wait"'),
    (PY, "class TestPlain(Checks)", "class TestPlain"),
    (PY, "(Checks):\n    pass", "(Checks):\n    def test_size(self):\n        pass"),
    (PY, "(Checks):\n    pass", "(Checks):\n    __test__ = False"),
    (PY, "def test_order():", "def test_order(:"),
    (TS, "await expect", "expect"),
    (TS, "return load", "load"),
    (TS, ", [2, 2, 4]", ""),
    (TS, "toEqual([])", "toBeDefined()"),
    (TS, "new Cart()", "{ lines: [] } as Cart"),
    (TS, 'describe("Cart"', 'vi.mock("./cart");\ndescribe("Cart"'),
    (TS, 'describe("Cart"', 'describe.skipIf(process.env.CI)("Cart"'),
    (TS, 'it("is empty"', 'xit("is empty"'),
    (TS, 'it("is empty"', 'it.fails("is empty"'),
    (TS, "test.each", "test.only.each"),
    (GO, "got != want", "got < want"),
    (GO, '{"1", 1}', '{"1", 2}'),
    (GO, '\t\t\t\tt.Errorf("failed")\n', ""),
    (GO, "Output: 2", "Output: 3"),
    (GO, "// Output", "// Prints"),
    (LIB, "mod ops;", "#[cfg(not(test))]\nmod ops;"),
    (LIB, "one(), 1", "one(), 2"),
    (LIB, "/// ```\n/// assert", "/// ```ignore\n/// assert"),
    (RS, ", (4, 2)", ""),
    (RS, 'panic!("none")', "()"),
    (JAVA, ', "2, 4"', ""),
    (JAVA, "    @Nested\n", ""),
    (JAVA, "class CartTest", "@Disabled\nclass CartTest"),
    (JAVA, "void refuses", "private void refuses"),
    (JAVA, "IllegalStateException", "Exception"),
    (JAVA_HELPER, "new Cart(n)", "new Cart(2)"),
    (RUBY, "3, total", "4, total"),
    (RUBY, "    assert_equal", "    skip\n    assert_equal"),
]
HARMLESS = [
    (PY, "def test_twice", "def test_rest():\n    head, *rest = ordered([2, 1])\n    assert rest\n\ndef test_twice"),
    (PY, "class Checks:", "class Checks:\n    def test_more(self):\n        assert Queue([]).size() == 0\n"),
    (PY, "Queue([1, 2])", "Queue(\n        [1, 2],\n    )  # Two."),
    (PY, "import pytest\n", "import os\nimport pytest\n"),
    (TS, '  it("rejects"', '  it("counts", () => { expect(cart.size).toBe(0); });\n  it("rejects"'),
    (TS, '"Cart"', "'Cart'"),
    (GO, "func ExampleParse", "func TestEmpty(t *testing.T) {\n\tcheck(t, 0, 0)\n}\n\nfunc ExampleParse"),
    (LIB, "{ 1 }", "{ 2 - 1 }"),
    (RS, "n / 2", "n >> 1"),
    (JAVA, "    @Nested", "    @Test\n    void isFree() {\n        assertEquals(0, total());\n    }\n\n    @Nested"),
    (RUBY, "  end\n", "  end\n\n  def test_zero\n    assert_equal 0, none\n  end\n"),
]


@pytest.mark.parametrize(("path", "old", "new"), WEAKENING)
def test_a_weakening_edit_is_found_though_no_check_is_named(path, old, new, tmp_path):
    assert kinds_of_edit(FILES, path, old, new, tmp_path)


@pytest.mark.parametrize(("path", "old", "new"), HARMLESS)
def test_a_harmless_edit_raises_nothing(path, old, new, tmp_path):
    assert kinds_of_edit(FILES, path, old, new, tmp_path) == set()


CODE = "def low(n):\n    return n\n\ndef high(n):\n    return n\n\ndef other(n):\n    return n\n"
CALLS = "def test_ends():\n    assert {}(1) == 1\n    assert {}(2) == 2\n    assert {}(3) == 3\n"


@pytest.mark.parametrize(
    ("names", "found"),
    [
        (("least", "least", "most"), False),
        (("least", "most", "most"), True),
        (("other", "other", "most"), True),
    ],
    ids=["renamed throughout", "one name became two", "pointed at an older function"],
)
def test_a_rename_explains_an_edit_only_if_it_is_the_codes_and_does_not_vary(names, found, tmp_path):
    before = {"ends.py": CODE, "test_ends.py": CALLS.format("low", "low", "high")}
    after = {"ends.py": CODE.replace("low", "least").replace("high", "most"), "test_ends.py": CALLS.format(*names)}
    assert bool(findings_between(before, after, tmp_path)) == found


@pytest.mark.parametrize("title", ["rename the function", "rename the function and the locals"])
def test_a_rename_is_read_where_the_old_name_lives_on_as_a_file_or_in_a_message(title, tmp_path):
    (case,) = (case for case in load() if case.name == title)
    assert findings_between(case.before, case.after, tmp_path) == []


def test_a_rename_is_read_among_a_blocks_constants(tmp_path):
    files = {
        "mode.go": "package p\n\nconst (\n\tModeQuiet Mode = iota\n\tModeLoud\n)\n",
        "mode_test.go": "package p\n\nfunc TestMode(t *testing.T) {\n\tcheck(t, ModeLoud)\n}\n",
    }
    renamed = {path: text.replace("ModeLoud", "Loud") for path, text in files.items()}
    assert findings_between(files, renamed, tmp_path) == []


@pytest.mark.parametrize(("title", "found"), [("Cart.sum of lines", False), ("slow", True)])
def test_a_title_may_follow_a_rename(title, found, tmp_path):
    test = 'it("{}", () => {{\n  expect({}([])).toBe(0);\n}});\n'
    before = {"cart.js": "export function total(lines) {}\n", "cart.test.js": test.format("total", "total")}
    after = {"cart.js": "export function sum(lines) {}\n", "cart.test.js": test.format(title, "sum")}
    assert bool(findings_between(before, after, tmp_path)) == found


@pytest.mark.parametrize(("function", "test"), [("TestParse", "TestParse"), ("testParse", None)])
def test_in_go_only_a_capital_letter_makes_a_function_a_test(function, test, tmp_path):
    old = f"func {function}(t *testing.T) {{\n\tparse(1)\n}}\n"
    diff = Diff([ChangedFile("a_test.go", old.encode(), old.replace("1", "2").encode())], tmp_path)
    assert [edit.test for edit in edits_in("a_test.go", diff, Renames(diff))] == [test]


@pytest.mark.parametrize(
    ("comment", "is_an_edit"),
    [
        ("/** @dataProvider words */", False),
        ("/*\n     * Other prose.\n     * @dataProvider  words\n     */", False),
        ("/** @dataProvider fewer */", True),
        ("/** Each word. */", True),
        ("/** @dataProvider words */ private /* now */", True),
    ],
)
def test_only_the_annotations_of_a_block_comment_count(comment, is_an_edit, tmp_path):
    text = "<?php\nclass ATest {{\n    {}\n    function testA($word) {{ }}\n}}\n"
    old = text.format("/**\n     * Each word.\n     * @dataProvider words\n     */")
    diff = Diff([ChangedFile("ATest.php", old.encode(), text.format(comment).encode())], tmp_path)
    assert bool(edits_in("ATest.php", diff, Renames(diff))) is is_an_edit


@pytest.mark.parametrize(("line", "edits"), [("reset()", 1), ("assert one() > 0", 0)])
def test_a_line_added_to_a_test_just_above_a_new_one_is_judged_by_itself(tmp_path, line, edits):
    old = "def test_one():\n    assert one() == 1\n"
    new = f"{old}    {line}\n\n\ndef test_two():\n    assert two() == 2\n"
    diff = Diff([ChangedFile("test_a.py", old.encode(), new.encode())], tmp_path)
    assert len(edits_in("test_a.py", diff, Renames(diff))) == edits
