"""What programs and scripts may rely on. Add to these lists; never take from them."""

import inspect
import re
from pathlib import Path

import pytest

import my_agent
from my_agent.app.library import Options
from my_agent.cli.parser import command_parser, main_parser
from my_agent.config.files import read_config
from my_agent.models.config import Config
from my_agent.models.events import PAYLOADS
from my_agent.models.states import Reason, State
from my_agent.state.table import ACTIVE, PAUSED, TRANSITIONS

ROOT = Path(__file__).parents[2]
PLACE = "--config -w --workspace --trust --trust-hooks --user"
CHECKS = "--check --suite --protect --require-checks --require-proof"
WORK = f"{CHECKS} --plan --mode -m --model --thinking --timeout --max-cost"
SESSION = "-c --continue -r --resume --session --new-session --no-session -n --name"
FLAGS = {
    None: f"-p --prompt --stdin --attempts --output --version {WORK} {SESSION} {PLACE}",
    "runs": f"--output {PLACE}",
    "replay": f"--output --tui {PLACE}",
    "resume": f"--output --answer {WORK} {PLACE}",
    "undo": f"--dry-run {PLACE}",
    "redo": f"--dry-run {PLACE}",
    "verify": f"--base --head --accept --request --output --hook -m --model {CHECKS} {PLACE}",
    "mcp": f"--scope {PLACE}",
    "report": f"-o --out {PLACE}",
    "batch": f"--out --jobs --scheduler {WORK} {PLACE}",
    "chat": f"{WORK} {SESSION} {PLACE}",
    "init": f"--provider -m --model --base-url {PLACE}",
    "doctor": f"--smoke -m --model {PLACE}",
    "demo": "--output",
    "acp": f"{WORK} {PLACE}",
}
SIGNATURES = {
    "run": "request tools options",
    "replay": "run options",
    "verify": "base request head accept options",
    "Agent": "options",
    "Agent.run": "self request",
    "Agent.stream": "self request",
    "Agent.steer": "self text",
    "Agent.cancel": "self",
    "Agent.add_tool": "self function effect name",
    "Agent.add_hook": "self point function tools",
    "Extension.add_tool": "self tool effect name",
    "Extension.add_command": "self name function sends",
    "Extension.add_hook": "self point function tools",
    "Extension.add_provider": "self name connect",
    "JsonlEventStore": "directory",
    "JsonlEventStore.replay": "self run_id",
    "Block": "reason",
    "Replay": "events result",
    "Event": "run_id seq time type data step parent_call",
    "Delta": "kind text role step",
    "Notice": "text",
    "Message.assistant": "text",
    "ModelReply": "message",
    "ModelError": "fault message",
}
NAMES = {
    "options": (
        Options.__optional_keys__,
        "config workspace model thinking mode plan checks protect require_checks timeout max_cost trust user session "
        "no_session suites require_proof",
    ),
    "result": (
        my_agent.RunResult.model_fields,
        "run_id session_id state reason message answer question verdict assurance checks findings files_changed usage "
        "seconds proof requirements plan base",
    ),
    "states": (
        list(my_agent.State),
        "IDLE ANALYZING PLANNING EXECUTING MONITORING REPLANNING REVIEWING REVISING COMPLETED FAILED NEEDS_INPUT "
        "CANCELLED",
    ),
    "reasons": (
        list(Reason),
        "provider_unavailable provider_auth provider_billing provider_rejected context_overflow bad_reply call_budget "
        "iteration_budget replan_budget token_budget cost_budget timeout no_progress tools_failing check_failed "
        "checks_required protected_changed finding_not_accepted review_rejected review_failed hook_blocked question "
        "approval_needed plan_refused cancelled snapshot_failed not_applied setup_failed crashed internal_error "
        "tests_broken proof_required plan_ready",
    ),
}


@pytest.mark.parametrize("command", FLAGS)
def test_flags_stay(command):
    usage = (command_parser(command) if command else main_parser()).format_help()
    assert set(FLAGS[command].split()) <= set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage))


@pytest.mark.parametrize("name", SIGNATURES)
def test_parameters_keep_their_names_and_order_and_new_ones_are_optional(name):
    target = my_agent
    for part in name.split("."):
        target = getattr(target, part)
    pinned, parameters = SIGNATURES[name].split(), list(inspect.signature(target).parameters.values())
    assert [parameter.name for parameter in parameters[: len(pinned)]] == pinned
    assert all(parameter.default is not parameter.empty for parameter in parameters[len(pinned) :])


@pytest.mark.parametrize("kind", NAMES)
def test_names_stay(kind):
    present, pinned = NAMES[kind]
    assert set(pinned.split()) <= set(present)


def test_every_export_is_pinned_and_documented():
    assert set(my_agent.__all__) == {name.split(".")[0] for name in SIGNATURES} | {"RunResult", "State", "UsageError"}
    page = (ROOT / "docs/library.md").read_text()
    assert [name for name in my_agent.__all__ if name not in page or not getattr(my_agent, name)] == []


def diagram() -> str:
    """The table in Mermaid, with the edges that every active state shares drawn once."""
    lines = ["stateDiagram-v2", "    state Active {"]
    inner = [
        (source, target)
        for source in TRANSITIONS
        if source in ACTIVE
        for target in State
        if target in TRANSITIONS[source] - PAUSED
    ]
    lines += [f"        {source} --> {target}" for source, target in inner if target in ACTIVE]
    lines += ["    }"]
    lines += [f"    {source} --> {target}" for source, target in inner if target not in ACTIVE]
    for paused in sorted(PAUSED):
        lines += [f"    Active --> {paused}", f"    {paused} --> Active: resume"]
    return "\n".join(lines)


def test_the_docs_name_every_reason_and_event_and_draw_the_table():
    assert [reason for reason in Reason if f"`{reason}`" not in (ROOT / "docs/ci.md").read_text()] == []
    architecture = (ROOT / "docs/architecture.md").read_text()
    assert [kind for kind in PAYLOADS if f"`{kind}`" not in architecture] == [] and diagram() in architecture


def test_every_link_in_the_manual_leads_to_a_page_and_a_heading():
    def headings(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles} | {""}

    broken = [
        f"{page.name}: {name}#{anchor}"
        for page in (*ROOT.glob("README*.md"), *ROOT.glob("docs/*.md"))
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
        if not (target := page.parent / name if name else page).exists() or (anchor and anchor not in headings(target))
    ]
    assert broken == []


def test_the_example_configuration_shows_every_key_with_its_default():
    assert read_config(ROOT / "config.example.json") == Config().model_dump()
