"""Notes added to a command's output when the sandbox, or a withheld variable, may have stopped it."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from my_agent.i18n import joined, msg

# The C library's words, also as a Chinese locale has them.
READ_ONLY = r"Read-only file system|\bEROFS\b|只读文件系统"
_WRITE = re.compile(
    rf"{READ_ONLY}|(Device or r|R)esource busy|设备或资源忙"
    r"|unable to create temporary object directory",  # All that git says of a push to a read-only folder.
    re.IGNORECASE,
)
_NETWORK = re.compile(r"Network is unreachable|[Cc]ould not resolve|in name resolution|\bEAI_AGAIN\b|\bENOTFOUND\b")
_PRIVILEGE = re.compile(r"no new privileges|sudo.* (must be owned by|is owned by) uid")
_LOGIN = re.compile(
    r"Permission denied \(|Host key verification failed|could not read Username|failed to sign|No secret key"
    r"|Couldn't (load public key|get agent socket)|(locate|find|load)( default)? credentials|NoCredentials|auth login"
    r"|az login|localhost:8080 was refused|pull access denied|no basic auth credentials"
)
_DAEMON = re.compile(r"[Dd]ocker (daemon|API)|(docker|podman)\.sock|Docker environment|connect to.* bus\b|D-?Bus")
_MAX_NAMED = 5


def sandbox_hints(
    command: str, output: str, find_hidden: Callable[[], Sequence[Path]], network: bool, failed: bool, way_out: str
) -> Iterator[str]:
    """`find_hidden` gives the credentials that were out of sight. Many programs exit 0 after a refused write."""
    if found := _WRITE.search(output):
        if "busy" in found[0] or "忙" in found[0]:
            stop = msg(
                "The sandbox keeps git's hooks and config, and the folders above them, from being changed. "
                "Only a plain git command, with no other program beside it, can set tracking."
            )
        else:
            stop = msg("The sandbox allows writes only to the workspace, temp folders, caches and sandbox.writable.")
        yield joined(" ", (stop, way_out))
    if not network and _NETWORK.search(output):
        yield joined(" ", (msg("The sandbox cuts the network (sandbox.network)."), way_out))
    if _PRIVILEGE.search(output):
        yield joined(" ", (msg("The sandbox allows no sudo."), way_out))
    if failed and _DAEMON.search(output) and any(path.is_socket() for path in find_hidden()):
        stop = msg("The sandbox hides Docker's socket and the session bus. The user can list one in sandbox.readable.")
        yield joined(" ", (stop, way_out))
        return
    refused, login = failed or re.search("No such file|Permission denied", output), _LOGIN.search(output)
    if not (refused or login) or not (hidden := find_hidden()):
        return
    names = {path: _short(path) for path in hidden}
    named = [path for path, name in names.items() if re.search(rf"{re.escape(name)}\b", f"{command}\n{output}")]
    if login or named:
        shown = ", ".join(map(str, (named or hidden)[:_MAX_NAMED]))
        stop = msg(
            "The sandbox hides credentials ({paths}), except from a plain call of git, gh, aws and the "
            "like: no other program, variable or substitution in the command. "
            "The user can open a path with sandbox.readable.",
            paths=shown,
        )
        yield joined(" ", (stop, way_out))


def variable_hints(command: str, output: str, withheld: Collection[str]) -> Iterator[str]:
    """For a command that failed."""
    names = {*re.findall(r"\w{3,}", f"{command}\n{output}")}
    if re.search(r"agent socket|authentication agent|\(publickey", output):
        names.add("SSH_AUTH_SOCK")
    if found := sorted(names.intersection(withheld))[:_MAX_NAMED]:
        yield msg(
            "The command did not get {names}. To pass a variable on, add it to shell.env.", names=", ".join(found)
        )


def _short(path: Path) -> str:
    home = Path.home().resolve()
    return str(path.relative_to(home) if path.is_relative_to(home) else path)
