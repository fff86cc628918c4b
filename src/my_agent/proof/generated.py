"""Generated files, which are neither measured nor shown to the judge in full."""

import posixpath
import re

from my_agent.proof.files import as_text
from my_agent.proof.versions import ChangedFile

_GENERATED_NAME = re.compile(
    r".*(\.lock|\.lockb|\.lockfile|-lock\.(json|yaml)|\.lock\.json|\.min\.(js|css)|\.(js|css)\.map|_pb2\.pyi?|\.pb\.go)"
    r"|go\.sum|npm-shrinkwrap\.json|pylock\..*toml"
)
_GENERATED_MARK = re.compile(r"@generated|Code generated .* DO NOT EDIT|(?i:auto-?generated.*do not (edit|modify))")


def is_generated(change: ChangedFile) -> bool:
    """A header counts only if it was there before, since the change could add one to hide its work."""
    heading = as_text(change.old and change.old[:1000])
    return bool(_GENERATED_NAME.fullmatch(posixpath.basename(change.path)) or _GENERATED_MARK.search(heading))


def summary(change: ChangedFile) -> str:
    old, new = (set(as_text(data).split("\n")) for data in (change.old, change.new))
    return f"{change.path}: {len(new - old):,} distinct lines added and {len(old - new):,} removed"
