"""Commands that only call git, gh, aws and the like, and so get those programs' credentials."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from my_agent.git import repository as git
from my_agent.process.credentials import existing_credentials
from my_agent.shell.options import git_subcommand, has_option, operands
from my_agent.shell.syntax import Command, UnreadableError, parse
from my_agent.workspace.programs import installed

_FOR_GIT = ("ssh", "agent", "gpg", "git", "gh", "glab", "aws", "gcloud")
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

_REMOTE = {"push", "fetch", "pull", "clone", "ls-remote", "remote", "submodule", "lfs"}
_SIGNING = {"commit", "tag", "merge", "rebase", "cherry-pick", "revert", "am"}
_TRACKING = {"push", "fetch", "pull", "switch", "checkout", "branch", "worktree", "submodule", "lfs"}
_OTHERS = {"add", "rm", "mv", "restore", "reset", "stash", "status", "diff", "log", "show", "blame", "rev-parse"}
_VERIFYING = {"verify-commit", "verify-tag"}
_FORMS = {
    "remote": ("", "show", "update", "prune", "set-head", "get-url"),
    "submodule": ("", "status", "init", "update", "sync", "add"),
    "lfs": ("push", "pull", "fetch"),
}
_RUNNING_LETTERS = {"rebase": "x", "clone": "uc", "ls-remote": "u"}
_RUNNING_OPTIONS = ("upload-pack", "receive-pack", "exec", "config", "template", "separate-git-dir", "no-index")
_OWN_OPTIONS = re.compile(r"(?i)--no-pager|-P|(user\.(name|email)|(commit|tag)\.gpgsign|(color|advice)\.\w+)=.*")
_MAX_FOLDERS = 16


class PlainCall(NamedTuple):
    owners: frozenset[str]
    """Whose credentials it gets."""
    programs: frozenset[str]
    git_config: Path | None = None
    """The file in which it may set tracking."""
    uses_gpg: bool = False


def names_an_owner(text: str) -> bool:
    """A quick test, which most commands fail."""
    return bool(_NAMES_ONE.search(text))


def plain_call(text: str, root: Path, guarded: Collection[Path]) -> PlainCall | None:
    """None for any other command. `guarded` holds the git directories whose hooks and settings are the user's."""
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
        self._folders = [root]
        """Where the next command may run, the likeliest first: a `cd` can fail."""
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
        for command in script.commands:
            self._read(command)
        programs = frozenset(command.program for command in script.commands) & _PROGRAMS.keys()
        if "git" in self._owners:  # Git enters a repository that lies inside its own.
            for nested in git.nested_repositories(self._root):
                _require(nested.folders[0] in self._guarded or git.runs_nothing(nested.folders[0], self._root))
        for secret in existing_credentials(self._root, self._owners):
            _require(not any(path.is_relative_to(secret) or secret.is_relative_to(path) for path in self._named))
        wants = self._owners or self._config
        return PlainCall(frozenset(self._owners), frozenset(programs), self._config, self._uses_gpg) if wants else None

    def _read(self, command: Command) -> None:
        _require(not command.assignments and not command.reads)
        _require(all(word.text in ("/dev/null", "/dev/stdout", "/dev/stderr") for word in command.writes))
        name, arguments = command.words[0].text if command.words else "true", command.arguments
        if name == "cd":
            _require(len(arguments) == 1 and arguments[0][:1] != "-" and len(self._folders) < _MAX_FOLDERS)
            self._folders[:0] = [Path(os.path.abspath(folder / arguments[0])) for folder in self._folders]
        elif name not in _PROGRAMS:
            # A quoted pattern is one argument, whatever it holds.
            _require(_COMPANIONS.fullmatch(" ".join([name, *(text.replace(" ", "_") for text in arguments)])))
        else:
            installed(name, self._root)
            owners, refused = _PROGRAMS[name]
            if refused is None:
                self._read_git(arguments)
                return
            _require(not re.search(refused, " ".join(arguments)))
            if "git" in owners:
                self._check_repositories(self._folders, [])
            if name != "ssh":  # Its paths are on another machine.
                # `scp -i` names the key to log in with.
                sent = [
                    text
                    for last, text in zip(["", *arguments], arguments, strict=False)
                    if (name, last) != ("scp", "-i")
                ]
                self._named += _paths(sent, self._folders)
            self._owners.update(owners)
            self._uses_gpg |= name == "gpg"

    def _read_git(self, words: Sequence[str]) -> None:
        own, name, arguments = git_subcommand(words)
        folders, options = self._folders, iter(own)
        for option in options:
            if option == "-C":
                target = next(options, "")
                folders = [(folder / target).resolve() for folder in folders]
            else:
                _require(_OWN_OPTIONS.fullmatch(next(options, "") if option == "-c" else option))
        _require(name in _REMOTE | _SIGNING | _TRACKING | _OTHERS | _VERIFYING)
        _require(name not in _FORMS or next(iter(operands(arguments)), "") in _FORMS[name])
        _require(not has_option(arguments, _RUNNING_LETTERS.get(name, ""), *_RUNNING_OPTIONS))
        self._named += _paths(arguments, folders)
        config = git.configuration(folders[0], self._root)
        signs = name in _VERIFYING or bool(re.search("show-signature|%G", " ".join(arguments)))
        if name in _SIGNING or name == "pull":
            asked = has_option(arguments, "suv" if name == "tag" else "S", "gpg-sign", "local-user", "verify")
            usual = [config.get(key, ["no"])[-1].lower() for key in ("commit.gpgsign", "tag.gpgsign")]
            signs = asked or "gpgsign" in " ".join(own).lower() or not {"false", "no", "off", "0"}.issuperset(usual)
        # A partial clone, or one with large files, fetches whenever it needs something.
        if name in _REMOTE or signs or any(key.endswith(".promisor") or key.startswith("lfs.") for key in config):
            self._owners.update(_FOR_GIT)
        self._uses_gpg |= signs and config.get("gpg.format", ["openpgp"])[-1] != "ssh"
        self._check_repositories(folders, operands(arguments) if name in _REMOTE else None)
        lists = name == "branch" and not operands(arguments) and "upstream" not in " ".join(arguments)
        if (
            name in _TRACKING
            and not lists
            and (common := git.common_directory(folders[0], self._root)) in self._guarded
        ):
            self._config = common and (common / "config").resolve()

    def _check_repositories(self, folders: Sequence[Path], remotes: Sequence[str] | None) -> None:
        """A repository that a command has made, as the one to work in or to push to, could name any program."""
        for folder in filter(Path.is_dir, folders):
            places = [folder]
            if remotes is not None:
                config = git.configuration(folder, self._root)
                named = (
                    config[key] for key in config if re.search(r"\.(url|pushurl|remote|pushremote|pushdefault)$", key)
                )
                addresses = {*remotes, *(address for values in named for address in values)}
                places += [place for address in addresses for place in _local_remotes(address, folder)]
            for place in places:
                common = git.common_directory(place, self._root)
                _require(common is None or common in self._guarded or git.runs_nothing(place, self._root))


def _local_remotes(address: str, folder: Path) -> Iterator[Path]:
    """Git looks for a relative one from the top of the working tree, and with `.git` added."""
    name = os.path.expanduser(unquote(re.sub(r"^file://[^/]*", "", address)) if address[:5] == "file:" else address)
    for above in [folder] if os.path.isabs(name) else (folder, *folder.parents):
        for place in (Path(f"{above / name}{ending}") for ending in ("", ".git")):
            if os.path.isfile(place):
                with open(place, "rb") as file:
                    _require(file.read(7) != b"gitdir:")
            elif os.path.isdir(place):
                yield place
        if os.path.exists(above / ".git"):
            break


def _paths(arguments: Sequence[str], folders: Sequence[Path]) -> list[Path]:
    """Whatever may be a path in them, as in `--file=PATH`, `-FPATH`, `@PATH` and `file://PATH`."""
    pieces = {piece for argument in arguments for piece in re.split(r"[=,@]|fileb?://|^-\w+?(?=[/~.])|^-\w", argument)}
    names = [os.path.expanduser(piece) for piece in {*pieces, *arguments} if 0 < len(piece) < 4096]
    return [Path(os.path.realpath(folder / name)) for folder in folders for name in names]
