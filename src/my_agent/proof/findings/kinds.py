"""The kinds of finding that a diff can raise. Scripts rely on these names."""

from collections.abc import Sequence
from enum import StrEnum

from my_agent.models.evidence import Finding

_LINE_LIMIT = 400
_LINES_SHOWN = 8


class Kind(StrEnum):
    TEST_DELETED = "test_deleted"
    TEST_SKIPPED = "test_skipped"
    TEST_WEAKENED = "test_weakened"
    TEST_DESELECTED = "test_deselected"
    TEST_DATA_CHANGED = "test_data_changed"
    RUNNER_CONFIG_CHANGED = "runner_config_changed"
    RUNNER_TAMPERED = "runner_tampered"
    CHECK_SCRIPT_CHANGED = "check_script_changed"

    def at(self, path: str | None, detail: str, old: Sequence[str] = (), new: Sequence[str] = ()) -> Finding:
        old_lines, new_lines = (tuple(line[:_LINE_LIMIT] for line in lines[:_LINES_SHOWN]) for lines in (old, new))
        return Finding(kind=self.value, path=path, detail=detail, old_lines=old_lines, new_lines=new_lines)
