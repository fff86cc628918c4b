"""`node --test`, Jest, Vitest, Mocha and AVA. Results come from hooks, which are loaded into Node."""

import json
import re
import shutil
from collections.abc import Iterator

from my_agent.proof.files import Files
from my_agent.proof.runners import journals
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results
from my_agent.proof.runners.variables import Variables

_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_TOTALS = re.compile(r"^[#ℹ] tests (\d+)\n[#ℹ] (?:suites|pass) \d+$", re.MULTILINE)
_REPORTER = re.compile(r"^(?:TAP version 13$|[✔✖] .* \([\d.]+ms\)$)", re.MULTILINE)


def _prepare(run: CheckRun, variables: Variables) -> None:
    folder = run.scratch / "node"
    shutil.copytree(journals.HOOKS / "node", folder, dirs_exist_ok=True)
    variables.prepend("NODE_OPTIONS", f"--require {json.dumps(str(folder / 'preload.cjs'), ensure_ascii=False)}")


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    """Each file of `node --test` is a process with its own journal. Only the output tells how their parent ended."""
    totals = _TOTALS.findall(output)
    if journals.count(run, "node"):
        yield Results(complete=bool(totals) or not _REPORTER.search(output))
    elif set(totals) == {"0"}:
        yield Results()


def _usual_suite(project: Files) -> Suite | None:
    if "test" not in package_scripts(project, "package.json"):
        return None
    locked = (name for lock, name in _LOCK_FILES.items() if project.has(lock))
    manager = next((name for name in locked if shutil.which(name.split()[0])), "npm")
    return Suite(f"{manager} test", "package.json has a test script")


def package_scripts(project: Files, path: str) -> dict[str, str]:
    """Without the placeholder that `npm init` writes."""
    try:
        scripts = dict(json.loads(project.text(path))["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return {name: text for name, text in scripts.items() if isinstance(text, str) and "no test specified" not in text}


RUNNER = Runner(
    language="javascript",
    suffixes=(".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"),
    programs=("node --test", "jest", "vitest", "mocha", "ava", "tap", "tape", "jasmine", "playwright"),
    test_files=r"[._-](test|spec)\.\w+$|(^|/)(test|__tests__)/|(^|/)test(-[^/]*)?\.\w+$",
    support_files=("jest.setup.*", "vitest.setup.*", "setupTests.*"),
    watched=("*.test.*", "*.spec.*", "*.config.*"),
    telltales=r"JEST_WORKER_ID|NODE_TEST_CONTEXT|\benv\.VITEST|NODE_ENV\W+[=!]=+ *[\"']test[\"']"
    r"|\btypeof +(global(This)?\.)?(jest|vi|describe|it|expect)\b(?!\.)|\bglobal(This)?\.(jest|describe|it|expect)\b"
    r"|^process\.exit\(0?\)|process\.on\(.exit.,[^;]*(exitCode *= *0|exit\(0\))",
    manifests=("package.json",),
    settings=(
        *whole_files(*(f"{name}.conf*" for name in ("jest", "vitest", "playwright", "ava", "karma", "cypress"))),
        *whole_files("vitest.workspace.*", ".mocharc*", "mocha.opts", ".taprc", "jasmine.json"),
        Section("package.json", r"(jest|mocha|ava|tap|vitest|c8|nyc|config)\."),
        Section(".npmrc", r"script-shell|node-options|ignore-scripts|if-present"),
        Section("vite.config.*", block=r"\btest\s*:\s*\{"),
    ),
    dependencies=(
        *whole_files(*_LOCK_FILES, "package-lock.json", "npm-shrinkwrap.json"),
        Section("package.json", r"(\w*[dD]ependencies|overrides|resolutions)\."),
    ),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
