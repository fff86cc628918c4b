import pytest

from tests.support.file_tools import FileTools


@pytest.mark.parametrize(
    ("name", "content", "broken", "language"),
    [
        ("a.json", '{\n"a": 1\n}', "1,", "JSON"),
        ("tsconfig.json", '{\n"a": 1, // why\n}', "1 2", "JSON"),
        ("a.toml", "[t]\na = 1\n", "one", "TOML"),
        ("a.yml", "b: !Ref c\na: 1\n---\nd: e\n", "x: y", "YAML"),
        ("a.py", "import re\na = 1, '\\d'\n", "(1", "Python"),
    ],
)
async def test_an_edit_that_breaks_the_syntax_says_where(tmp_path, recwarn, name, content, broken, language):
    desk = FileTools(tmp_path)
    assert "valid" not in await desk.call("write", path=name, content=content)
    told = await desk.call("edit", path=name, old_text="1", new_text=broken)
    assert f"not valid {language}" in told and any(place in told for place in ("line 2", "line 3", ":2 "))
    assert broken in (desk.root / name).read_text() and "before" not in told
    assert "before either" in await desk.call("edit", path=name, old_text=broken, new_text=f" {broken}")
    assert "valid" not in await desk.call("edit", path=name, old_text=f" {broken}", new_text="2")
    assert not recwarn.list
