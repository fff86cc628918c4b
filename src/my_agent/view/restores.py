"""The words for what an undo or a redo did."""

from my_agent.i18n import tr
from my_agent.snapshots.restore import Restored, Why


def restore_report(result: Restored, *, redo: bool = False, dry_run: bool = False) -> str:
    lines = [tr("A dry run: nothing is changed. This is what would happen.")] if dry_run else []
    for path in result.restored:
        if path in result.removed:
            lines.append(tr("Removed: {path}", path=path))
        else:
            lines.append(tr("Redone: {path}", path=path) if redo else tr("Put back: {path}", path=path))
    lines += [tr("Moved: {source} → {target}", source=move.source, target=move.target) for move in result.moved]
    lines += [_kept(path, result.reasons[path], redo) for path in result.kept]
    if not (result.restored or result.moved or result.kept):
        lines.append(tr("There is nothing to redo.") if redo else tr("There is nothing to put back."))
    if result.by_git:
        lines.append(tr("What a merge, a rebase or a change of branch brought in stays. Use git to take that back."))
    if result.commit:
        words = "Commit {id} holds these changes, and stays. The files now differ from it; `redo` takes this back."
        lines.append(tr(words, id=result.commit))
    if result.folder:
        lines.append(tr("What was deleted or overwritten is set aside in {folder}", folder=result.folder))
    elif result.set_aside:
        lines.append(tr("Set aside first: {files}", files=", ".join(sorted(result.set_aside))))
    return "\n".join(lines)


def _kept(path: str, why: Why, redo: bool) -> str:
    match why:
        case "changed" if redo:
            return tr("Kept, since it has changed after the undo: {path}", path=path)
        case "changed":
            return tr("Kept, since it has changed after the run: {path}", path=path)
        case "too_large":
            return tr("Not restored, since it was too large for snapshots, or unreadable: {path}", path=path)
        case "merged":
            return tr("Kept, since it settles a conflict with someone else's commit: {path}", path=path)
        case "taken":
            return tr("Not moved, since another file has taken its place: {path}", path=path)
        case "unwritable":
            return tr("Not restored, since it cannot be written or set aside: {path}", path=path)
