"""What a file's path says about its part in testing."""

import re
from pathlib import PurePosixPath

from my_agent.workspace.skipped_folders import BUILT, INSTALLED

LANGUAGES = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts"), "javascript"),
}
_OTHER_CODE = re.compile(r"\.(sh|bash|bats|c|cc|cpp|h|hpp|cs|rb|php|kt|scala|groovy|swift|exs?|lua|pl|t|dart|zig)$")
_TEST_FOLDER = re.compile(r"(^|/)(tests?|__tests__|__mocks__|e2e|(unit|integration|acceptance)[_-]?tests?)/", re.I)
_TEST_NAME = re.compile(
    r"(^|/)(test[_-][^/]*\.(?!go$|rs$)\w+|[^/]*[._-](tests?|spec)\.\w+|tests?\.(?!go$)\w+|conftest\.py|[^/]*\.bats"
    r"|(Test[A-Z]\w*|\w*(Tests?|IT))\.(java|kt|cs|php|scala|swift|groovy)|(jest|vitest)\.setup\.\w+|setupTests\.\w+)$"
)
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


def is_installed(path: str) -> bool:
    return not INSTALLED.isdisjoint(path.split("/")[:-1])


def is_passed_over(folder_name: str) -> bool:
    """Whether runners leave a folder of this name out when they look for tests."""
    return folder_name.startswith(".") or folder_name in INSTALLED or folder_name in BUILT


def is_test_code(path: str) -> bool:
    """A test, or code that only supports tests."""
    if not is_code(path) or is_installed(path) or "src/main/" in path:
        return False
    return bool(_TEST_NAME.search(path) or _TEST_FOLDER.search(path))


def holds_tests(path: str) -> bool:
    """Test code that runners pick up, as opposed to the code that supports it."""
    if not is_test_code(path) or is_loaded_unasked(path) or "setup" in PurePosixPath(path).name.lower().split("."):
        return False
    return bool(_TEST_NAME.search(path)) or (language(path) in ("rust", "javascript") and not _SUPPORT.search(path))


def is_loaded_unasked(path: str) -> bool:
    return path.endswith(("conftest.py", "__init__.py"))


def holds_expectations(path: str) -> bool:
    """Whether the name says that results are compared with this file."""
    return bool(_EXPECTED_NAME.search(PurePosixPath(path).name))


def is_test_data(path: str) -> bool:
    if is_installed(path) or BUILT.intersection(path.split("/")[:1]):
        return False
    if _DATA_FOLDER.search(path):
        return not is_test_code(path)
    return not is_code(path) and (holds_expectations(path) or bool(_TEST_FOLDER.search(path)))


def sounds_like_a_check(name: str) -> bool:
    return bool(_CHECK_NAME.search(name))
