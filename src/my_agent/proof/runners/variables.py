"""Additions to a check's environment."""

import os
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from my_agent.proof.runners.check_run import CheckRun

_LAUNCHER = """\
#!/bin/sh
here={folder}
PATH=":$PATH:"
while case $PATH in *":$here:"*) ;; *) false ;; esac; do PATH="${{PATH%%":$here:"*}}:${{PATH#*":$here:"}}"; done
PATH=${{PATH#:}}
PATH=${{PATH%:}}
{body}
exec {name} "$@"
"""
_EDIT_ARGUMENTS = """\
case " $* " in {tests})
  flag={added}
  for word; do
    shift
    case $word in
      {dropped}) ;;
      {subcommands}) set -- "$@" "$word" $flag; flag= ;;
      *) set -- "$@" "$word" ;;
    esac
  done
  {forgive}
esac"""


class Variables:
    def __init__(self, base: Mapping[str, str]) -> None:
        self.base = base
        self.changed: dict[str, str] = {}
        self.added: list[tuple[str, str, str]] = []
        """Name, piece and separator. A hook takes the pieces out again, so that tests see the user's own values."""

    def prepend(self, name: str, piece: str, separator: str = " ") -> None:
        """First, so that the user's own options win."""
        value = self.changed.get(name, self.base.get(name))
        self.changed[name] = f"{piece}{separator}{value}" if value else piece
        self.added.append((name, piece, separator))

    def offer(self, name: str, value: str) -> None:
        """Unless the user has set it."""
        if name not in self.base:
            self.prepend(name, value)

    def wrap(self, programs: Iterable[str], folder: Path, body: str) -> None:
        """Have these programs, when found through PATH, start after a few lines of shell."""
        present = [name for name in programs if shutil.which(name, path=self.base.get("PATH", ""))]
        if present:
            folder.mkdir(exist_ok=True)
            for name in present:
                (folder / name).write_text(_LAUNCHER.format(folder=shlex.quote(str(folder)), body=body, name=name))
                (folder / name).chmod(0o755)
            self.prepend("PATH", str(folder), os.pathsep)

    def wrap_tests(
        self, program: str, run: CheckRun, subcommands: Sequence[str], dropped: Sequence[str], added: str = ""
    ) -> None:
        """Have `program`, with one of any subcommands, run without some flags and with another, and be forgiven."""
        if not (dropped or added or run.options.forgive):
            return
        body = _EDIT_ARGUMENTS.format(
            tests=" | ".join(f'*" {name} "*' for name in subcommands) or "*",
            subcommands=" | ".join(subcommands) or "--no-such-flag",
            dropped=" | ".join(filter(None, (*dropped, added))) or "--no-such-flag",
            added=added,
            forgive=f'{program} "$@"; exit 0' if run.options.forgive else "",
        )
        self.wrap([program], run.scratch / f"{program}-bin", body)
