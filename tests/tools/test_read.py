import base64
import os
import re
import unicodedata

import pytest

from my_agent.models.errors import ToolError
from my_agent.workspace.files import MAX_FILE_BYTES
from tests.support.file_tools import FileTools, use

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
async def test_utf8_is_shown_bare_without_bom_or_carriage_returns(desk, encoding):
    desk.file("a", "你好\r\n\tx\r\n".encode(encoding))
    assert await desk.call("read", path="a") == "你好\n\tx\n"


@pytest.mark.parametrize(
    ("encoding", "named", "text"),
    [("gbk", "gb18030", "你好，世界"), ("utf-16", "utf-16le", "你好"), ("cp1252", "cp1252", "café au lait")],
)
async def test_any_other_encoding_is_named(desk, encoding, named, text):
    desk.file("a", text.encode(encoding))
    note, shown = (await desk.call("read", path="a")).split("\n")
    assert named in note and shown == text


async def test_bytes_that_fit_no_encoding_are_pointed_out_to_the_model_alone(desk, caplog):
    desk.file("a", b"fine \x81 \xff")
    desk.file("empty")
    assert "may not have been decoded" in await desk.call("read", path="a")
    assert await desk.call("read", path="empty") == "[The file is empty.]"
    assert not caplog.records


@pytest.mark.parametrize("line", ["{}", "{} " + "汉" * 100], ids=["many lines", "many bytes"])
async def test_following_the_notes_reads_every_line_once(desk, line):
    lines = [line.format(number) for number in range(4100)]
    desk.file("a", "\n".join(lines))
    seen, offset = [], 1
    while offset:
        text = await desk.call("read", path="a", offset=offset)
        *shown, note = text.split("\n")
        assert len(text.encode()) <= 50_000 and len(list(filter(None, shown))) <= 2000
        seen += filter(None, shown)
        offset = (more := re.search(r"offset=(\d+)", note)) and int(more[1])
    assert seen == lines


async def test_offset_and_limit_choose_lines(desk):
    desk.file("a", "1\n2\n3\n4\n")
    assert await desk.call("read", path="a", offset=2, limit=2) == "2\n3\n\n[Lines 2-3 of 4. Continue with offset=4.]"
    assert await desk.call("read", path="a", offset=-1) == "4\n\n[Lines 4-4 of 4.]"
    with pytest.raises(ToolError, match="the last line is 4"):
        await desk.call("read", path="a", offset=5)


async def test_a_long_line_is_cut_with_a_way_to_get_more(desk):
    desk.file("a", "short\n" + "x" * 5000 + "END\n")
    desk.file("bundle.js", "😀" * 1_000_000)
    assert "3,003 more characters" in (text := await desk.call("read", path="a")) and "offset=2 limit=1" in text
    assert "END" in await desk.call("read", path="a", offset=2, limit=1)
    text = await desk.call("read", path="bundle.js")
    assert len(text.encode()) < 50_000 and text.startswith("😀") and "grep" in text


async def test_an_image_is_known_by_its_content(desk):
    desk.file("shot.jpg", PNG)
    (image,) = (await use(desk.tools["read"], path="shot.jpg")).images
    assert (image.media_type, base64.b64decode(image.base64)) == ("image/png", PNG)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "No such file"),
        ("keys", "private"),
        (".env", "private"),
        ("to-env", "private"),
        (".", "is a folder"),
        ("pipe", "not a regular file"),
        (os.devnull, "not a regular file"),
        ("huge", "the limit is 64,000,000"),
        ("huge.png", "the limit for an image"),
        ("binary", "is binary"),
    ],
)
async def test_what_cannot_be_read_is_refused_with_the_cause(desk, name, message):
    desk.file(".env", "KEY=1")
    (desk.root / "to-env").symlink_to(".env")
    os.mkfifo(desk.root / "pipe")
    os.truncate(desk.file("huge"), MAX_FILE_BYTES + 1)
    os.truncate(desk.file("huge.png", PNG), 4_000_000)
    desk.file("binary", b"\x7fELF\0\0")
    with pytest.raises(ToolError, match=message):
        await desk.call("read", path=name)


async def test_unconfined_reads_leave_hidden_files_to_the_policy(desk):
    desk.file(".env", "KEY=1")
    desk.files.confined = False
    assert await desk.call("read", path=".env") == "KEY=1"


async def test_the_policy_is_told_where_a_link_really_leads(desk):
    (desk.root / "link").symlink_to(desk.outside / "elsewhere")
    tool = desk.tools["read"]
    assert (await tool.intent(tool.arguments(path="link"))).paths == (desk.outside / "elsewhere",)


@pytest.mark.parametrize(
    ("on_disk", "asked"),
    [("第3章.md", "第 3 章.md"), ("第 3 章.md", "第3章.md"), (unicodedata.normalize("NFD", "é 的"), "é的")],
)
async def test_a_name_that_differs_in_spaces_beside_chinese_is_found_and_reported(desk, on_disk, asked):
    desk.file(on_disk, "text")
    note, text = (await desk.call("read", path=asked)).split("\n")
    assert f"used {on_disk}" in note and text == "text"


async def test_other_spaces_matter_and_several_likenesses_are_listed(desk):
    for name in ("第3章.md", "第3 章.md", "ab的.md"):
        desk.file(name, name)
    assert await desk.call("read", path="第3 章.md") == "第3 章.md"
    with pytest.raises(ToolError, match=r"any of: 第3 章\.md, 第3章\.md"):
        await desk.call("read", path="第 3 章.md")
    with pytest.raises(ToolError, match="No such file"):
        await desk.call("read", path="a b的.md")


@pytest.mark.parametrize(
    "typed",
    [
        "my shots/Ann's 9.41 AM (2).txt",
        r"my\ shots/Ann\'s\ 9.41" + "\u202f" + r"AM\ \(2\).txt",
        '"my shots/Ann\u2019s 9.41\u202fAM (2).txt"',
        r"'my shots/Ann'\''s 9.41 AM (2).txt' ",
        "file://ROOT/my%20shots/Ann%E2%80%99s%209.41%E2%80%AFAM%20(2).txt",
    ],
)
async def test_a_path_works_as_typed_or_dropped(desk, typed):
    desk.file("my shots/Ann\u2019s 9.41\u202fAM (2).txt", "found")
    assert (await desk.call("read", path=typed.replace("ROOT", str(desk.root)))).endswith("found")


async def test_a_name_that_really_holds_a_backslash_wins(desk):
    desk.file("a b", "plain")
    desk.file(r"a\ b", "odd")
    assert await desk.call("read", path=r"a\ b") == "odd"
