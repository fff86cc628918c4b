"""What must hold for every runner in the table."""

import re

import pytest

from my_agent.proof import test_paths
from my_agent.proof.discovery.candidates import how_tests_run
from my_agent.proof.findings.watched import watched
from my_agent.proof.runners.check_run import CheckRun, Options
from my_agent.proof.runners.table import NAMES_A_RUNNER, RUNNERS, runner_of
from my_agent.proof.runners.variables import Variables
from my_agent.proof.scripts.trace import Trace, is_runner
from my_agent.proof.versions import Version
from my_agent.workspace.patterns import matches
from tests.support.fakes.cases import lay_out

CONTENTS = {"package.json": '{"scripts": {"test": "jest"}}', "CMakeLists.txt": "project(a)\nenable_testing()"}
CONTENTS |= {"Rakefile": "Rake::TestTask.new"}
BESIDE = {".rspec": {"spec/a_spec.rb": ""}, "cpanfile": {"t/a.t": ""}, "global.json": {"a.sln": ""}}
each_runner = pytest.mark.parametrize("runner", RUNNERS, ids=lambda runner: "".join(runner.programs[:1]) or "junit")


@each_runner
def test_its_programs_are_known_wherever_commands_are_read(runner):
    for program in runner.programs:
        assert runner_of(*program.split()[:1], program.split()[1:]) is runner
    assert all(NAMES_A_RUNNER.search(f"cd a && {program} -v") for program in (*runner.programs, *runner.launchers))
    assert all(test_paths.language(f"a{suffix}") == runner.language for suffix in runner.suffixes)
    assert all(re.compile(pattern) for part in runner.settings for pattern in (part.keys, part.block))


@each_runner
def test_its_settings_are_watched_even_if_ignored(runner, tmp_path):
    patterns = watched(["true"], tmp_path)
    assert [part.name for part in runner.settings if not matches(patterns, part.name.replace("*", "x"))] == []


@each_runner
def test_the_suite_that_a_manifest_gives_starts_a_runner(runner, tmp_path):
    commands = []
    for name in runner.manifests:
        lay_out({name: CONTENTS.get(name, ""), **BESIDE.get(name, {})}, root := tmp_path / name)
        for command in (line.split("`")[1] for line in how_tests_run(root)):
            commands.append(command)
            assert any(map(is_runner, Trace([command], Version(root, {}), usual=False).commands))
    assert bool(commands) == bool(runner.manifests)


@each_runner
def test_it_keeps_the_users_variables_and_reads_nothing_where_it_did_not_run(runner, tmp_path):
    run = CheckRun("true", Options(keep_going=True, forgive=True, afresh=True), tmp_path, tmp_path, tmp_path, 0)
    variables = Variables(dict.fromkeys(("PYTHONPATH", "NODE_OPTIONS", "GOFLAGS", "MAVEN_OPTS", "PATH"), "mine"))
    runner.prepare(run, variables)
    assert all(value.endswith("mine") for name, value in variables.changed.items() if name in variables.base)
    assert list(runner.read(run, "All is well.\n")) == []


def test_a_variable_named_like_a_runner_does_not_make_a_program_a_check():
    assert not NAMES_A_RUNNER.search("tape = [0]\ntape[0] += 1  # to prove it")


@pytest.mark.parametrize("name", ["pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"])
def test_each_of_pytests_own_files_names_it(name, tmp_path):
    lay_out({name: ""}, tmp_path)
    assert ["-m pytest" in suite for suite in how_tests_run(tmp_path)] == [True]
