"""The table of slash commands, and `/help`, which is built from it."""

from my_agent.commands import conversation, export, extensions, options, sessions, tree, work
from my_agent.commands.context import Command, CommandContext, FrontEnd
from my_agent.commands.outcome import CommandOutcome
from my_agent.i18n import tr

TUI: tuple[FrontEnd, ...] = ("tui",)
TERMINAL: tuple[FrontEnd, ...] = ("tui", "chat")
"""An editor keeps the list of sessions and its own queue, and its session id must not come to mean another."""


def commands() -> list[Command]:
    """The built-in commands, made afresh since the language can change. True: it may be used during a run."""
    return [
        Command("help", "", tr("List the commands"), _help, True),
        Command("new", "[TITLE]", tr("Start a new session"), sessions.new, False, TERMINAL),
        Command("clear", "", tr("The same as /new"), sessions.new, False, TERMINAL, replaceable=True),
        Command("sessions", "", tr("List the sessions of this workspace"), sessions.listing, True, TERMINAL),
        Command("resume", "[SESSION]", tr("Open an earlier session"), sessions.resume, False, TERMINAL),
        Command(
            "switch", "[USER] ID", tr("Open the session with this id, or begin it"), sessions.switch, False, TERMINAL
        ),
        Command("name", "[TITLE]", tr("Show or change the session's title"), sessions.rename, True),
        Command("delete", "SESSION", tr("Delete another session and its run logs"), sessions.delete, True, TERMINAL),
        Command("tree", "[POINT]", tr("Show the session's tree, or go to a point in it"), tree.tree),
        Command("fork", "[POINT]", tr("Start a new session from a point in this one"), tree.fork, False, TERMINAL),
        Command("clone", "", tr("Copy this branch into a new session"), tree.clone, False, TERMINAL),
        Command("diff", "[POINT|all]", tr("Show what the last run, or the whole session, changed"), tree.diff, True),
        Command("undo", "[--dry-run] [POINT]", tr("Put back the files that the last run changed"), tree.undo),
        Command("redo", "[--dry-run] [POINT]", tr("Take the last undo back"), tree.redo),
        Command("ask", "QUESTION", tr("Ask a side question that enters no history"), conversation.ask, True),
        Command(
            "followup", "[TEXT|clear]", tr("Queue a request for after this run"), conversation.follow_up, True, TERMINAL
        ),
        Command("compact", "[FOCUS]", tr("Shorten the history that the model sees"), conversation.compact),
        Command("history", "", tr("Show this branch's requests and its size"), conversation.history, True),
        Command("cost", "", tr("Show the session's calls, tokens and cost"), conversation.cost, True),
        Command("todos", "", tr("Show the todo list"), conversation.todos, True),
        Command("memory", "[user|project TEXT]", tr("Show the memory, or add to it"), conversation.memory, True),
        Command("runs", "", tr("List the runs of this workspace"), conversation.runs, True),
        Command("replay", "[RUN]", tr("Show a run again"), conversation.replay, True, TERMINAL),
        Command("export", "[FILE]", tr("Write this branch to a .md or .jsonl file"), export.export),
        Command("model", "[[PROVIDER:]NAME]", tr("Choose the model"), options.model),
        Command("thinking", "[LEVEL]", tr("Choose how hard the model thinks"), options.thinking, True),
        Command("mode", "[MODE]", tr("Choose what may run unasked"), options.mode, True),
        Command("plan", "[WHEN|REQUEST]", tr("Show the plan, set when to plan, or plan a request"), work.plan, True),
        Command("check", "[COMMAND|run|clear]", tr("List, add, run or clear the checks"), work.check, True),
        Command("verify", "[BASE]", tr("Run the tests with and without your change"), work.verify, replaceable=True),
        Command("jobs", "[stop ID]", tr("List background jobs, or stop one"), work.jobs, True),
        Command(
            "mcp",
            "[reconnect|login|logout NAME]",
            tr("Show the MCP servers, restart one, or log in to one"),
            extensions.mcp,
            True,
            replaceable=True,
        ),
        Command(
            "hooks",
            "[on|off [SOURCE]]",
            tr("Show or switch the hooks written for Claude Code"),
            extensions.hooks,
            True,
            replaceable=True,
        ),
        Command("init", "[WISHES]", tr("Draft an AGENTS.md for this project"), None, prompt="init", replaceable=True),
        Command("copy", "", tr("Copy the last answer"), None, True, TUI),
        Command("editor", "", tr("Write the request in your editor"), None, True, TUI),
        Command("search", "[WORDS]", tr("Search earlier input"), None, True, TUI, replaceable=True),
        Command("paste", "", tr("Paste an image from the clipboard"), None, True, TUI, replaceable=True),
        Command("keys", "", tr("List the keys"), None, True, TUI),
        Command("language", "", tr("Choose the language"), None, True, TUI),
        Command("login", "", tr("Set up a provider, a key and a model"), None, False, TUI),
        Command("theme", "", tr("Choose dark or light"), None, True, TUI),
        Command("exit", "", tr("Leave"), _exit, True, TERMINAL),
        Command("quit", "", tr("Leave"), _exit, True, TERMINAL),
    ]


async def _help(app: CommandContext, args: str) -> CommandOutcome:
    own = app.built_in()
    rows = {f"/{name} {own[name].arguments if name in own else ''}": text for name, text in app.commands().items()}
    rows |= {
        "@PATH": tr("Attach a file, a folder's listing or an image"),
        "!COMMAND": tr("Run a command, and show the model its output"),
        "!!COMMAND": tr("Run a command, and tell the model nothing"),
    }
    return CommandOutcome("\n".join(f"{usage:<28} {text[:100]}" for usage, text in rows.items()))


async def _exit(app: CommandContext, args: str) -> CommandOutcome:
    return CommandOutcome(exit=True)
