import asyncio
import os
import threading

import pytest

from my_agent.models.errors import ToolError
from my_agent.tools import grep
from my_agent.workspace.files import MAX_FILE_BYTES
from tests.support.file_tools import FileTools


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "lines"),
    [
        ("foo", [1, 4]),
        ("(?i)foo", [1, 4, 5]),
        ("foo$", [1]),
        ("^$", [3]),
        ("^", [1, 2, 3, 4, 5]),
        (r"foo\s+bar", [4]),
        (r"foo\nbar", [1]),
        (r"\p{Han}", [5]),
        (r"foo[^;]*bar", [4]),
        (r"foo(?!\s)", [1]),
        (r"\Abar\Z", [2]),
    ],
)
async def test_each_matching_line_is_given_once_with_its_number(desk, pattern, lines):
    content = ["foo", "bar", "", "foo foo bar", "FOO 汉"]
    desk.file("src/a", "\r\n".join(content) + "\r\n")
    assert await desk.call("grep", pattern=pattern) == "\n".join(f"src/a:{n}:{content[n - 1]}" for n in lines)


async def test_context_lines_are_merged_and_gaps_marked(desk):
    desk.file("a", "x\n2\nx\n4\n5\n6\nx\n")
    shown = await desk.call("grep", pattern="x", context=1)
    assert shown.split("\n") == ["a:1:x", "a-2-2", "a:3:x", "a-4-4", "--", "a-6-6", "a:7:x"]


async def test_every_encoding_is_searched_but_binary_files_are_not(desk):
    for encoding in ("gbk", "utf-16", "utf-8-sig"):
        desk.file(encoding, "你好，世界".encode(encoding))
    desk.file("binary", "你好\0")
    shown = await desk.call("grep", pattern="^你好")
    assert shown.split("\n") == [f"{name}:1:你好，世界" for name in ("gbk", "utf-16", "utf-8-sig")]


async def test_ignored_hidden_own_denied_and_outside_files_stay_out(desk):
    for name in ("a", "build/out.js", ".env", "keys/k", "log/run", ".git/config", "../outside", "denied"):
        desk.file(name, "needle")
    desk.file(".gitignore", "build/\n")
    for link, target in {"to-env": ".env", "to-outside": "../outside", "up": "..", "to-denied": "denied"}.items():
        (desk.root / link).symlink_to(target)
    os.mkfifo(desk.root / "pipe")
    desk.files.is_denied = lambda path: path.name == "denied"
    assert await desk.call("grep", pattern="needle") == "a:1:needle"
    assert await desk.call("grep", pattern="needle", path="build") == "build/out.js:1:needle"


async def test_spilled_output_can_be_searched_but_the_records_cannot(desk):
    spilled = desk.file("log/spill/1.txt", "needle")
    assert await desk.call("grep", pattern="needle", path=str(spilled)) == "log/spill/1.txt:1:needle"
    with pytest.raises(ToolError, match="own records"):
        await desk.call("grep", pattern="needle", path="log")


async def test_a_glob_chooses_or_leaves_out_files(desk):
    desk.file("src/a.py", "x")
    desk.file("src/b.js", "x")
    assert await desk.call("grep", pattern="x", glob="*.py") == "src/a.py:1:x"
    assert await desk.call("grep", pattern="x", glob="!*.py") == "src/b.js:1:x"


async def test_a_hit_in_a_huge_line_is_shown_with_its_surroundings(desk):
    desk.file("bundle.js", "x" * 1_500_000 + "needle" + "y" * 1_500_000)
    shown = await desk.call("grep", pattern="needle")
    assert "xneedley" in shown and "of 3000006" in shown and len(shown) < 600


@pytest.mark.parametrize("line", ["x", "x" + "汉" * 390], ids=["many lines", "many bytes"])
async def test_a_flood_of_matches_is_cut_with_advice(desk, line):
    desk.file("a", f"{line}\n" * 2000)
    shown = await desk.call("grep", pattern="x")
    assert len(shown.encode()) <= 50_000 and shown.count("\n") <= 500 and "Narrow the pattern" in shown


async def test_a_file_past_the_limit_is_reported_and_the_rest_searched(desk):
    os.truncate(desk.file("a-huge"), MAX_FILE_BYTES + 1)
    desk.file("b", "x")
    hit, note = (await desk.call("grep", pattern="x")).split("\n")
    assert hit == "b:1:x" and "not searched: 1. a-huge" in note


async def test_an_invalid_regex_is_searched_for_as_text(desk):
    desk.file("a", "call(1)")
    hit, note = (await desk.call("grep", pattern="call(")).split("\n")
    assert hit == "a:1:call(1)" and "plain text" in note


async def test_a_catastrophic_regex_costs_only_the_files_that_it_is_slow_on(desk, monkeypatch):
    monkeypatch.setattr(grep, "FILE_SECONDS", 0.2)
    for name in "acde":
        desk.file(name, "a" * 100 + "!")
    desk.file("b", "aa")
    hit, *slow, stop = (await desk.call("grep", pattern="^(a|aa)+$")).split("\n")
    assert hit == "b:1:aa" and "nested repeats" in stop
    assert slow == [f"[The pattern was too slow on {name}, which was not searched.]" for name in "acd"]


async def test_a_search_that_runs_out_of_time_says_where_it_stopped(desk, monkeypatch):
    monkeypatch.setattr(grep, "SEARCH_SECONDS", -1)
    desk.file("a", "x")
    assert "Stopped at a" in await desk.call("grep", pattern="x")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"pattern": ""}, "must have 1 to"),
        ({"pattern": "((a{1000}){1000}){1000}"}, "counted repeats"),
        ({"pattern": "x", "path": "missing"}, "does not exist"),
    ],
)
async def test_bad_arguments_are_refused(desk, arguments, message):
    with pytest.raises(ToolError, match=message):
        await desk.call("grep", **arguments)


async def test_a_search_leaves_the_loop_free_and_stops_when_cancelled(desk):
    started, release, reached = threading.Event(), threading.Event(), []
    desk.files.is_denied = lambda path: (reached.append(path.name), started.set(), release.wait())
    desk.file("a", "x")
    desk.file("b", "x")
    search = asyncio.create_task(desk.call("grep", pattern="x"))
    await asyncio.to_thread(started.wait)
    search.cancel()
    await asyncio.wait([search])
    release.set()
    await asyncio.get_running_loop().shutdown_default_executor()
    assert reached == ["a"]
