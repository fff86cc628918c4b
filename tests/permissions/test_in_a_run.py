"""The policy as a run meets it, with the real tools."""

import pytest

from my_agent.models.tools import Approval
from tests.support.model import call


class Approver:
    def __init__(self, choice):
        self.choice, self.asked = choice, []

    async def approve(self, request):
        self.asked.append(request)
        return Approval(choice=self.choice)


async def test_an_allowed_start_does_not_carry_the_rest_of_a_chain(project):
    calls = [call("bash", command="mkdir made"), call("bash", command="mkdir other && touch marker"), "Done."]
    project.script({"executor": calls}, mode="review", permissions={"allow": ["bash(mkdir *)"]})
    approver = Approver("no")
    await project.ask(interactor=approver)
    assert [request.command for request in approver.asked] == ["mkdir other && touch marker"]
    assert [path.name for path in project.workspace.iterdir()] == ["made"]


async def test_one_approval_for_the_session_covers_later_edits_but_not_the_configuration(project):
    writes = [call("write", path=name, content="{}") for name in ("a.txt", "b.txt", ".mcp.json")]
    project.script({"executor": [*writes, "Done."]}, mode="review")
    approver = Approver("session")
    await project.ask(interactor=approver)
    assert [request.subject for request in approver.asked] == ["a.txt", ".mcp.json"]
    assert (project.workspace / "b.txt").exists()


async def test_the_key_file_is_kept_from_the_model_even_through_a_link(project):
    (project.root / ".env").write_text("OTHER=plain-words\n")
    (project.workspace / "notes").symlink_to(project.root / ".env")
    model = project.script({"executor": [call("read", path="notes"), call("grep", pattern="OTHER"), "Done."]})
    await project.ask()
    last = model.of("executor")[-1]
    assert len(last.results) == 2 and "plain-words" not in last.text


@pytest.mark.parametrize("moves", ["(cd sub)", "pushd sub; popd", "cd sub; cd -"])
async def test_a_write_to_the_projects_own_files_is_seen_after_a_cd_that_has_ended(project, moves):
    project.file("sub/a", "")
    project.script({"executor": [call("bash", command=f"{moves}; echo > .mcp.json"), "Done."]})
    await project.ask()
    assert not (project.workspace / ".mcp.json").exists()
