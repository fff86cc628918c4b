"""The user's credential files, and the sockets that lead out of the sandbox. A model's commands may use neither."""

import contextlib
import os
import re
import subprocess
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from urllib.parse import unquote

from my_agent.workspace.programs import home_folder, installed, temp_folders

# By owner: paths in the home folder or in the user's runtime folder (%), and variables that name one. Package
# managers' files are not here, since builds and scripts start those programs.
_PLACES = {
    "ssh": (".ssh",),
    "agent": ("$SSH_AUTH_SOCK",),
    "gpg": (".gnupg", "$GNUPGHOME", f"/run/user/{os.getuid()}/gnupg"),
    "git": (".git-credentials", ".config/git/credentials", ".git-credential-cache", ".cache/git/credential"),
    "gh": (".config/gh", "$GH_CONFIG_DIR"),
    "glab": (".config/glab-cli",),
    "aws": (".aws", "$AWS_SHARED_CREDENTIALS_FILE"),
    "gcloud": (".config/gcloud", "$CLOUDSDK_CONFIG"),
    "az": (".azure", "$AZURE_CONFIG_DIR"),
    "kubectl": (".kube", "$KUBECONFIG"),
    "docker": (".docker/config.json",),
    "bus": ("$DBUS_SESSION_BUS_ADDRESS", "%/bus"),
    # No plain call gets these: `docker run` alone can mount the whole disk.
    "daemons": (
        *("$DOCKER_HOST", "/run/docker.sock", "/var/run/docker.sock", "%/docker.sock", "/run/containerd"),
        *(".docker/run", ".docker/desktop", ".colima", ".rd/docker.sock", "$CONTAINER_HOST", "/run/podman", "%/podman"),
        *("/run/dbus/system_bus_socket", "/run/systemd/private", "%/systemd/private"),
    ),
    "other": (
        *(".local/share/keyrings", ".password-store", ".mozilla", ".config/google-chrome", ".config/chromium"),
        *(".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    ),
}
EVERY_OWNER = frozenset(_PLACES)
_SOCKET_ADDRESS = re.compile(r"unix:(?://|(?:[^;]*,)?path=)([^,;]+)")


def credential_paths(root: Path, owners: Collection[str] = EVERY_OWNER) -> list[Path]:
    """These owners' files, existing or not, less those that hold the workspace, the home folder or a temp folder."""
    return _resolved(_names(owners), root)


def existing_credentials(root: Path, owners: Collection[str], opened: Sequence[Path] = ()) -> list[Path]:
    """Those of `credential_paths` that exist, less whatever lies in `opened`."""
    paths = _resolved([name for name in _names(owners) if os.access(name, os.F_OK)], root)
    return [inner for path in paths for inner in _without(path, opened)]


def credentials_in(folder: Path) -> list[Path]:
    return [path for path in credential_paths(folder) if folder in path.parents]


def start_gpg_agent(root: Path, variables: Mapping[str, str]) -> None:
    """Start gpg's daemons. It would do so itself, but in the sandbox they could not make their sockets."""
    for daemon in ("gpg-agent", "keyboxd"):
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            command, nothing = [installed("gpgconf", root), "--launch", daemon], subprocess.DEVNULL
            subprocess.run(command, cwd="/", env=variables, stdin=nothing, stdout=nothing, stderr=nothing, timeout=10)


def _names(owners: Collection[str]) -> list[str]:
    home, names = os.path.expanduser("~"), []
    for place in (place for owner in _PLACES if owner in owners for place in _PLACES[owner]):
        if place[0] == "$":
            value = os.environ.get(place[1:], "")
            names += [*map(unquote, _SOCKET_ADDRESS.findall(value))] or value.split(os.pathsep)
        elif place[0] == "%":
            names += [top + place[1:] for top in (os.environ.get("XDG_RUNTIME_DIR"), f"/run/user/{os.getuid()}") if top]
        else:
            names.append(os.path.join(home, place))
        if place.startswith(".config/"):
            names.append(os.path.join(os.environ.get("XDG_CONFIG_HOME", ""), place.removeprefix(".config/")))
    return [name for name in names if name.startswith("/")]


def _resolved(names: Sequence[str], root: Path) -> list[Path]:
    needed = [f"{place}/" for place in (root, home_folder(), *temp_folders())] if names else []
    paths = dict.fromkeys(map(os.path.realpath, names))
    return [Path(path) for path in paths if not any(place.startswith(os.path.join(path, "")) for place in needed)]


def _without(path: Path, opened: Sequence[Path]) -> list[Path]:
    if any(map(path.is_relative_to, opened)):
        return []
    if not any(place.is_relative_to(path) for place in opened):
        return [path]
    return [inner for entry in path.glob("*") if not entry.is_symlink() for inner in _without(entry, opened)]
