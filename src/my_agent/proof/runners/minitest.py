"""minitest and test-unit. Results come from a hook, which is loaded into Ruby and serves RSpec too."""

import os
import re
import shutil
from collections.abc import Collection, Iterator

from my_agent.proof.files import Files
from my_agent.proof.runners.base import NATIVE, Runner, Section, Suite, first_file, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.journals import HOOKS
from my_agent.proof.runners.variables import Variables

_LOAD_ALL = """ruby -Ilib -Itest -e 'Dir["test/**/{test_*,*_test}.rb"].sort.each { |file| require "./#{file}" }'"""


def _prepare(run: CheckRun, variables: Variables) -> None:
    folder = shutil.copytree(HOOKS / "ruby", run.scratch / "ruby", dirs_exist_ok=True)
    (folder / "wanted").write_text("\n".join(str(run.seen_as / path) for path in run.options.files))
    # By path, so that a command may set RUBYLIB. But RUBYOPT cannot hold a space.
    has_space = bool(re.search(r"\s", str(folder)))
    if has_space:
        variables.prepend("RUBYLIB", str(folder), os.pathsep)
    variables.prepend("RUBYOPT", "-rmy_agent_hook" if has_space else f"-r{folder}/my_agent_hook")


def bundled(project: Files, command: str) -> str:
    """Bundler writes its lock file when it installs, and without one the gems are the system's."""
    return f"bundle exec {command}" if project.has("Gemfile.lock") else command


def unbundled(suite: Suite | None) -> list[Suite]:
    """For where the locked gems are not installed."""
    return [suite._replace(command=suite.command.removeprefix("bundle exec "))] if suite else []


def _suites(project: Files) -> Iterator[Suite]:
    test = first_file(project, "test", ".rb")
    if test and project.has("bin/rails"):
        yield Suite("bin/rails test", "bin/rails")
    if re.search(r"TestTask|task\W+test\b", project.text("Rakefile")):
        yield Suite(bundled(project, "rake test"), "Rakefile")
    if test:
        yield Suite(bundled(project, _LOAD_ALL), test)


def _build(project: Files, changed: Collection[str]) -> str:
    has_extension = "ExtensionTask" in project.text("Rakefile") and any(map(NATIVE.search, changed))
    return bundled(project, "rake compile") if has_extension else ""


RUNNER = Runner(
    language="ruby",
    suffixes=(".rb",),
    programs=("rails test", "rake test", "minitest"),
    test_files=r"(^|/)(test_[^/]*|[^/]*_test)\.rb$",
    support_files=("test_helper.rb",),
    telltales=r"\bdefined\?[ (]+(Minitest|RSpec|Test::Unit)",
    manifests=("Gemfile", "Rakefile"),
    settings=(
        Section(".test-unit*"),
        Section("Rakefile", block=r"\bt\w*\.(pattern|test_files|test_globs|options)\b.*"),
    ),
    dependencies=(*whole_files("Gemfile", "Gemfile.lock"),),
    usual_suite=lambda project: next(_suites(project), None),
    other_suites=lambda project: [each for suite in _suites(project) for each in (suite, *unbundled(suite))],
    build=_build,
    prepare=_prepare,
)
