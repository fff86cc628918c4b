"""Which items a later one says again."""

from my_agent.view import items as it


def repeats(later: it.Item, earlier: it.Item) -> bool:
    """Whether nothing is lost by folding `earlier` away. A failure stays, since only it has the whole output."""
    listed = [check.command for check in later.result.checks] if isinstance(later, it.RunSummary) else []
    match later, earlier:
        case it.Check() | it.Comparing(), it.Check(result=result):
            return bool(result and result.passed) and later.command == earlier.command
        case it.RunSummary(), it.Check(result=result):
            return bool(result and result.passed) and earlier.command in listed
        case it.RunSummary(), it.Comparing(comparison=found):
            return not (found and found.messages) and earlier.command in listed
        case it.RunSummary(), it.Found():
            return not earlier.gone and earlier.finding.id not in earlier.cited
        case it.RunSummary(), it.Note(kind="info"):  # A test command is being tried.
            return bool(listed)
    return False
