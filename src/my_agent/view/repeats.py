"""Which items a later one says again."""

from my_agent.view import items as it


def repeats(later: it.Item, earlier: it.Item) -> bool:
    """Whether nothing is lost by folding `earlier` away. A failure stays, since only it has the whole output."""
    match later, earlier:
        case it.Check() | it.Comparing(), it.Check(result=result):
            return bool(result and result.passed) and later.command == earlier.command
        case it.RunSummary(), it.Check(result=result):
            return bool(result and result.passed) and _lists(later, earlier.command)
        case it.RunSummary(), it.Comparing(comparison=found):
            return not (found and found.messages) and _lists(later, earlier.command)
        case it.RunSummary(), it.Found():
            return not earlier.gone and earlier.finding.id not in earlier.cited
        case it.RunSummary(), it.Note(kind="info"):  # A test command is being tried.
            return bool(later.result.checks)
    return False


def _lists(summary: it.RunSummary, command: str) -> bool:
    return any(check.command == command for check in summary.result.checks)
