import os

import pytest

from my_agent.models.errors import ToolError
from tests.support.file_tools import FileTools

NAMES = [".github/ci.yml", "a.py", "app/[id]/page.tsx", "src/b.py", "src/c.ts", "src/deep/d.py"]


@pytest.fixture
def desk(tmp_path):
    return FileTools(tmp_path)


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*", None, NAMES),
        ("*.py", None, ["a.py", "src/b.py", "src/deep/d.py"]),
        ("**/*.py", "src", ["src/b.py", "src/deep/d.py"]),
        ("./*.py", None, ["a.py"]),
        ("src/*.{py,ts}", None, ["src/b.py", "src/c.ts"]),
        ("deep/*", "src", ["src/deep/d.py"]),
        ("src/deep/*", "src", ["src/deep/d.py"]),
        ("src/deep/", None, ["src/deep/d.py"]),
        ("{root}/src/?.ts", None, ["src/c.ts"]),
        ("[!ab].py", None, ["src/deep/d.py"]),
        ("app/[id]/page.tsx", None, ["app/[id]/page.tsx"]),
    ],
)
async def test_a_glob_finds_files(desk, pattern, path, expected):
    for name in (*NAMES, ".env", "log/x.py", "node_modules/x.py", "src/__pycache__/x.py"):
        desk.file(name)
    found = await desk.call("find", pattern=pattern.replace("{root}", str(desk.root)), path=path)
    assert found.split("\n") == expected


@pytest.mark.parametrize("pattern", ["*a" * 30 + "*b", "[", "[z-b]", "[!]", "{", "\\", "[]"])
async def test_an_odd_glob_finds_nothing_and_does_not_hang(desk, pattern):
    desk.file("a" * 200)
    assert (await desk.call("find", pattern=pattern)).startswith("No files match.")


async def test_braces_cannot_multiply_without_end(desk):
    with pytest.raises(ToolError, match="alternatives"):
        await desk.call("find", pattern="{a,b}" * 40)


async def test_long_listings_are_cut_with_advice(desk):
    for number in range(1001):
        desk.file(f"f{number}")
    assert "Stopped at 1000 files" in await desk.call("find", pattern="*")
    assert "The first 1000 of 1,001" in await desk.call("ls")


async def test_ls_marks_folders_and_links_and_omits_hidden_files(desk):
    for name in ("b", "A/x", ".gitignore", ".env", "keys/k"):
        desk.file(name)
    (desk.root / "link").symlink_to("b")
    assert await desk.call("ls") == ".gitignore\nA/\nb\nlink -> b"


async def test_ls_explains_what_is_not_a_listing(desk):
    assert await desk.call("ls", path="") == "[The folder is empty.]"
    desk.file("a", "abc")
    assert await desk.call("ls", path="a") == "a is a file of 3 bytes."
    with pytest.raises(ToolError, match="No such file"):
        await desk.call("ls", path="missing")


async def test_a_name_that_is_not_utf8_still_gives_text_that_can_be_sent(desk):
    desk.file(os.fsdecode(b"bad\xff"), "x")
    assert await desk.call("ls") == await desk.call("find", pattern="*") == "bad\ufffd"
