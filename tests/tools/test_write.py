import asyncio
import codecs
import errno
import os
import threading

import pytest

from my_agent.models.errors import ToolError
from tests.support.file_tools import FileTools


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


async def test_a_new_file_gets_its_folders_its_exact_text_and_the_usual_mode(desk):
    said = await desk.call("write", path="a/b/c.bat", content="内容\r\nx\n")
    path = desk.root / "a/b/c.bat"
    assert (said, path.read_bytes()) == ("Created a/b/c.bat (2 lines).", "内容\r\nx\n".encode())
    assert path.stat().st_mode == desk.file("usual").stat().st_mode


@pytest.mark.parametrize(("bom", "encoding"), [(codecs.BOM_UTF8, "utf-8"), (b"", "gbk"), (b"\xff\xfe", "utf-16-le")])
async def test_a_replaced_file_keeps_encoding_bom_line_endings_and_mode(tmp_path, bom, encoding):
    desk = FileTools(tmp_path, ("utf-8", "gb18030"))
    path = desk.file("a", bom + "旧的\r\n".encode(encoding))
    path.chmod(0o750)
    await desk.call("write", path="a", content="新的\n内容\n")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (bom + "新的\r\n内容\r\n".encode(encoding), 0o750)


async def test_unchanged_lines_of_a_mixed_file_keep_their_endings(desk):
    path = desk.file("a", "a\r\nb\nc\r\nd\n")
    await desk.call("write", path="a", content="a\nc\nD\n")
    assert path.read_bytes() == b"a\r\nc\r\nD\n"


async def test_a_file_with_no_line_ending_yet_takes_the_given_ones(desk):
    path = desk.file("a", codecs.BOM_UTF8)
    await desk.call("write", path="a", content="\ufeffx\r\n")
    assert path.read_bytes() == codecs.BOM_UTF8 + b"x\r\n"


async def test_a_lone_surrogate_is_replaced(desk):
    tool = desk.tools["write"]
    await tool.run(tool.arguments.model_construct(path="a", content="x\ud800"), None)
    assert (desk.root / "a").read_text() == "x\ufffd"


async def test_a_file_that_changed_since_it_was_read_must_be_read_again(desk):
    path = desk.file("a", "one\n")
    await desk.call("read", path="a")
    path.write_text("one\nthe user's line\n")
    await desk.call("edit", path="a", old_text="one", new_text="two")
    with pytest.raises(ToolError, match="has changed since"):
        await desk.call("write", path="a", content="mine\n")
    assert path.read_text() == "two\nthe user's line\n"
    await desk.call("read", path="a")
    await desk.call("write", path="a", content="mine\n")
    assert path.read_text() == "mine\n"


async def test_the_models_own_writes_and_edits_do_not_count_as_changes(desk):
    path = desk.file("a", "never read")
    await desk.call("write", path="a", content="one")
    await desk.call("edit", path="a", old_text="one", new_text="two")
    await desk.call("write", path="a", content="three")
    assert path.read_text() == "three"


async def test_writing_the_same_content_leaves_the_file_untouched(desk):
    path = desk.file("a", "x\r\n")
    inode = path.stat().st_ino
    assert "nothing changed" in await desk.call("write", path="a", content="x\n")
    assert path.stat().st_ino == inode


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("../x", "outside the workspace"),
        ("out/x", "outside the workspace"),
        ("dangling", "outside the workspace"),
        ("missing/../out/x", "outside the workspace"),
        ("loop/../out/x", "loop"),
        (".env", "private"),
        ("to-env", "private"),
        ("keys/new", "private"),
        ("log/run.jsonl", "agent's own"),
        (".git/hooks/pre-commit", r"inside \.git"),
        ("sub/.GIT/config", r"inside \.git"),
        ("folder", "is a folder"),
        ("new/", "names a folder"),
        ("file/x", "Not a directory"),
        ("pipe", "not a regular file"),
        ("", "A path must"),
        ("a\0b", "A path must"),
        ("n" * 300, "too long"),
    ],
    ids=lambda value: repr(value[:24]),
)
async def test_a_place_that_may_not_be_written_is_refused_and_nothing_is_left(desk, name, message):
    links = {"out": desk.outside, "dangling": desk.outside / "x", "loop": "loop", "to-env": ".env"}
    for link, target in links.items():
        (desk.root / link).symlink_to(target)
    desk.file("folder/file")
    desk.file("file")
    os.mkfifo(desk.root / "pipe")
    before = list(os.walk(desk.outside))
    with pytest.raises(ToolError, match=message):
        await desk.call("write", path=name, content="x")
    assert list(os.walk(desk.outside)) == before


async def test_unconfined_files_may_be_written_outside_but_not_in_the_records(desk):
    desk.files.confined = False
    await desk.call("write", path="../x", content="x")
    assert (desk.outside / "x").read_text() == "x"
    with pytest.raises(ToolError, match="agent's own"):
        await desk.call("write", path="log/x", content="x")


async def test_a_full_disk_leaves_the_old_file_and_no_draft(desk, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = desk.file("a", "old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(ToolError, match="No space left"):
        await desk.call("write", path="a", content="new")
    assert (path.read_text(), os.listdir(desk.root)) == ("old", ["a"])


async def test_a_hard_link_does_not_carry_a_write_out_of_the_workspace(desk):
    os.link(desk.file("a", "old"), desk.outside / "cached")
    assert "hard links keep the old content" in await desk.call("write", path="a", content="new")
    assert (desk.outside / "cached").read_text() == "old"


async def test_a_cancelled_write_does_not_land_later(desk, monkeypatch):
    started, release = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda _: (started.set(), release.wait()))
    call = asyncio.create_task(desk.call("write", path="a", content="x"))
    await asyncio.to_thread(started.wait)
    call.cancel()
    asyncio.get_running_loop().call_later(0.05, release.set)
    with pytest.raises(asyncio.CancelledError):
        await call
    assert os.listdir(desk.root) == ["a"]


async def test_spaces_beside_chinese_do_not_make_a_twin(desk):
    path = desk.file("卷1/第3章.md", "old")
    said = await desk.call("write", path="卷 1/第 3 章.md", content="new")
    assert "used 卷1/第3章.md" in said and path.read_text() == "new"
    await desk.call("write", path="卷 1/第 4 章.md", content="next")
    assert (os.listdir(desk.root), sorted(os.listdir(path.parent))) == (["卷1"], ["第 4 章.md", "第3章.md"])
