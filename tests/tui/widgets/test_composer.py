import sys
from contextlib import nullcontext

from tests.support.tui import open_chat


def requests(project):
    return [
        started.data.request
        for path in sorted(project.runs.glob("run_*"))
        for started in project.events(path.stem[4:])[:1]
    ]


async def test_three_keys_add_a_line_and_ctrl_u_clears(project):
    async with open_chat(project) as ui:
        await ui.press(
            "x", "ctrl+u", "a", "shift+enter", "b", "ctrl+j", "c", "\\", "enter", "d", "home", "e", "end", "f"
        )
        assert ui.draft == "a\nb\nc\nedf"
        await ui.press("ctrl+u", "ctrl+z", "enter")
        await ui.shows("PASS")
        assert (requests(project), ui.draft) == (["a\nb\nc\nedf"], "")


async def test_history_reaches_earlier_sessions_and_keeps_the_draft(project):
    await project.ask("From before")
    async with open_chat(project) as ui:
        await ui.send("/cost")
        await ui.idle()
        await ui.until(lambda: ui.chat.composer.entries._entries[0] == "From before")
        await ui.type("draft")
        seen = []
        for key in ("up", "up", "up", "down", "down"):
            await ui.press(key)
            seen.append(ui.draft)
        assert seen == ["/cost", "From before", "From before", "/cost", "draft"]


async def test_commands_and_files_are_completed(project):
    project.file("src/my notes.txt", "THE-NOTES")
    project.file("src/main.py", "")
    async with open_chat(project) as ui:
        await ui.idle()
        await ui.type("/th")
        await ui.shows("› /thinking", "/theme")
        await ui.press("down", "tab")
        assert ui.draft == "/theme "
        await ui.press("ctrl+u", "/", "escape")
        await ui.shows(without=["/help", "again to quit"])
        await ui.press("ctrl+u")
        await ui.type("看@note")
        await ui.shows("› src/my notes.txt", without=["main.py"])
        await ui.press("enter")
        assert ui.draft == '看@"src/my notes.txt" '
        await ui.press("enter")
        await ui.shows("PASS")
    assert "THE-NOTES" in project.model.of("executor")[0].text


async def test_a_large_paste_is_a_label_and_is_sent_whole(project):
    pasted = "".join(f"line {n}\r" for n in range(500))
    async with open_chat(project) as ui:
        await ui.paste(pasted)
        await ui.press("backspace")
        assert ui.draft == ""
        await ui.paste("See:\r\x1b[31m")
        await ui.paste(pasted)
        assert (ui.draft, requests(project)) == ("See:\n[paste #2: 500 lines]", [])
        await ui.press("enter")
        await ui.shows("PASS", "493 more lines")
    assert requests(project) == ["See:\n" + pasted.replace("\r", "\n").strip()]


async def test_a_paste_that_comes_as_keys_is_not_sent_at_its_line_ends(project):
    async with open_chat(project) as ui:
        await ui.idle()
        ui.burst("a", "enter", "enter", "tab", "b", "enter")
        await ui.pilot.pause(0.2)
        assert ui.draft == "a\n\n\tb\n"
        ui.burst("ctrl+u", "c", "enter")
        await ui.shows("› c", "PASS")


async def test_the_editor_gets_the_draft_and_its_failure_loses_nothing(project, monkeypatch):
    async with open_chat(project) as ui:
        ui.app.suspend = nullcontext  # Pilot has no terminal to hand over.
        monkeypatch.setenv("VISUAL", f"{sys.executable} -c \"import sys; open(sys.argv[1], 'a').write(' edited')\"")
        await ui.type("draft")
        await ui.press("ctrl+g")
        await ui.until(lambda: ui.draft == "draft edited")
        monkeypatch.setenv("VISUAL", "no-such-editor")
        await ui.press("ctrl+g")
        await ui.shows("The editor (no-such-editor) failed")
        assert ui.draft == "draft edited"


async def test_enter_leaves_a_word_that_only_resembles_a_file_and_tab_quotes_any_space(project):
    project.file("docs/data_classes.md", "")
    project.file("需求\u3000v2.md", "")
    async with open_chat(project) as ui:
        await ui.idle()
        await ui.type("@v2")
        await ui.shows("v2.md")
        await ui.press("tab")
        assert ui.draft == '@"需求\u3000v2.md" '
        await ui.press("ctrl+u")
        await ui.type("use @dataclass")
        await ui.shows("data_classes.md")
        await ui.press("enter")
        await ui.shows("Completed")
    assert project.model.of("executor")[0].text.count("use @dataclass") == 1
