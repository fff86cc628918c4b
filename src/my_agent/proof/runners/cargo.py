"""`cargo test`. Results come from its output, checked against each test program's own totals."""

import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from my_agent.proof.files import Files, join
from my_agent.proof.runners import journals
from my_agent.proof.runners.base import Runner, Section, Suite
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_COMMAND = re.compile(r"\bcargo\b.*\b(test|t|nextest)\b")
NEXTEST_RUN = re.compile(
    r"(?ms)^ +Starting \d+ tests? across .*?(?:^ +Summary \[.*?\] (?P<ran>[\d/]+) tests? run: (?P<passed>\d+)|\Z)"
)
_QUIET = re.compile(r"\bcargo\b.*\s(-q|--quiet)\b")
_PICKS_TARGETS = re.compile(r"\s--(doc|exact|lib|bins?|tests?|examples?|bench(es)?|all-targets)(?![\w-])")
_NARROW = """\
if [ "$1" = test ]; then
  shift
  case " $* " in *" -- "*) ;; *) set -- "$@" -- ;; esac
  set -- test {targets} "$@" {filters}
fi"""
_HEADER = re.compile(
    r"^ +(?:Running (?:(?:unittests )?(?P<source>.+\.rs) \(|`)(?:.*/)?(?P<program>[\w-]+)-[0-9a-f]{16}[ )`].*"
    r"|Doc-tests (?P<documented>[\w-]+))$",
    re.MULTILINE,
)
_START = re.compile(r"^running (\d+) tests?$", re.MULTILINE)
_TOTALS = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured", re.MULTILINE)
_TEST = re.compile(r"test (\S+|\S.* \(line \d+\))(?: - should panic| - compile(?: fail)?)? \.\.\. (ignored)?")
_FAILURES = re.compile(r"\nfailures:\n((?:    .+\n)+)\n\Z")
_SHOWN = re.compile(r"\nfailures:\n\n---- (.+) stdout ----\n")
_NEXT_PROGRAM = re.compile(r".*\n+running \d+ tests?\n")
_DOCTEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_UNBUILT = re.compile(r'^error: could not compile `([\w-]+)`(?: \((\w+)(?: "([^"]+)")?( test)?\))?', re.MULTILINE)
_GAVE_UP = re.compile(r"^error: (?:doc)?test failed, to rerun pass", re.MULTILINE)
_WENT_ON = re.compile(r"^error: \d+ targets? failed", re.MULTILINE)


class _Package(NamedTuple):
    folder: str
    name: str
    manifest: dict[str, Any]

    def builds(self, program: str) -> bool:
        targets = [self.manifest.get("lib", {}), *self.manifest.get("bin", [])]
        names = {self.name, *(target.get("name", "") for target in targets)}
        return program.replace("-", "_") in {name.replace("-", "_") for name in names}


def _prepare(run: CheckRun, variables: Variables) -> None:
    if "cargo" in run.scripts.lower() or run.options.forgive:
        # A quiet run prints a dot for a test, and no variable overrides the flag.
        dropped = ["-q", "--quiet"] if _QUIET.search(run.scripts) else []
        variables.wrap_tests("cargo", run, ["test", "t"], dropped, "--no-fail-fast" if run.options.keep_going else "")
        if run.options.files:
            _narrow(run, variables)


def _narrow(run: CheckRun, variables: Variables) -> None:
    """To the tests of some names, and where a lone package has them all in `tests/`, to building only those."""
    packages, files, names = list(packages_in(run)), run.options.files, run.options.names
    # A test target that the manifest describes may have another name, or take no filter.
    if any("test" in package.manifest for package in packages) or _PICKS_TARGETS.search(run.scripts):
        return
    stems = [found[1] for path in files if (found := re.fullmatch(r"tests/(\w+)\.rs", path)) and run.has_file(path)]
    is_alone = [package.folder for package in packages] == ["."]
    targets = [f"--test={stem}" for stem in stems] if is_alone and len(stems) == len(files) else []
    filters = names if all(map(str.isidentifier, names)) else ()
    body = _NARROW.format(targets=" ".join(targets), filters=" ".join(filters))
    variables.wrap(["cargo"], run.scratch / "cargo-narrow-bin", body)


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    if journals.count(run, "*") and "cargo" not in run.scripts.lower():
        # Another runner is showing what one of its tests printed.
        return
    output = NEXTEST_RUN.sub("", output)  # It shows what each failed test's own program printed.
    if not (_START.search(output) or _UNBUILT.search(output)) or not (packages := list(packages_in(run))):
        return
    position, latest, programs = 0, None, list[Results]()
    uses = Counter[str]()
    while start := _START.search(output, position):
        header = next(reversed(list(_HEADER.finditer(output, position, start.start()))), None)
        body, totals = _body(output, start)
        position = start.end() + len(body)
        latest, source = _locate(run, packages, header, latest, uses)
        programs.append(_read_program(run, body, totals, latest, source))
    yield from programs

    tally = Tally(run)
    between = output[position:]
    for name, kind, target, as_test in _UNBUILT.findall(between):
        package = next((package for package in packages if package.name == name), None)
        if package and (kind == "test" or as_test or _COMMAND.search(run.scripts)):
            tally.not_loaded(_unbuilt(run, package, kind, target, bool(as_test)), f"could not compile {name}")
            tally.stopped_early = True
    # Doctests come last, so nothing is left out after them.
    gave_up = _GAVE_UP.search(between)
    tally.stopped_early |= bool(gave_up and "doctest" not in gave_up[0] and not _WENT_ON.search(between))
    if programs or tally.stopped_early:
        yield tally


def packages_in(run: CheckRun) -> Iterator[_Package]:
    for folder in run.folders_with("Cargo.toml"):
        try:
            manifest = tomllib.loads(run.text(join(folder, "Cargo.toml")))
            yield _Package(folder, str(manifest["package"]["name"]), manifest)
        except (tomllib.TOMLDecodeError, KeyError, TypeError):
            continue


def _body(output: str, start: re.Match[str]) -> tuple[str, list[int] | None]:
    """What one test program printed, and its totals."""
    header = _HEADER.search(output, start.end())
    limit = header.start() if header else len(output)
    found: tuple[str, list[int] | None] = output[start.end() : limit], None
    for end in _TOTALS.finditer(output, start.end()):
        totals = list(map(int, end.groups()))
        if sum(totals) != int(start[1]):
            continue
        body = output[start.end() : end.start()]
        # What failed tests printed is shown again and may hold a whole run of Cargo. Their names come after it.
        if shown := _SHOWN.search(output, start.end(), min(end.start(), limit)):
            if (listed := _FAILURES.search(body)) and f"    {shown[1]}\n" in listed[1]:
                return body, totals
            continue
        if end.start() > limit:
            break
        # The last totals are the real ones, unless another program starts with no header: doctests, or a quiet run.
        found = body, totals
        if _NEXT_PROGRAM.match(output, end.end()):
            break
    return found


def _locate(
    run: CheckRun, packages: list[_Package], header: re.Match[str] | None, latest: _Package | None, uses: Counter[str]
) -> tuple[_Package | None, str | None]:
    """The package and the source file of a test program. Cargo names the file from the package's folder."""
    if not header or header["documented"]:
        return next((each for each in packages if header and each.builds(header["documented"])), latest), None
    program, source = header["program"], header["source"]
    paths = [source] if source else [f"tests/{program}.rs"]
    owners = [each for each in packages if run.has_file(join(each.folder, paths[0]))]
    if len(owners) > 1:
        # A package's unit tests come just before its other tests.
        named = [each for each in owners if each.builds(program)] if paths[0].startswith("src/") else []
        owners = named or [each for each in owners if each is latest] or owners
    if len(owners) == 1:
        return owners[0], join(owners[0].folder, paths[0])
    uses[program] += 1
    return None, program if uses[program] == 1 else f"{program} #{uses[program]}"


def _read_program(
    run: CheckRun, body: str, totals: list[int] | None, package: _Package | None, source: str | None
) -> Results:
    tally = Tally(run)
    listed = _FAILURES.search(body)
    failed = [line[4:] for line in listed[1].splitlines()] if listed and totals and totals[1] else []
    progress = body.partition("\nfailures:\n")[0].partition("\nsuccesses:\n")[0]
    # A test's own output can come between its name and "ok", so the totals say whether the rest passed.
    found: dict[str, Status] = {name: "skipped" if ignored else "passed" for name, ignored in _TEST.findall(progress)}
    counts = Counter((found | dict.fromkeys(failed, "failed")).values())
    if not totals:
        tally.complete = False
        failed, found = re.findall(r"^test (\S+) \.\.\. FAILED$", progress, re.MULTILINE), {}
    elif [counts["passed"], counts["failed"], counts["skipped"]] != [totals[0] + totals[3], *totals[1:3]]:
        tally.complete = len(failed) == totals[1]
        tally.unnamed, found = totals[0] + totals[2], {}
    found |= dict.fromkeys(failed, "failed")

    doctests = {name: match for name in found if (match := _DOCTEST.fullmatch(name))}
    for name in sorted(found, key=lambda name: int(doctests[name][3]) if name in doctests else 0):
        if doctest := doctests.get(name):
            file = _documented_file(run, package, doctest[1])
            test_id = f"{file or doctest[1]} - {doctest[2] or 'crate'}"
        else:
            file = module_file(run, source, name) if package and source else None
            test_id = f"{source}::{name}" if source else name
        printed = _printed(body, name) if found[name] == "failed" else ""
        tally.add(test_id, found[name], file, panic_message(printed), trace=printed)
    tally.apart = (frozenset(tally.files.values()),)
    return tally


def _documented_file(run: CheckRun, package: _Package | None, path: str) -> str | None:
    """Rustdoc names it from the top of the Cargo workspace, which is the package's folder or one above it."""
    parts = package.folder.split("/") if package else []
    paths = (join(*parts[:depth], path) for depth in range(len(parts), -1, -1))
    return next((path for path in paths if run.has_file(path)), None)


def module_file(run: CheckRun, source: str, name: str) -> str:
    modules = name.split("::")[:-1]
    for depth in range(len(modules), 0, -1):
        stem = join(posixpath.dirname(source), *modules[:depth])
        for path in (f"{stem}.rs", f"{stem}/mod.rs"):
            if run.has_file(path):
                return path
    return source


def _printed(body: str, name: str) -> str:
    return body.partition(f"---- {name} stdout ----\n")[2].partition("\n---- ")[0]


def panic_message(section: str) -> str:
    said = re.search(r"panicked at (?:.*:\d+:\d+:\n)?(.*(?:\n +(?:left|right): .*)*)", section)
    return said[1] if said else section.strip().partition("\n")[0]


def _unbuilt(run: CheckRun, package: _Package, kind: str, target: str, as_test: bool) -> str:
    if kind == "test":
        paths = (join(package.folder, path) for path in (f"tests/{target}.rs", f"tests/{target}"))
        return next((path for path in paths if (run.root / path).exists()), join(package.folder, "tests"))
    return join(package.folder, "src") if as_test else package.folder


def _is_declared(path: str, project: Files) -> bool:
    folder, name = posixpath.split(path.removesuffix("/mod.rs").removesuffix(".rs"))
    parents = [folder + ".rs", *(join(folder, parent) for parent in ("lib.rs", "main.rs", "mod.rs"))]
    declaration = re.compile(rf"^[^/\n]*\bmod\s+{re.escape(name)}\s*;", re.M)
    return any(declaration.search(project.text(parent)) for parent in parents)


def _usual_suite(project: Files) -> Suite | None:
    return Suite("cargo test --no-fail-fast", "Cargo.toml") if project.has("Cargo.toml") else None


RUNNER = Runner(
    language="rust",
    suffixes=(".rs",),
    programs=("cargo test",),
    test_files=r"(^|/)(tests/[^/]+|tests/[^/]+/main|src/(lib|main|bin/[^/]+))\.rs$",
    is_included=_is_declared,
    telltales=r"cfg!\(test\)|cfg\(not\(test\)\)",
    manifests=("Cargo.toml",),
    settings=(
        Section(
            "Cargo.toml",
            r"(package\.auto(tests|lib)|(lib|bin\..*)\.(test|doctest|harness)"
            r"|test\..*\.(test|harness|path|required-features)|profile\.(test|dev)\.(debug-assertions|overflow-checks)"
            r"|workspace\.(default-members|exclude))$",
        ),
        Section(".cargo/config.toml", r"alias\.|target\..*\.runner|build\.rust(flags|c)|env\.RUST"),
    ),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
