"""Classes of path for the policy: readable without asking, and sensitive to write."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from my_agent.i18n import msg
from my_agent.permissions.trust import PROJECT_FILES
from my_agent.workspace.layout import Layout


class PathClasses(NamedTuple):
    layout: Layout
    readable: Sequence[Path]
    """Folders outside the workspace that may be read unasked. The list can grow when skills are reloaded."""

    def is_readable(self, path: Path) -> bool:
        return any(path.is_relative_to(place) for place in (self.layout.root, self.layout.spill, *self.readable))

    def sensitive(self, path: Path) -> str | None:
        """What the file is, if a change to it decides what runs later, outside the sandbox."""
        root = self.layout.root
        if not path.is_relative_to(root):
            return None
        # Lower case, since some file systems ignore case.
        name = f"/{path.relative_to(root).as_posix().lower()}/"
        if "/.git/" in name:
            return msg("git's own data, which undo does not cover")
        for own in PROJECT_FILES:
            place = f"{root}/{own}"
            if name.startswith(f"/{own}/") or (os.path.islink(place) and path.is_relative_to(os.path.realpath(place))):
                return msg("the agent's own configuration")
        return None
