"""The reasons why it may be impossible to tell whether a change broke something, each with what to do about it."""

from collections.abc import Sequence

from my_agent.i18n import msg
from my_agent.models.evidence import Doubt
from my_agent.proof.words import some


def failure_changed(tests: Sequence[str]) -> Doubt:
    return Doubt(
        kind="failure_changed",
        cause=msg("{tests} failed before too, but now fails in another way.", tests=some(tests)),
        next_step=msg("See whether the change is meant to alter that failure, or mend the test."),
    )


def never_passed(tests: Sequence[str]) -> Doubt:
    return Doubt(
        kind="never_passed",
        cause=msg("{tests} always fails with the change, and at times without it.", tests=some(tests)),
        next_step=msg("Clear what the tests leave behind, such as rows in a database, and verify again."),
    )


def mended_by_old_code(tests: Sequence[str]) -> Doubt:
    return Doubt(
        kind="mended_by_old_code",
        cause=msg("{tests} kept failing with the change, until the old code had run.", tests=some(tests)),
        next_step=msg("See whether it needs something that only the old code makes, such as a folder or a table."),
    )


def no_old_result(tests: Sequence[str]) -> Doubt:
    return Doubt(
        kind="no_old_result",
        cause=msg("{tests} fails, and could not be compared with the old code.", tests=some(tests)),
        next_step=msg("Make it pass, or mend what keeps the other runs from finishing."),
    )


def withheld(tests: Sequence[str], names: Sequence[str]) -> Doubt:
    return Doubt(
        kind="variable_withheld",
        cause=msg("{tests} may need {names}, which my-agent withheld.", tests=some(tests), names=some(names)),
        next_step=msg("Pass it on with `--env {name}`, or unset it.", name=names[0]),
    )


def write_refused(tests: Sequence[str]) -> Doubt:
    return Doubt(
        kind="write_refused",
        cause=msg("{tests} writes where the sandbox does not allow it.", tests=some(tests)),
        next_step=msg("Add the folder to sandbox.writable."),
    )


def not_old(tests: Sequence[str], shared: Sequence[str]) -> Doubt:
    return Doubt(
        kind="old_side_not_old",
        cause=msg(
            "{tests} fails on the old code too, but that ran with what the change made of {paths}.",
            tests=some(tests),
            paths=some(shared),
        ),
        next_step=msg("Make it pass, or check it on a fresh checkout of the old code."),
    )


def built_from_the_change(tests: Sequence[str], files: Sequence[str]) -> Doubt:
    return Doubt(
        kind="old_side_not_old",
        cause=msg(
            "{tests} fails on the old code too, but needs ignored files that may be built from the new: {paths}.",
            tests=some(tests),
            paths=some(files),
        ),
        next_step=msg("Have the test command build first, as in `--suite 'make && pytest'`."),
    )


def stale_build(command: str, files: Sequence[str]) -> Doubt:
    return Doubt(
        kind="stale_build",
        cause=msg("`{command}` uses what was built before the change: {paths}.", command=command, paths=some(files)),
        next_step=msg("Have the test command build first, as in `--suite 'make && pytest'`."),
    )


def not_reached(command: str) -> Doubt:
    return Doubt(
        kind="not_reached",
        cause=msg("`{command}` stops at an old failure, and the tests after it could not be run.", command=command),
        next_step=msg("Mend that failure, or name each step with a --suite of its own."),
    )


def cut_off(command: str) -> Doubt:
    return Doubt(
        kind="cut_off",
        cause=msg("A runner of `{command}` ended before its last test.", command=command),
        next_step=msg("Find what crashes it or ends it early."),
    )


def unfinished(command: str, why: str) -> Doubt:
    return Doubt(
        kind="unfinished",
        cause=msg("`{command}` did not finish. {why}", command=command, why=why),
        next_step=msg("See whether a test hangs. If not, raise review.check_timeout or name a quicker --suite."),
    )


def never_worked(command: str) -> Doubt:
    return Doubt(
        kind="never_worked",
        cause=msg("`{command}` fails with the change and without it.", command=command),
        next_step=msg("Make that command work here, or name the one that runs the tests with --suite CMD."),
    )


def no_tests(command: str) -> Doubt:
    return Doubt(
        kind="no_tests",
        cause=msg("`{command}` ran no test.", command=command),
        next_step=msg("Make that command work here, or name the one that runs the tests with --suite CMD."),
    )
