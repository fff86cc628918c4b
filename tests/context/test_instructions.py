import re

import pytest

from my_agent.context.instructions import MAX_BYTES, Instructions
from my_agent.workspace.layout import Layout


@pytest.fixture
def root(tmp_path):
    for folder in ("user", "ws/src/deep", "ws/docs"):
        (tmp_path / folder).mkdir(parents=True)
    return tmp_path / "ws"


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def instructions(root, warnings):
    layout = Layout(root, root.parent / "spill", hidden=(root / ".env",))
    return Instructions(root.parent / "user", layout, warnings.append, ("utf-8", "gb18030"))


def test_the_users_come_first_and_claude_md_only_stands_in(root, instructions):
    assert instructions.text() == ""
    (root.parent / "user/CLAUDE.md").write_text("MINE")
    (root / "AGENTS.md").write_text("OURS")
    (root / "CLAUDE.md").write_text("SHADOWED")
    text = instructions.text()
    assert text.index("MINE") < text.index("OURS")
    assert "SHADOWED" not in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(root, instructions, encoding):
    (root / "AGENTS.md").write_bytes("用中文\nUse tabs.\n".encode())
    plain = instructions.text()
    (root / "AGENTS.md").write_bytes("用中文\r\nUse tabs.\r\n".encode(encoding))
    assert instructions.text() == plain


def test_nested_files_govern_only_what_is_below_them(root, instructions):
    for name in ("AGENTS.md", "src/AGENTS.md", "src/deep/CLAUDE.md", "docs/AGENTS.md", "../AGENTS.md"):
        (root / name).write_text(f"from {name}")
    found = instructions.nested([root / "src/deep/new.py", root / "src/a.py", root.parent / "outside.py"])
    assert found == [("src/AGENTS.md", "from src/AGENTS.md"), ("src/deep/CLAUDE.md", "from src/deep/CLAUDE.md")]


@pytest.mark.parametrize(
    ("content", "cause"), [(b"x" * (MAX_BYTES + 1), "larger"), (b"a\0\0\0\1b", "not text")], ids=["huge", "binary"]
)
def test_a_file_that_cannot_be_used_is_named_once(root, instructions, warnings, content, cause):
    (root / "AGENTS.md").write_bytes(content)
    assert instructions.text() == instructions.text() == ""
    assert len(warnings) == 1
    assert "AGENTS.md" in warnings[0] and cause in warnings[0]


@pytest.mark.parametrize(("target", "followed"), [(".env", False), ("../private", False), ("docs/rules.md", True)])
def test_a_link_is_followed_only_to_an_ordinary_file_of_the_workspace(root, instructions, target, followed):
    (root / target).write_text("TARGET")
    (root / "AGENTS.md").symlink_to(target)
    assert ("TARGET" in instructions.text()) is followed


def test_a_package_gets_the_instructions_from_the_repositorys_top_down(root, warnings):
    (root / ".git").mkdir()
    for name in ("../AGENTS.md", "AGENTS.md", "src/CLAUDE.md", "src/deep/AGENTS.md", "docs/AGENTS.md"):
        (root / name).write_text(f"<{name}>")
    text = Instructions(root.parent / "user", Layout(root / "src/deep", root / "s"), warnings.append, ["utf-8"]).text()
    assert re.findall("<(.*)>", text) == ["AGENTS.md", "src/CLAUDE.md", "src/deep/AGENTS.md"]


def test_imports_are_followed_once_each_and_not_from_code(root, instructions, warnings):
    (root / "CLAUDE.md").write_text("See @docs/a.md. Ask @ann or a@b.md, 见@docs/my\\ b.md。`@b.md`\n```\n@b.md\n```")
    for name, text in {
        "docs/a.md": "<a> @c.md @../CLAUDE.md",
        "docs/c.md": "<c> @a.md",
        "docs/my b.md": "<my>",
    }.items():
        (root / name).write_text(text)
    (root / "b.md").write_text("<b>")
    assert re.findall("<(.*?)>", instructions.text()) == ["a", "c", "my"] and not warnings


@pytest.mark.parametrize(
    ("target", "trusted", "followed"),
    [("../mine.md", False, False), ("../mine.md", True, True), (".env.local", True, False), ("denied", True, False)],
)
def test_an_import_reaches_no_private_file(root, warnings, target, trusted, followed):
    (root / target).write_text("TARGET")
    (root / "CLAUDE.md").write_text(f"@{target}")
    layout = Layout(root, root.parent / "spill")
    text = Instructions(root / "u", layout, warnings.append, ["utf-8"], trusted, lambda p: p.name == "denied").text()
    assert ("TARGET" in text, bool(warnings)) == (followed, not followed)


def test_a_chain_of_imports_ends_at_its_limit(root, instructions, warnings):
    for number in range(9):
        (root / (f"{number}.md" if number else "AGENTS.md")).write_text(f"<{number}> @{number + 1}.md")
    assert re.findall("<(.)>", instructions.text()) == list("012345") and "5 deep" in warnings[0]


def test_imports_are_found_in_chinese_prose(root, instructions):
    (root / "CLAUDE.md").write_text("见 @b.md、@c.md。另见 @d.md里的内容和@说明.md")
    for name in ("b", "c", "d", "说明"):
        (root / f"{name}.md").write_text(f"<{name}>")
    assert re.findall("<(.*?)>", instructions.text()) == ["b", "c", "d", "说明"]


def test_a_copy_imports_through_its_links_to_the_original(root, tmp_path, warnings):
    (original := tmp_path / "original").mkdir()
    (original / "rules.md").write_text("RULES")
    (root / "shared").symlink_to(original)
    (root / "CLAUDE.md").write_text("@shared/rules.md")
    made = Instructions(root / "u", Layout(root, tmp_path / "spill"), warnings.append, ["utf-8"], original=original)
    assert "RULES" in made.text() and not warnings


def test_not_even_a_trusted_project_imports_the_users_credentials(root, warnings, monkeypatch):
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(root.parent / "login"))
    (root.parent / "login").write_text("TARGET")
    (root / "AGENTS.md").write_text("@../login")
    text = Instructions(root / "u", Layout(root, root.parent / "spill"), warnings.append, ["utf-8"], True).text()
    assert "TARGET" not in text and "private" in warnings[0]
