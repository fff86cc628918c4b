"""CTest. Results come from its output, since `make test` starts it by path, and its JUnit skips a missing program."""

import re
import shutil
from collections.abc import Iterator

from my_agent.copies.build_folders import BUILT, VARIABLE
from my_agent.proof.files import Files
from my_agent.proof.runners.base import Runner, Section, Suite, whole_files
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.results import Results, Status, Tally
from my_agent.proof.runners.variables import Variables

_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp")
_TEST = re.compile(r"(?m)^ *(?:(\d+)/(\d+))? +Test +#\d+: (.+?) \.{3,}[ *]*(\w(?s:.*?)) +[\d.]+ sec$")
_NAMES_A_TEST = re.compile(r"(?<![a-z])test|Test|unittest")
_NEXT = re.compile(r"(?m)^ +Start +\d+: |^\d+% tests passed|^No tests were found")
_STATUSES: dict[str, Status] = {"Passed": "passed", "Skipped": "skipped", "Not Run (Disabled)": "skipped"}
_SUITE = (
    'build=${{{folder}:-$(mktemp -d)}} && cmake -S . -B "$build"{options}'
    ' && cmake --build "$build" -j 4 && touch "$build/{built}" && ctest --test-dir "$build"'
)


def _prepare(run: CheckRun, variables: Variables) -> None:
    variables.offer("CTEST_OUTPUT_ON_FAILURE", "1")
    if "cmake" in run.scripts and shutil.which("ccache", path=variables.base.get("PATH", "")):
        # It goes by content, so both sides can share it. The build folder's new name must not count.
        variables.offer("CCACHE_NOHASHDIR", "1")
        for language in ("C", "CXX"):
            variables.offer(f"CMAKE_{language}_COMPILER_LAUNCHER", "ccache")
    if "ctest" in run.scripts:
        variables.wrap_tests("ctest", run, [], ["--stop-on-failure"] if run.options.keep_going else [])


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    for text in re.split(r"(?m)^Test project /.*$", output)[1:]:
        tally, (_, *parts) = Tally(run), _TEST.split(text)
        for done, planned, name, outcome, after in zip(*[iter(parts)] * 5, strict=True):
            printed = re.sub(r" \(\d+ ms( total)?\)", "", _NEXT.split(after)[0])
            # One program may hold many tests, and only the start of a message is kept.
            message = "\n".join([outcome, *re.findall(r"(?im)^.*(?:fail|error|assert).*$", printed), printed])
            tally.add(name, _STATUSES.get(outcome, "failed"), _file_of(name, run), message, printed)
            tally.stopped_early = done != planned
        totals = re.search(r"(?m)^\d+% tests passed(?:, (\d+) tests failed)?|^No tests were found", text)
        tally.complete = bool(totals and int(totals[1] or 0) <= tally.count("failed"))
        yield tally


def _file_of(test: str, run: CheckRun) -> str | None:
    """CTest names none. A file with just the test's name may be the code that it tests, unless it is a program."""
    for stem in (f"test_{test}", f"{test}_test", test):
        for file in filter(None, (run.file_ending(stem + end) for end in _SUFFIXES)):
            if _NAMES_A_TEST.search(file) or re.search(r"\bmain *\(|(?m:^TEST\w*\()", run.text(file)):
                return file
    return None


def _usual_suite(project: Files) -> Suite | None:
    text = project.text("CMakeLists.txt")
    if not (re.search(r"(?i)\bproject *\(", text) and re.search(r"(?i)enable_testing|\( *(CTest|tests?)\b", text)):
        return None
    switches = re.findall(
        r"(?i)\boption *\(\s*(\w*?(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?|\w+_TESTS?)\s", text
    )
    options = "".join(f" -D{name}=ON" for name in switches if not re.search("(?i)NO_|DISABLE|SKIP|FUZZ", name))
    return Suite(_SUITE.format(folder=VARIABLE, built=BUILT, options=options), "CMakeLists.txt")


RUNNER = Runner(
    language="c",
    suffixes=_SUFFIXES,
    programs=("ctest",),
    test_files=r"(?i)test",
    manifests=("CMakeLists.txt",),
    settings=(Section("CTestCustom.cmake*"), Section("CMakePresets.json", r"testPresets\.")),
    dependencies=(*whole_files("conanfile.txt", "conan.lock", "vcpkg.json"),),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
