"""`node --test`, Jest, Vitest, Mocha and AVA. Results come from hooks, which are loaded into Node."""

import json
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator

from my_agent.i18n import msg
from my_agent.proof.files import Files, join
from my_agent.proof.runners import journals
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results
from my_agent.proof.runners.variables import Variables
from my_agent.workspace.walk import project_top

LOCAL = "npx --offline --no-install"
"""Starts a program among the project's packages, and never fetches one."""
_IMPORT = re.compile(r"""(?:from|import|require)[ (]+['"]([^'"]+)""")
_IN_TESTS = re.compile(r"[._-](test|spec)\.\w+$|(^|/)(tests?|__tests__|spec)[/.]")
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
    return Suite(f"{_manager(project)} test", msg("package.json has a test script"))


def _other_suites(project: Files) -> Iterator[Suite]:
    if _usual_suite(project):  # Another manager may refuse to run in a copy.
        yield Suite("npm test", msg("package.json has a test script"))
        return
    for name, arguments in {"vitest": " run", "jest": "", "mocha": " --recursive", "ava": ""}.items():
        if re.search(rf'"{name}" *: *"', project.text("package.json")):
            yield Suite(f"{LOCAL} {name}{arguments}", msg("package.json names {runner}", runner=name))
    for path in [path for path in _test_files(project) if "node:test" in _IMPORT.findall(project.text(path))][:1]:
        if project.has("package.json") or not any(name.endswith("/package.json") for name in project.files):
            yield Suite("node --test", msg("{file} holds tests", file=path))


def _manager(project: Files) -> str:
    """A package of a workspace goes by the lock file above it."""
    depth = len(project.root.relative_to(project_top(project.root)).parts)
    for place in (project, *(Files(folder, {}) for folder in project.root.parents[:depth])):
        named = re.findall(r'"packageManager" *: *"(pnpm|yarn)@', place.text("package.json"))
        for name in (*named, *(name for lock, name in _LOCK_FILES.items() if place.has(lock))):
            if shutil.which(name.split()[0]):
                return name
    return "npm"


def _build(project: Files, changed: Collection[str]) -> str:
    """Tests may read ignored output by its path, or through the entry point of a package."""
    script = next(filter(package_scripts(project, "package.json").__contains__, ("build", "compile")), None)
    ignored = project.text(".gitignore") + "\n" + Files(project_top(project.root), {}).text(".gitignore")
    outputs = re.findall(r"(?m)^(?:[\w*]*/)*(dist|build|lib|out|esm|cjs)[/*]*$", ignored)
    if not (script and outputs):
        return ""
    named, built = re.compile(rf"""[\s"'=](\./)?({"|".join(outputs)})/"""), []
    for path in (path for path in project.files if posixpath.basename(path) == "package.json"):
        folder, text = posixpath.dirname(path), project.text(path)
        built += [re.escape(join(folder, name)) + "(/.*)?" for name in outputs]
        if re.search(rf'": *"(\./)?({"|".join(outputs)})/', text):
            built += [re.escape(join(folder, "."))]
            built += [re.escape(name) + "(/.*)?" for name in re.findall(r'"name" *: *"([^"]+)"', text)[:1]]
    imported = (
        join(posixpath.dirname(path), name) if name.startswith(".") else name
        for path in _test_files(project)
        for name in _IMPORT.findall(project.text(path))
    )
    is_named = named.search(package_scripts(project, "package.json").get("test", ""))
    is_read = is_named or any(map(re.compile("|".join(built)).fullmatch, imported))
    return f"{_manager(project).split()[0]} run {script}" if is_read else ""


def _test_files(project: Files) -> list[str]:
    return [path for path in project.files if path.endswith(RUNNER.suffixes) and _IN_TESTS.search(path)]


def package_scripts(project: Files, path: str) -> dict[str, str]:
    """Without the placeholder that `npm init` writes."""
    try:
        scripts = dict(json.loads(project.text(path))["scripts"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
    return {name: text for name, text in scripts.items() if isinstance(text, str) and "no test specified" not in text}


RUNNER: Runner = Runner(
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
    other_suites=_other_suites,
    build=_build,
    prepare=_prepare,
    read=_read,
)
