"""The bubblewrap sandbox that commands run in."""

import asyncio
import contextlib
import json
import os
import re
import stat
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from my_agent.git.repository import Repository, find_repository, nested_repositories
from my_agent.i18n import tr
from my_agent.models.config import Sandboxing
from my_agent.process import mounts
from my_agent.process.credentials import EVERY_OWNER, credential_paths, existing_credentials
from my_agent.process.processes import launch
from my_agent.workspace.layout import Layout
from my_agent.workspace.programs import holds_home, home_folder, installed, temp_folders

# Root keeps its power over other users' files, and loses the rest: above all, to unmount.
_ROOT_CAPABILITIES = ("CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_CHOWN")
# In a user namespace root's files belong to nobody, and ssh stops at an included file with such an owner.
_SSH_INCLUDES = Path("/etc/ssh/ssh_config.d")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")


class Access(NamedTuple):
    """How one sandbox differs from that of a model's ordinary command."""

    credentials: frozenset[str] = frozenset()
    """The owners whose credentials it shows."""
    git_config: Path | None = None
    """A repository's `config` to leave writable."""
    substitute: mounts.Substitute | None = None
    """A copy of the workspace, to mount in its place."""


class Sandbox:
    def __init__(self, layout: Layout, options: Sandboxing, isolation: mounts.Isolation | None = None) -> None:
        self.options = options
        self.isolation = isolation
        self._layout = layout
        self._repositories: list[Repository] | None = None
        """The workspace's own, and then those inside it."""

    @property
    def active(self) -> bool:
        return self._problem is None

    def problem(self) -> str | None:
        """Why there is no sandbox, and how to get it."""
        network = "" if self.options.network else ", and the network is not cut"
        return self._problem and f"Commands run without a sandbox{network}: {self._problem}"

    def forget_repositories(self) -> None:
        """Look again before the next command, to guard those that have been made since."""
        self._repositories = None

    async def find_repositories(self) -> None:
        if self._repositories is None:
            root = self._layout.root
            self._repositories = [find_repository(root), *await asyncio.to_thread(nested_repositories, root)]

    @property
    def git_directories(self) -> set[Path]:
        """The git directories whose hooks and configuration commands cannot change."""
        return {repository.folders[0] for repository in self._repositories or () if repository.folders}

    def hidden_credentials(self, access: Access) -> list[Path]:
        return existing_credentials(self._layout.root, EVERY_OWNER - access.credentials, self._opened)

    def launch(
        self, access: Access, launcher: Sequence[str], argv: Sequence[str], stdin: int
    ) -> "subprocess.Popen[bytes]":
        """Start a program in a new sandbox, which `launcher` starts if there is one."""
        layout, home, substitute = self._layout, home_folder(), access.substitute
        temp = temp_folders()
        writable = [*temp, *mounts.package_caches(), *self.options.writable, layout.root]
        read_only = [*layout.own, *(path for path in self._git_settings if path != access.git_config)]
        read_only += mounts.program_folders(layout.root, writable, self.options.writable)
        (read_only if substitute else writable).extend(self._repositories[0].folders if self._repositories else ())
        stand_ins = dict(substitute.folders if substitute else ())
        writable += stand_ins
        # A home in a temp folder, as some CI systems have it, is still not for writing.
        if any(folder in home.parents for folder in temp) and not any(map(home.is_relative_to, writable[len(temp) :])):
            read_only.append(home)
        # A workspace that holds credentials hides them too, from its tools and its snapshots.
        credentials, shown = credential_paths(layout.root), credential_paths(layout.root, access.credentials)
        hidden = [*(path for path in layout.hidden if path not in credentials), *self.hidden_credentials(access)]
        read_only += [path for path in shown if any(map(path.is_relative_to, writable))]
        if os.geteuid() != 0:
            hidden.append(_SSH_INCLUDES)
        if substitute:
            read_only += substitute.read_only
            hidden += substitute.hidden
        if isolation := self.isolation:
            read_only += [*isolation.read_only, isolation.shared]
        plan = mounts.plan(writable, read_only, hidden, stand_ins)
        return self._start(isolation.mounts(plan, layout.root) if isolation else plan, argv, stdin, launcher)

    def fingerprint(self, access: Access) -> list[tuple[int, int] | None]:
        """The identities of the guarded paths. One made or replaced from outside is unguarded in a running sandbox."""
        paths = (self._layout.root, *self._layout.hidden, *self._layout.own, *self._git_settings)
        return [_identity(path) for path in (*paths, *self.options.writable, *self.hidden_credentials(access))]

    def sweep(self) -> None:
        """Remove a planted `commondir`, which would have the user's git load another folder's hooks and configuration.

        No mount can guard a file that must not exist.
        """
        for folder in self.git_directories:
            with contextlib.suppress(OSError):
                os.unlink(folder / "commondir")

    @property
    def _git_settings(self) -> list[Path]:
        return [path for repository in self._repositories or () for path in repository.settings]

    @property
    def _opened(self) -> list[Path]:
        """The places whose credentials the user has opened. To write the home folder is not yet to read its keys."""
        return [*self.options.readable, *(path for path in self.options.writable if not holds_home(path))]

    @cached_property
    def _problem(self) -> str | None:
        if not self.options.enabled:
            return "sandbox.enabled is false in the configuration."
        if sys.platform != "linux":
            return "it needs Linux. Run my-agent in a container or a virtual machine."
        try:
            probe = self._start([], ["/bin/sh", "-c", ":"], subprocess.DEVNULL)
        except FileNotFoundError:
            return "bubblewrap is not installed. Install it, as with `sudo apt install bubblewrap`."
        except OSError as error:
            complaint = str(error)
        else:
            complaint = probe.communicate()[1].decode(errors="replace").strip()
            if probe.returncode == 0:
                return None
        return f"bubblewrap failed ({complaint}). {_remedy(complaint)}"

    def _start(
        self, plan: Sequence[mounts.Mount], argv: Sequence[str], stdin: int, launcher: Sequence[str] = ()
    ) -> "subprocess.Popen[bytes]":
        # Process ids are shared. It is the user namespace that closes /proc/PID/environ and /proc/PID/root.
        command = [*launcher, installed("bwrap", self._layout.root), "--unshare-user", "--cap-drop", "ALL"]
        command += ["--ro-bind", "/", "/", "--dev", "/dev"]
        command += [str(word) for mount in plan for word in (mount.option, mount.source, mount.path) if word]
        if not self.options.network:
            command.append("--unshare-net")
        if os.geteuid() != 0:
            return launch([*command, "--", *argv], stdin)
        command += [word for name in _ROOT_CAPABILITIES for word in ("--cap-add", name)]
        return _launch_with_every_user(command, argv, stdin)


def _remedy(complaint: str) -> str:
    remedies = []
    if re.search("uid map|RTM_NEWADDR", complaint):
        remedies.append(
            tr(
                "AppArmor stops it on Ubuntu 24.04. On the host, run: {commands}",
                commands="sudo apt install apparmor-profiles"
                " && sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/"
                " && sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict",
            )
        )
    elif not any(map(os.path.exists, _CONTAINER_MARKS)):
        remedies.append(tr("It needs user namespaces; allow them on this system."))
    if "uid map" not in complaint or any(map(os.path.exists, _CONTAINER_MARKS)):
        remedies.append(
            tr(
                "In Docker, start the container with {options}, or let the container be the sandbox.",
                options="--security-opt seccomp=unconfined --security-opt apparmor=unconfined",
            )
        )
    return "\n".join(remedies)


def _launch_with_every_user(command: Sequence[str], argv: Sequence[str], stdin: int) -> "subprocess.Popen[bytes]":
    """Start a sandbox for root. bubblewrap maps only the caller, which would lock root out of other users' files."""
    (info, info_end), (gate_end, gate) = os.pipe(), os.pipe()
    with open(info, "rb") as report, open(gate, "wb", buffering=0):
        try:
            pause = ["--info-fd", str(info_end), "--userns-block-fd", str(gate_end)]
            process = launch([*command, *pause, "--", *argv], stdin, (info_end, gate_end))
        finally:
            os.close(info_end)
            os.close(gate_end)
        # With no report or no map bubblewrap fails, and says why.
        with contextlib.suppress(OSError, ValueError):
            pid = json.load(report)["child-pid"]
            for name in ("uid_map", "gid_map"):
                ranges = map(str.split, Path("/proc/self", name).read_text().splitlines())
                Path(f"/proc/{pid}", name).write_text(
                    "".join(f"{first} {first} {count}\n" for first, _, count in ranges)
                )
    return process


def _identity(place: Path) -> tuple[int, int] | None:
    try:
        found = os.stat(place)
    except OSError:
        return None
    # A file's inode number is often used again at once.
    return found.st_ino, found.st_ctime_ns if stat.S_ISREG(found.st_mode) else 0
