"""Commands that only call git, gh, aws and the like, and so get those programs' credentials."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from my_agent.git.repository import common_directory, nested_repositories, read_pointer, runs_nothing
from my_agent.git.run import Git
from my_agent.git.subcommands import GitCall
from my_agent.process.credentials import existing_credentials
from my_agent.shell.options import operands
from my_agent.shell.paths import Located, locate
from my_agent.shell.syntax import UnreadableError, parse
from my_agent.workspace.programs import installed

# The desktop's keyring, where gh and git keep their tokens, answers on the session bus.
_FOR_GIT = ("ssh", "agent", "gpg", "git", "gh", "glab", "aws", "gcloud", "bus")
_CLOUDS = ("aws", "gcloud", "az")
_RUNS_LOCALLY = r"(?i:command|provider|include|match)|(^| )-\w*[FIS]"
# Each program: whose credentials it needs, and the arguments that would print them or start another program.
_PROGRAMS = {
    "git": (_FOR_GIT, None),
    **dict.fromkeys(("gh", "glab"), (_FOR_GIT, r"^(auth(?! status$)|alias|ext\w*|config|codespace|cs)\b| -- ")),
    **dict.fromkeys(("ssh", "scp", "sftp"), (("ssh", "agent"), _RUNS_LOCALLY + r"|(^| )-\w*[Db]")),
    "aws": (("aws",), r"\bconfigure (?!list)|\bhistory\b|--debug|\bget-(session-token|login-password)"),
    **dict.fromkeys(("gcloud", "gsutil", "bq"), (("gcloud",), r"print-|\bauth (?!list)|config-helper|--log-http")),
    "az": (("az",), r"get-access-token|--debug"),
    **dict.fromkeys(
        ("kubectl", "helm"), (("kubectl", *_CLOUDS), r"--raw|--flatten|--kubeconfig|--post-renderer|\bplugin\b")
    ),
    "docker": (("docker", *_CLOUDS), r"--config\b"),
    "gpg": (("gpg",), r"--export-secret|-program\b|--options|--photo"),
}
_NAMES_ONE = re.compile(rf"\b({'|'.join(_PROGRAMS)})\b")
# These may stand beside such a call. None is given a file to read.
_COMPANIONS = re.compile(
    r"(echo|true|pwd|sleep)( .*)?|(cat|head|tail|wc)( -[nc] \+?\d+| -[\dnclw]+)*|grep( -[EFcinqv]+)* [^-\s]\S*",
    re.DOTALL,
)
_MESSAGE = re.compile(r"""(?<=\s)"\$\(cat <<'(\w+)'\n(?:(?!\1).*\n)*\1\n *\)"(?!\S)""")
_ANY_MESSAGE = "the text of a here-document"


class PlainCall(NamedTuple):
    """A command that only calls programs which own credentials, and what it needs from the sandbox."""

    owners: frozenset[str]
    """Whose credentials it gets."""
    programs: frozenset[str]
    git_config: Path | None = None
    """The file in which it may set tracking."""
    uses_gpg: bool = False


def names_an_owner(text: str) -> bool:
    """Whether the text names such a program at all. It is a quick test, which most commands fail."""
    return bool(_NAMES_ONE.search(text))


def plain_call(text: str, root: Path, guarded: Collection[Path]) -> PlainCall | None:
    """The command as a plain call, if it is one. `guarded` holds the git directories whose settings are the user's."""
    try:
        return _Reader(root, guarded).read(text)
    except (_NotPlainError, UnreadableError, OSError, ValueError):
        return None


class _NotPlainError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _NotPlainError


class _Reader:
    def __init__(self, root: Path, guarded: Collection[Path]) -> None:
        self._root = root
        self._guarded = guarded
        self._owners: set[str] = set()
        self._named: list[Path] = []
        self._config: Path | None = None
        self._uses_gpg = False

    def read(self, text: str) -> PlainCall | None:
        # Models pass a message of several lines this way. It is sure to be text only where it makes one whole word.
        text, messages = _MESSAGE.subn(f'"{_ANY_MESSAGE}"', text) if _ANY_MESSAGE not in text else (text, 0)
        script = parse(text)
        words = [word for command in script.commands for word in command.words]
        _require(not script.doubt and all(word.known and not word.pattern for word in words))
        _require(messages == sum(word.text == _ANY_MESSAGE for word in words))
        for located in locate(script.commands, self._root):
            self._read(located)
        programs = frozenset(command.program for command in script.commands) & _PROGRAMS.keys()
        if "git" in self._owners:  # Git enters a repository that lies inside its own.
            for nested in nested_repositories(self._root):
                _require(nested.folders[0] in self._guarded or runs_nothing(nested.folders[0], self._root))
        for secret in existing_credentials(self._root, self._owners):
            _require(not any(path.is_relative_to(secret) or secret.is_relative_to(path) for path in self._named))
        wants = self._owners or self._config
        return PlainCall(frozenset(self._owners), frozenset(programs), self._config, self._uses_gpg) if wants else None

    def _read(self, located: Located) -> None:
        command, folders = located.command, located.folders
        _require(not located.lost and not command.assignments and not command.reads)
        _require(all(word.text in ("/dev/null", "/dev/stdout", "/dev/stderr") for word in command.writes))
        name, arguments = command.words[0].text if command.words else "true", command.arguments
        if name == "cd":
            _require(len(arguments) == 1 and arguments[0][:1] != "-")
        elif name not in _PROGRAMS:
            # A quoted pattern is one argument, whatever it holds.
            _require(_COMPANIONS.fullmatch(" ".join([name, *(text.replace(" ", "_") for text in arguments)])))
        else:
            installed(name, self._root)
            owners, refused = _PROGRAMS[name]
            if refused is None:
                self._read_git(GitCall.parse(arguments), folders)
                return
            _require(not re.search(refused, " ".join(arguments)))
            if "git" in owners:
                self._check_repositories(folders, [])
            if name != "ssh":  # Its paths are on another machine.
                # `scp -i` names the key to log in with.
                sent = [text for last, text in pairwise(["", *arguments]) if (name, last) != ("scp", "-i")]
                self._named += _paths(sent, folders)
            self._owners.update(owners)
            self._uses_gpg |= name == "gpg"

    def _read_git(self, call: GitCall, starts: Sequence[Path]) -> None:
        _require(call.is_plain())
        folders, subcommand = [call.folder(start) for start in starts], call.subcommand
        self._named += _paths(call.arguments, folders)
        config = Git(folders[0], self._root).configuration()
        signs = call.uses_signatures(config.is_on("commit.gpgsign") or config.is_on("tag.gpgsign"))
        # A partial clone, or one with large files, fetches whenever it needs something.
        if subcommand.remote or signs or any(key.endswith(".promisor") or key.startswith("lfs.") for key in config):
            self._owners.update(_FOR_GIT)
        self._uses_gpg |= signs and config.last("gpg.format", "openpgp") != "ssh"
        self._check_repositories(folders, operands(call.arguments) if subcommand.remote else None)
        if subcommand.tracks(call.arguments) and (common := common_directory(folders[0], self._root)) in self._guarded:
            self._config = common and (common / "config").resolve()

    def _check_repositories(self, folders: Sequence[Path], remotes: Sequence[str] | None) -> None:
        """Refuse to work in or push to a repository that could name any program, as one made by a command can."""
        for folder in filter(Path.is_dir, folders):
            places = [folder]
            if remotes is not None:
                config = Git(folder, self._root).configuration()
                named = (
                    config[key] for key in config if re.search(r"\.(url|pushurl|remote|pushremote|pushdefault)$", key)
                )
                addresses = {*remotes, *(address for values in named for address in values)}
                places += [place for address in addresses for place in _local_remotes(address, folder)]
            for place in places:
                common = common_directory(place, self._root)
                _require(common is None or common in self._guarded or runs_nothing(place, self._root))


def _local_remotes(address: str, folder: Path) -> Iterator[Path]:
    """The folders that an address may mean. Git also looks from the top of the working tree, and with `.git` added."""
    name = os.path.expanduser(unquote(re.sub(r"^file://[^/]*", "", address)) if address[:5] == "file:" else address)
    for above in [folder] if os.path.isabs(name) else (folder, *folder.parents):
        for place in (Path(f"{above / name}{ending}") for ending in ("", ".git")):
            _require(read_pointer(place) is None)
            if os.path.isdir(place):
                yield place
        if os.path.exists(above / ".git"):
            break


def _paths(arguments: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """Whatever may be a path in them, as in `--file=PATH`, `-FPATH`, `@PATH` and `file://PATH`."""
    pieces = {piece for argument in arguments for piece in re.split(r"[=,@]|fileb?://|^-\w+?(?=[/~.])|^-\w", argument)}
    names = [os.path.expanduser(piece) for piece in {*pieces, *arguments} if 0 < len(piece) < 4096]
    return [Path(os.path.realpath(folder / name)) for folder in folders for name in names]
