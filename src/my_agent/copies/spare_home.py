"""A home folder for one check in the sandbox. It shows the real one, and what is written to it is thrown away."""

import subprocess
from pathlib import Path

from my_agent.process import overlay
from my_agent.process.mounts import Substitute
from my_agent.workspace.programs import home_folder


class SpareHome:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._written, self._place = scratch, scratch / "written", scratch / "home"
        self._written.mkdir()
        self._place.mkdir()
        self.launcher = overlay.launcher([(home_folder(), self._written, self._place)])
        # Linux may refuse an overlay, as for a home of another group. An empty folder still takes most writes.
        if subprocess.run([*self.launcher, "/bin/sh", "-c", ":"], capture_output=True).returncode:
            self.launcher, self._place = (), self._written

    def added_to(self, mounts: Substitute) -> Substitute:
        """Its own place is hidden, since the credentials in it are not."""
        return mounts._replace(folders=(*mounts.folders, (home_folder(), self._place)), hidden=(self._scratch,))

    @property
    def was_written(self) -> bool:
        return any(self._written.iterdir())
