"""Hidden checks, whose files enter the copy only once the run, and all that it started, has ended."""

import shlex
from pathlib import Path, PurePosixPath

from my_agent.app.runtime import Runtime
from my_agent.batch.workers.protocol import HiddenCheck, Job
from my_agent.process.terminal import split_check
from my_agent.workspace.removal import remove

OUTPUT_CHARACTERS = 2000


async def grade(runtime: Runtime, job: Job) -> tuple[HiddenCheck, ...]:
    await runtime.shell.aclose()
    runtime.shell.confined = True
    for name, (content, mode) in job.hidden_files.items():
        path = _cleared(runtime.layout.root, name)
        path.write_bytes(content)
        path.chmod(mode)
    return tuple([await _run(runtime, check) for check in job.hidden_checks])


async def _run(runtime: Runtime, check: str) -> HiddenCheck:
    command, keys = split_check(check)
    # From a file, since other tasks can see a command line with `ps`.
    script = runtime.settings.cache_dir / "hidden-check"
    script.write_text(command, encoding="utf-8")
    timeout = runtime.settings.config.review.check_timeout
    done = await runtime.shell.run(f". {shlex.quote(str(script))}", by="user", timeout=timeout, keys=keys)
    passed = done.exit_code == 0
    stopped = f"\n[Stopped after {timeout:g} s (review.check_timeout).]" if done.timed_out else ""
    output = "" if passed else runtime.redactor(done.output + stopped)[-OUTPUT_CHARACTERS:]
    return HiddenCheck(command=runtime.redactor(check), passed=passed, output=output)


def _cleared(root: Path, name: str) -> Path:
    """Make way for a file. The run may have left anything there, such as a link that leads out of the copy."""
    *folders, last = PurePosixPath(name).parts
    path = root
    for part in folders:
        path /= part
        if not (path.is_dir() and path.resolve().is_relative_to(root)):
            path.unlink(missing_ok=True)
            path.mkdir()
    path /= last
    if path.is_dir() and not path.is_symlink():
        remove(path)
    path.unlink(missing_ok=True)
    return path
