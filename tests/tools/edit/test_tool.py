import codecs
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from my_agent.models.errors import ToolError
from my_agent.tools.edit.matching import find_splices
from my_agent.workspace.document import Document, Splice
from tests.support.file_tools import FileTools, use


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("bom", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "gbk"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
async def test_an_edit_keeps_encoding_bom_and_line_endings(tmp_path, bom, encoding, newline):
    desk = FileTools(tmp_path, ("utf-8", "gb18030"))

    def saved(text):
        return bom + f"{text}\n# 你好，世界（测试）！\n# 结束".replace("\n", newline).encode(encoding)

    edited = await desk.edited(saved("x = 1\ny = 2"), "x = 1\ny = 2", "x = 3\n# 新的\ny = 4")
    assert edited == saved("x = 3\n# 新的\ny = 4")


async def test_in_a_mixed_file_kept_lines_keep_their_endings_and_new_ones_follow_their_neighbours(desk):
    edited = await desk.edited("a\nb\r\nc\nd\r\ne\n", "b\nc\nd", "b\nb2\nc\nc2\nD")
    assert edited == "a\nb\r\nb2\r\nc\nc2\r\nD\r\ne\n"


async def test_text_sent_with_crlf_fits_a_file_with_lf(desk):
    assert await desk.edited("a\nb\n", "a\r\nb", "c\r\nd") == "c\nd\n"


async def test_other_separators_are_not_line_endings(desk):
    assert await desk.edited("a\u2028b\x0c\rc\nd\n", "d", "e") == "a\u2028b\x0c\rc\ne\n"


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.sampled_from(["a", "b", "\n", "\r\n"])), st.lists(st.sampled_from(["a", "\n"])), st.data())
def test_a_splice_leaves_every_byte_outside_it_alone(units, new, data):
    start = data.draw(st.integers(0, len(units)))
    end = data.draw(st.integers(start, len(units)))
    before = Document("".join(units))
    after = before.spliced([Splice(start, end, "".join(new))])
    assert after.text == before.text[:start] + "".join(new) + before.text[end:]
    assert after.raw.startswith("".join(units[:start])) and after.raw.endswith("".join(units[end:]))


async def test_a_file_that_cannot_be_decoded_is_left_alone(desk):
    path = desk.file("a", b"x = 1 \x81 \xff\n")
    with pytest.raises(ToolError, match=r"tools\.encodings"):
        await desk.call("edit", path="a", old_text="1", new_text="2")
    assert path.read_bytes() == b"x = 1 \x81 \xff\n"


async def test_configured_encodings_are_used(tmp_path):
    desk = FileTools(tmp_path, ("utf-8", "shift_jis"))
    assert await desk.edited("こんにちは".encode("shift_jis"), "にち", "ばん") == "こんばんは".encode("shift_jis")


async def test_a_character_that_the_encoding_lacks_is_named(tmp_path):
    desk = FileTools(tmp_path, ("utf-8", "cp1252"))
    with pytest.raises(ToolError, match="cp1252, which cannot hold '好'"):
        await desk.edited("café = 1\n".encode("cp1252"), "1", "好")


@pytest.mark.parametrize(
    ("text", "encoding"), [("Mühlweg", "cp1252"), ("日本語", "shift_jis"), ("中文", "big5"), ("Это", "cp1251")]
)
async def test_where_the_encoding_is_a_guess_only_ascii_is_added(desk, text, encoding):
    saved = f"{text}\nx = 1\n".encode(encoding)
    for tool, arguments in [("edit", {"old_text": "1", "new_text": "für 5 €"}), ("write", {"content": "für 5 €"})]:
        path = desk.file("a", saved)
        with pytest.raises(ToolError, match=r"only a guess.*tools\.encodings"):
            await desk.call(tool, path="a", **arguments)
        assert path.read_bytes() == saved
    assert await desk.edited(saved, "1", "2") == saved.replace(b"= 1", b"= 2")


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python has no extended attributes here")
async def test_extended_attributes_are_kept(desk):
    os.setxattr(path := desk.file("a", "x = 1\n"), "user.origin", b"mine")
    await desk.call("edit", path="a", old_text="1", new_text="2")
    assert (path.read_text(), os.getxattr(path, "user.origin")) == ("x = 2\n", b"mine")


async def test_a_binary_file_is_refused(desk):
    with pytest.raises(ToolError, match="binary"):
        await desk.edited(b"a\0b", "a", "c")


@pytest.mark.parametrize(
    ("content", "old", "new", "expected"),
    [
        pytest.param(
            "f {\n\ta\n\tb\n}\n", "\t\ta\n\t\tb", "\t\tif x {\n\t\t\ta\n\t\t}\n\t\tb",
            "f {\n\tif x {\n\t\ta\n\t}\n\tb\n}\n", id="one tab too deep",
        ),
        pytest.param(
            "f {\n\ta\n}\n", "    a", "    if x {\n        a\n    }",
            "f {\n\tif x {\n\t\ta\n\t}\n}\n", id="spaces for tabs",
        ),
        pytest.param(
            "f {\n\ta\n}\n", "  a", "  if x {\n    a\n  }",
            "f {\n\tif x {\n\t\ta\n\t}\n}\n", id="two spaces for tabs",
        ),
        pytest.param(
            "a:\n  b:\n    c: 1\n", "\t\tc: 1", "\t\tc:\n\t\t\td: 1",
            "a:\n  b:\n    c:\n      d: 1\n", id="tabs for two spaces",
        ),
        pytest.param(
            "a:\n  b:\n    c\n", "    b:\n        c", "    b:\n        c:\n            d",
            "a:\n  b:\n    c:\n      d\n", id="four spaces for two",
        ),
        pytest.param(
            "def f():\n    if x:\n        y\n", "if x:\n    y", "if z:\n    y\nelse:\n    w",
            "def f():\n    if z:\n        y\n    else:\n        w\n", id="dedented",
        ),
        pytest.param(
            "if a:\n    if b:\n        x\n", "    x", "    x\n    y",
            "if a:\n    if b:\n        x\n        y\n", id="one line too shallow",
        ),
        pytest.param("\ta\n\tb\n", "a\n    b", "A\n    B\n    C", "\tA\n\tB\n\tC\n", id="first indent left out"),
        pytest.param("a  \n \nb\t\nc\n", "a\n\nb\nc", "a\n\nb\nC", "a  \n \nb\t\nC\n", id="trailing spaces"),
        pytest.param("\ta\n\tb\n\tc\n", "    b\n", "", "\ta\n\tc\n", id="deleted line"),
        pytest.param("\ta\n\tb", "\n    b\n", "\n    c\n", "\ta\n\tc", id="no final newline"),
        pytest.param("x = f(a,\n\tb) + 1\n", "f(a,\n    b)", "g(a,\n    c)", "x = g(a,\n\tc) + 1\n", id="part lines"),
        pytest.param("# 第3章\nx\n", "# 第 3 章\nx", "# 第 3 章\ny", "# 第3章\ny\n", id="spaces beside Chinese"),
        pytest.param("\ta\r\n\tb\r\n", "  a\n  b", "  a\n  c\n  b", "\ta\r\n\tc\r\n\tb\r\n", id="crlf"),
    ],
)  # fmt: skip
async def test_an_edit_overlooks_whitespace_and_indents_like_the_file(desk, content, old, new, expected):
    assert await desk.edited(content, old, new) == expected


async def test_a_tolerant_match_touches_no_other_line_and_is_reported(desk):
    rest = "   odd  \n \t mixed\n# （一）“引号”\n"
    path = desk.file("a", f"{rest}\tx = 1\n{rest}")
    said = await desk.call("edit", path="a", old_text="    x = 1", new_text="    x = 2")
    assert path.read_text() == f"{rest}\tx = 2\n{rest}"
    assert "line 4" in said and "whitespace" in said


SNIPPETS = st.lists(st.sampled_from(["a", "b", "(", "汉", " ", "    ", "\t", "\n", "\n"]), max_size=12).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(SNIPPETS, SNIPPETS.filter(str.strip), SNIPPETS, SNIPPETS, st.sampled_from(["", "  ", "\t"]))
def test_whatever_the_whitespace_only_the_quoted_words_are_replaced(before, middle, after, new, tab):
    def words(text):
        return "".join(text.split())

    text, old = f"{before}\n{middle}Z\n{after}", f"{middle}Z".replace("\t", tab or "\t ")
    (splice,), _ = find_splices(text, old, new, replace_all=False)
    assert words(text[: splice.start] + splice.text + text[splice.end :]) == words(before + new + after)


async def test_a_tolerant_match_never_ends_inside_a_word(desk):
    with pytest.raises(ToolError, match="not found"):
        await desk.edited("\tx = 10\n", "    x = 1", "    x = 2")


async def test_an_exact_match_wins_over_tolerant_ones(desk):
    assert await desk.edited("\tx = 1\n  x = 1\n", "  x = 1", "  x = 2") == "\tx = 1\n  x = 2\n"


async def test_a_miss_shows_the_nearest_lines_as_they_are(desk):
    content = "import os\n\ndef total(items):\n\treturn sum(item.price for item in items)\n"
    with pytest.raises(ToolError) as error:
        await desk.edited(content, "def total(things):\n    return sum(item.cost for item in items)", "pass")
    assert "lines are 3-" in str(error.value) and "\treturn sum(item.price" in str(error.value)


async def test_a_repeated_edit_is_told_that_its_text_is_there(desk):
    with pytest.raises(ToolError, match="already at line 2"):
        await desk.edited("\ntimeout = 600\n", "timeout = 30", "timeout = 600")


@pytest.mark.parametrize(
    ("content", "old", "message"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1", "2 times, at lines 1, 3"),
        ("\tx = 1\ny\n\t\tx = 1\n", "    x = 1", "2 times, at lines 1, 3"),
        ("}\n}\n}\n", "}\n}", "2 times, at lines 1, 2"),
        ("x\n" * 5000, "x", "more than 20 times"),
        ("x\n", "", "old_text is empty"),
        ("x\n", "  \n", "not found"),
        ("new\n", "new", "the same"),
    ],
    ids=["twice", "twice but for whitespace", "overlapping", "very often", "empty", "blank", "no change"],
)
async def test_an_edit_that_names_no_one_place_is_refused(desk, content, old, message):
    with pytest.raises(ToolError, match=message):
        await desk.edited(content, old, "new")
    assert (desk.root / "a").read_text() == content


async def test_replace_all_replaces_each_in_its_own_line_ending(desk):
    assert await desk.edited("x\r\ny\nx\n", "x", "1\n2", replace_all=True) == "1\r\n2\r\ny\n1\n2\n"


async def test_empty_old_text_fills_an_empty_file(desk):
    assert await desk.edited("", "", "x\n") == "x\n"


async def test_an_edit_through_a_link_changes_its_target_and_keeps_the_mode(desk):
    script = desk.file("real.sh", "echo old\n")
    script.chmod(0o751)
    (desk.root / "link.sh").symlink_to("real.sh")
    await desk.call("edit", path="link.sh", old_text="old", new_text="new")
    assert (desk.root / "link.sh").is_symlink()
    assert (script.read_text(), script.stat().st_mode & 0o777) == ("echo new\n", 0o751)


async def test_two_edits_prepared_together_both_land(desk):
    path, tool = desk.file("a", "first\nlast\n"), desk.tools["edit"]
    calls = [tool.arguments(path="a", old_text=word, new_text=word.upper()) for word in ("first", "last")]
    for args in calls:
        await tool.intent(args)
    for args in calls:
        await tool.run(args, None)
    assert path.read_text() == "FIRST\nLAST\n"


async def test_an_edit_works_on_what_a_formatter_left(desk):
    path = desk.file("a", "x=1\ny=2\n")
    await desk.call("read", path="a")
    path.write_text("x = 1\ny = 2\n")
    await desk.call("edit", path="a", old_text="y = 2", new_text="y = 3")
    assert path.read_text() == "x = 1\ny = 3\n"


async def test_the_intent_shows_the_diff_and_is_bound_to_the_content(desk):
    path, tool = desk.file("a", "one\ntwo\n"), desk.tools["edit"]
    args = tool.arguments(path="a", old_text="two", new_text="2")
    intent = await tool.intent(args)
    assert (intent.paths, path.read_text()) == ((path,), "one\ntwo\n")
    assert intent.diff == "--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n"
    assert (await use(tool, **args.model_dump())).detail.diff == intent.diff
    path.write_text("1\ntwo\n")
    assert (await tool.intent(args)).fingerprint != intent.fingerprint


async def test_a_miss_does_not_quote_a_file_that_the_rules_deny(desk):
    desk.files.is_denied = lambda path: path.name == "a"
    with pytest.raises(ToolError, match="deny reading"):
        await desk.edited("salary = 100\n", "salary = 0", "x")


@pytest.mark.parametrize("comment", ["用户登录", "获取订单列表，按创建时间倒序排列。"])
async def test_a_gbk_file_that_is_mostly_code_takes_more_chinese(desk, comment):
    text = f"# {comment}\n" + "def load(path):\n    return open(path).read()\n" * 100 + "message = 'todo'\n"
    assert await desk.edited(text.encode("gbk"), "todo", "密码错误") == text.replace("todo", "密码错误").encode("gbk")


async def test_several_edits_are_made_in_order_or_not_at_all(desk):
    path = desk.file("a", "one\r\ntwo\r\ntwo\r\n")
    edits = [{"old_text": "one", "new_text": "two"}, {"old_text": "two", "new_text": "2", "replace_all": True}]
    with pytest.raises(ToolError, match="edit 3 of 3 failed"):
        await desk.call("edit", path="a", edits=[*edits, {"old_text": "absent", "new_text": ""}])
    for wrong in ({"old_text": "one"}, {"edits": []}, {"edits": edits, "old_text": "one", "new_text": "1"}):
        with pytest.raises(ToolError, match="Give either"):
            await desk.call("edit", path="a", **wrong)
    assert path.read_bytes() == b"one\r\ntwo\r\ntwo\r\n"
    await desk.call("edit", path="a", edits=edits, old_text="", new_text="")
    assert path.read_bytes() == b"2\r\n2\r\n2\r\n"
