"""Running a hook's program: one JSON object in, and its exit code and output back."""

import asyncio
import json
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from my_agent.hooks.verdicts import HookError
from my_agent.models.messages import clean
from my_agent.workspace.programs import hook_path

BLOCKING_EXIT = 2
MAX_REPLY_BYTES = 32_000_000
MAX_REASON_BYTES = 4000


class Ended(NamedTuple):
    code: int
    output: str
    complaint: str
    """The end of its stderr."""


async def run_hook(
    argv: Sequence[str], event: Mapping[str, Any], workspace: Path, timeout: float, variables: Mapping[str, str]
) -> Ended:
    """Run a hook's process. Raises `HookError` if it cannot start, takes too long or prints too much."""
    # Files, not pipes: the hook need not read its input, and a child that it leaves behind holds nothing up.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(clean(json.dumps(event, ensure_ascii=False)).encode() + b"\n")
        stdin.seek(0)
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=workspace,
                env={**os.environ, "PATH": hook_path(workspace), "CLAUDE_PROJECT_DIR": str(workspace), **variables},
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise HookError(f"it could not start: {error}") from None
        try:
            async with asyncio.timeout(timeout):
                code = await process.wait()
        except TimeoutError:
            raise HookError(f"it did not finish in {timeout:g} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if stdout.seek(0, os.SEEK_END) > MAX_REPLY_BYTES:
            raise HookError(f"it printed more than the limit of {MAX_REPLY_BYTES:,} bytes")
        stdout.seek(0)
        stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - MAX_REASON_BYTES))
        output, complaint = (file.read().decode("utf-8-sig", "replace").strip() for file in (stdout, stderr))
    return Ended(code, output, complaint)
