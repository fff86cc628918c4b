import io
from contextlib import closing

import pytest
from PIL import Image

from my_agent.app.session_choice import SessionChoice
from tests.support.dialects import Anthropic, Chat, Responses
from tests.support.model import USUAL, Reply, call, forever, plan, step
from tests.support.provider_server import ProviderServer, Turn, Whole

RISK = Reply("Content Exists Risk", status=400)


def refusing(project, words, refusal=RISK, **script):
    """A provider that refuses every request that holds `words`, whatever its role."""

    def role(name):
        replies = iter(script.get(name, ()))
        return forever(lambda request: refusal if words in request.text else next(replies, USUAL.get(name, "Done.")))

    return project.script({name: role(name) for name in (*USUAL, "executor", "planner")})


async def go_on(project, result, request):
    async with project.session(SessionChoice("resume", result.session_id)) as session:
        return await session.submit(request)


def warnings(project, result):
    return "".join(event.data.text for event in project.events(result.run_id, "warning"))


@pytest.mark.parametrize(
    "refusal", [RISK, Reply("", status=422), Reply(finish="content_filter"), Reply("It says", finish="content_filter")]
)
async def test_a_refused_result_is_withheld_for_the_rest_of_the_session(project, refusal):
    project.file("a.txt", "harmless")
    project.file("b.txt", "FLAGGED")
    model = refusing(project, "FLAGGED", refusal, executor=[call("read", path="a.txt"), call("read", path="b.txt")])
    first = await project.ask("Read both.")
    assert first.state == "COMPLETED" and "was refused" in warnings(project, first)
    assert (await go_on(project, first, "Say hello.")).state == "COMPLETED"
    kept, withheld = model.of("executor")[-1].results
    assert "harmless" in kept and "withheld" in withheld
    assert sum("FLAGGED" in request.text for request in model.requests) == 2


async def test_a_refused_request_fails_each_time_but_does_not_stop_the_next(project):
    model = refusing(project, "FLAGGED")
    first = await project.ask("Write FLAGGED.")
    assert (first.state, first.reason) == ("FAILED", "provider_rejected")
    assert (await go_on(project, first, "Say hello.")).state == "COMPLETED"
    assert "Say hello." in model.of("executor")[-1].text
    assert (await go_on(project, first, "Write FLAGGED.")).reason == "provider_rejected"


async def test_the_planner_goes_on_without_a_refused_request_or_attachment(project):
    project.file("b.txt", "FLAGGED")
    model = refusing(project, "FLAGGED", planner=forever(plan(step("a"))))
    async with project.session(plan="always") as session:
        assert (await session.submit("Sum up @b.txt.")).state == "COMPLETED"
        assert (await session.submit("Write FLAGGED.")).reason == "provider_rejected"
        last = await session.submit("Say hello.")
    assert last.state == "COMPLETED" and "was refused" in warnings(project, last)
    assert "Sum up" in model.of("planner")[-1].text


async def test_a_refused_diff_fails_the_review_and_says_what_to_do(project):
    project.file("b.txt", "FLAGGED")
    refusing(project, "FLAGGED", executor=[call("bash", command="cp b.txt c.txt")])
    result = await project.ask()
    assert result.reason == "review_failed" and all(words in result.message for words in ("roles.judge", RISK.text))


async def test_a_passing_fault_costs_no_history(project):
    project.file("a.txt", "harmless")
    model = project.script({"executor": [call("read", path="a.txt"), Reply("upstream error", status=400)]})
    result = await project.ask()
    assert result.state == "COMPLETED" and not warnings(project, result)
    assert "harmless" in model.of("executor")[-1].text


async def test_each_loss_is_told(project):
    reads = [call("read", path=project.file(name, "FLAGGED").name) for name in "ab"]
    refusing(project, "FLAGGED", executor=reads)
    assert warnings(project, await project.ask()).count("without 1 of") == 2


async def test_a_refusal_of_pictures_costs_only_the_pictures(project):
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    project.file("a.png", picture.getvalue())
    project.file("a.txt", "harmless")
    both = Reply(calls=[("read", {"path": "a.png"}), ("read", {"path": "a.txt"})])
    model = refusing(project, "image_url", Reply("参数非法 [1210]", status=400), executor=[both])
    assert (await project.ask()).state == "COMPLETED"
    assert all(words in model.of("executor")[-1].text for words in ("harmless", "image here was withheld"))


async def test_nothing_is_withheld_if_that_does_not_help(project):
    project.file("a.txt", "harmless")
    model = project.script({"executor": [call("read", path="a.txt"), RISK, RISK, RISK, RISK]})
    first = await project.ask()
    assert first.reason == "provider_rejected" and not project.events(first.run_id, "content_withheld")
    await go_on(project, first, "Go on.")
    assert "harmless" in model.of("executor")[-1].text


async def test_a_wrong_set_up_is_not_blamed_on_the_content(project):
    model = project.script({"executor": [call("ls"), Reply("no such model", status=404)]})
    assert (await project.ask()).reason == "provider_rejected" and len(model.of("executor")) == 2


async def test_another_model_is_shown_what_one_refused(project):
    project.file("b.txt", "FLAGGED")
    refusing(project, "FLAGGED", executor=[call("read", path="b.txt")])
    first = await project.ask()
    model = project.script({}, model="other")
    await go_on(project, first, "Try again.")
    assert "FLAGGED" in model.of("executor")[-1].text
    refusing(project, "FLAGGED")
    project.config.write_text(project.config.read_text().replace('"fake"', '"third"'))
    assert (await go_on(project, first, "And again.")).state == "COMPLETED"


async def test_a_refused_attachment_is_withheld_from_every_role(project):
    project.file("b.txt", "FLAGGED")
    model = refusing(project, "FLAGGED", executor=[call("write", path="c.txt", content="c")])
    assert (await project.ask("Sum up @b.txt in c.txt.")).verdict == "PASS"
    assert "FLAGGED" in model.of("executor")[0].text and "Sum up" in model.of("executor")[-1].text


async def test_the_judge_and_the_summarizer_go_on_without_it_too(project):
    project.file("b.txt", "FLAGGED")
    reading = call("read", path="b.txt")
    work = [reading, call("write", path="c.txt", content="c\n" * 300)]
    model = refusing(project, "FLAGGED", executor=work, judge=[reading, "Looks fine."])
    async with project.session() as session:
        assert (await session.submit("Write c.txt.")).verdict == "PASS"
        await session.compact("")
    assert "withheld" in model.of("summarizer")[0].text


@pytest.mark.parametrize(
    ("dialect", "provider", "model"),
    [
        (lambda: Chat("deepseek"), "deepseek", "deepseek-flash"),
        (Responses, "openai", "gpt-6.3-astra"),
        (Anthropic, "anthropic", "claude-opus-5-6"),
    ],
)
async def test_every_wire_takes_a_history_with_a_withheld_result(project, dialect, provider, model):
    project.file("b.txt", "FLAGGED")
    reading = Turn(calls=[("read", {"path": "b.txt"})], reasoning="Look.")
    script = {"executor": [reading, *[Whole(400, {"error": "No."})] * 2, Turn(calls=[("ls", {})], reasoning="Then.")]}
    with closing(ProviderServer(dialect(), script)) as server:
        project.script({}, base_url=server.url, provider=provider, model=model, review={"enabled": False})
        assert (await project.ask(plan="never")).state == "COMPLETED"
    assert not server.refused and "withheld" in str(server.last) and "FLAGGED" not in str(server.last)
