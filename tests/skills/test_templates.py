import pytest

from my_agent.permissions.trust import project_files
from my_agent.skills.templates import Template, find_templates


@pytest.mark.parametrize(
    ("body", "args", "expected"),
    [
        ("Fix $1 in $2.", 'bug "my file.py"', "Fix bug in my file.py."),
        ("All: $@ / $ARGUMENTS", "a  b", "All: a  b / a  b"),
        ("Say $1|$2|$3", r"don't C:\dir", r"Say don't|C:\dir|"),
        ("$1 then $2", "$2 x", "$2 then x"),
        ("It costs $10 or $1.50.", "Is that fair?", "It costs $10 or $1.50.\n\nIs that fair?"),
    ],
)
def test_arguments_are_filled_in_once_and_never_lost(tmp_path, body, args, expected):
    (tmp_path / "t.md").write_text(body)
    assert Template(tmp_path / "t.md").expand(args) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_frontmatter_describes_and_is_not_sent(tmp_path, encoding):
    (tmp_path / "t.md").write_bytes("---\r\ndescription: Review: closely\r\n---\r\nReview $1\r\n".encode(encoding))
    template = Template(tmp_path / "t.md")
    assert (template.description(), template.expand("a.py")) == ("Review: closely", "Review a.py")


def test_a_projects_claude_code_commands_load_once_it_is_trusted(project):
    project.file(".claude/commands/git/ship.md", "---\nallowed-tools: Bash(git:*)\n---\nShip $0. Status: !`git status`")
    assert project_files(project.workspace) == [project.workspace / ".claude/commands"]
    assert find_templates(project.settings()) == {}
    text = find_templates(project.settings(trust=True))["ship"].expand("v2")
    assert text.startswith("Ship v2.") and "run it first" in text


def test_namesakes_go_by_their_folders(project):
    for folder in ("frontend", "backend"):
        project.file(f".claude/commands/{folder}/test.md", f"Test the {folder}.")
    found = find_templates(project.settings(trust=True))
    assert {name: template.expand("") for name, template in found.items()} == {
        "frontend:test": "Test the frontend.",
        "backend:test": "Test the backend.",
        "test": "Test the frontend.",
    }
    project.file(".claude/commands/test.md", "Test it all.")
    project.file(".claude/commands/web/test.md", "Test the web.")
    assert find_templates(project.settings(trust=True))["test"].expand("") == "Test it all."
