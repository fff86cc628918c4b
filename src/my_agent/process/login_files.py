"""Files that run at login, and the system's folders: kept read-only in a workspace that holds the home folder."""

import contextlib
import os
from collections.abc import Mapping
from pathlib import Path

from my_agent.workspace.programs import holds_home

_RUN_LATER = """
    .profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bashrc.d .zshenv .zshrc .zprofile .zlogin
    .zlogout .oh-my-zsh .cshrc .tcshrc .kshrc .xinitrc .xprofile .xsession .xsessionrc .pam_environment .gitconfig
    .vimrc .tmux.conf .ssh .config/fish .config/git .config/autostart .config/systemd .config/environment.d
    Library/LaunchAgents
"""
# Commands may read these, and snapshots must not keep them.
_HOLD_SECRETS = """
    .netrc .npmrc .yarnrc.yml .pypirc .pgpass .my.cnf .vault-token .cargo/credentials.toml .cargo/credentials
    .gem/credentials .m2/settings.xml .gradle/gradle.properties .config/pip .terraform.d .bash_history .zsh_history
    Library/Keychains
"""
_SYSTEM = "/bin /boot /dev /etc /lib /lib64 /proc /run /sbin /sys /usr /var/spool"


def read_only(root: Path) -> list[Path]:
    """The login files, secrets and system folders that lie in this workspace."""
    if not holds_home(root):
        return []
    paths = [Path.home() / name for name in (_RUN_LATER + _HOLD_SECRETS + _SYSTEM).split()]
    return [path for path in dict.fromkeys(Path(os.path.realpath(path)) for path in paths) if root in path.parents]


def unmountable(root: Path) -> dict[Path, str | None]:
    """Login files that no mount can guard: links, each with its target, and those that do not exist."""
    paths = [Path.home() / name for name in _RUN_LATER.split()] if holds_home(root) else []
    return {path: _target(path) for path in paths if path.is_symlink() or not os.path.exists(path)}


def disarm(before: Mapping[Path, str | None]) -> list[Path]:
    """Rename whatever has taken the place of one of those since, and return the new names."""
    renamed = []
    for path, target in before.items():
        if target is None or _target(path) != target:
            with contextlib.suppress(OSError):
                if os.path.lexists(path):
                    names = (path.with_name(f"{path.name}.blocked{number or ''}") for number in range(1 << 20))
                    renamed.append(path.rename(next(name for name in names if not os.path.lexists(name))))
                if target:
                    path.symlink_to(target)
    return renamed


def _target(path: Path) -> str | None:
    return os.readlink(path) if path.is_symlink() else None
