"""The table of test runners, and the lists that are drawn from it."""

import re
from collections.abc import Iterable, Sequence

from my_agent.proof.runners import (
    bun,
    cargo,
    ctest,
    dotnet,
    go,
    gradle,
    maven,
    minitest,
    nextest,
    node,
    phpunit,
    python,
    rspec,
    tap,
)
from my_agent.proof.runners.base import Runner

RUNNERS = (
    python.RUNNER,
    node.RUNNER,
    maven.RUNNER,
    gradle.RUNNER,
    go.RUNNER,
    cargo.RUNNER,
    nextest.RUNNER,
    bun.RUNNER,
    rspec.RUNNER,
    minitest.RUNNER,
    phpunit.RUNNER,
    dotnet.RUNNER,
    ctest.RUNNER,
    tap.RUNNER,
)

LANGUAGES = {suffix: runner.language for runner in RUNNERS for suffix in runner.suffixes}
MANIFESTS = tuple(dict.fromkeys(name for runner in RUNNERS for name in runner.manifests))
PROGRAMS = frozenset(program for runner in RUNNERS for program in runner.programs if " " not in program)


def _naming(programs: Iterable[str]) -> re.Pattern[str]:
    spelt = (r"(?: [^\n;&|]*)? ".join(map(re.escape, program.split())) for program in programs)
    # A program may well have a variable called `tape`, so these count only where a command starts.
    as_command = r"(?:^[ \t]*|[;&|] *|npx |bin/){}(?= +[-\w'\"./]|$)"
    named = (as_command.format(name) if name in ("tape", "prove", "pest") else rf"\b{name}\b" for name in spelt)
    return re.compile("|".join(named), re.MULTILINE)


NAMES_A_RUNNER = _naming(program for runner in RUNNERS for program in (*runner.programs, *runner.launchers))
"""For searching a command or a script."""


def runner_of(program: str, arguments: Sequence[str]) -> Runner | None:
    """The runner that a command is, if it is one."""
    spellings = {program, *(f"{program} {argument}" for argument in arguments)}
    return next((runner for runner in RUNNERS if not spellings.isdisjoint(runner.programs)), None)
