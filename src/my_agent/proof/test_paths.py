"""What a file's path says about its part in testing."""

import posixpath
import re
from fnmatch import translate
from pathlib import PurePosixPath

from my_agent.proof.files import is_installed
from my_agent.proof.runners.table import LANGUAGES, RUNNERS
from my_agent.workspace.skipped_folders import BUILT

_OTHER_CODE = re.compile(r"\.(sh|bash|bats|kt|scala|groovy|swift|exs?|lua|dart|zig)$")
_PROSE = re.compile(
    r"(^|/)((?!CMakeLists|.*(requirements|constraints))[^/]*\.(md|rst|adoc|txt)|LICEN[CS]E|AUTHORS|NEWS|README)$", re.I
)
_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|e2e|(unit|integration|acceptance)[_-]?tests?"
    r"|spec(?=/.*\.rb$)|t(?=/.*\.(t|pm|pl)$)|[\w.]+\.\w*Tests?(?=/.*\.cs$))/",
    re.I,
)
_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*\.(?!go$|rs$)\w+|[^/]*[._-](tests?|spec)\.\w+|tests?\.(?!go$)\w+|[^/]*\.(bats|t)"
    r"|(Test[A-Z]\w*|\w*(Tests?|IT))\.(java|kt|cs|php|scala|swift|groovy))$"
)
_SUPPORT_FILE = re.compile("|".join(translate(name) for runner in RUNNERS for name in runner.support_files))
_SUPPORT = re.compile(r"__mocks__|(^|[/._-])(set-?up|helpers?|utils?|support|common|fixtures?)[/.]", re.I)
_DATA_FOLDER = re.compile(r"(^|/)(test[_-]?data|__snapshots__|__fixtures__|goldens?|expected|test[_-]?cases)/", re.I)
_EXPECTED_NAME = re.compile(
    r"(^|[._-])(expected|golden|approved|snap|ambr|test[_-]?(cases|data|vectors))([._-]|$)", re.I
)
_CHECK_NAME = re.compile(
    r"(^|[/._-])((run|self|smoke)?(tests?|checks?)|verify|validate|ci|lint|smoke|grader?|accept(ance)?|e2e|spec)"
    r"([/._:-]|\d|$)",
    re.I,
)


def language(path: str) -> str | None:
    return LANGUAGES.get(PurePosixPath(path).suffix)


def is_code(path: str) -> bool:
    return bool(language(path) or _OTHER_CODE.search(path))


def is_prose(path: str) -> bool:
    """Whether it is documentation, which no program reads."""
    return bool(_PROSE.search(path)) and not is_test_data(path)


def is_test_code(path: str) -> bool:
    """A test, or code that only supports tests."""
    if not is_code(path) or is_installed(path) or "src/main/" in path:
        return False
    return bool(_TEST_NAME.search(path) or _TEST_FOLDER.search(path)) or is_support_file(path)


def holds_tests(path: str) -> bool:
    """Test code that runners pick up, as opposed to the code that supports it."""
    parts = PurePosixPath(path).name.lower().split(".")
    if not is_test_code(path) or is_support_file(path) or "setup" in parts or "__init__" in parts:
        return False
    return bool(_TEST_NAME.search(path)) or (language(path) in ("rust", "javascript") and not _SUPPORT.search(path))


def is_support_file(path: str) -> bool:
    return bool(_SUPPORT_FILE.match(posixpath.basename(path)))


def sounds_like_support(path: str) -> bool:
    return bool(_SUPPORT.search(path)) or holds_expectations(path)


def test_folder(path: str) -> str | None:
    """The outermost folder above it that is named for tests."""
    found = _TEST_FOLDER.search(path)
    return path[: found.end() - 1] if found else None


def holds_expectations(path: str) -> bool:
    """Whether the name says that results are compared with this file."""
    return bool(_EXPECTED_NAME.search(PurePosixPath(path).name))


def is_test_data(path: str) -> bool:
    if is_installed(path) or BUILT.intersection(path.split("/")[:1]):
        return False
    if _DATA_FOLDER.search(path):
        return not is_test_code(path)
    return not is_code(path) and (holds_expectations(path) or bool(_TEST_FOLDER.search(path)))


def is_fixture(path: str) -> bool:
    """Whether it lies among the samples that tests work on, which may be whole projects."""
    return bool(_DATA_FOLDER.search(path) or re.search(r"(^|/)(fixtures?|samples?|templates?)/", path))


def sounds_like_a_check(name: str) -> bool:
    return bool(_CHECK_NAME.search(name))
