"""Sessions, runs and undo follow a renamed folder, and no other."""

import os

from my_agent.config.loading import Flags, load_settings
from my_agent.store import renames
from my_agent.store.memory import Memory


def test_a_later_folder_with_the_same_inode_inherits_nothing(project):
    def settings(name):
        return load_settings(Flags(workspace=str(project.root / name)))

    (folder := project.root / "first").mkdir()
    (folder / "a").touch()
    renames.remember(first := settings("first"))
    (memory := Memory(first).path("project")).parent.mkdir(parents=True)
    memory.write_text("- a fact")
    os.utime(folder / "a", (1, 1))
    os.utime(folder, (1, 1))
    folder.rename(project.root / "second")
    assert not Memory(settings("second")).path("project").exists() and memory.exists()
