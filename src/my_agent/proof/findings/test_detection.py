"""Code that finds out whether it is being tested, or cuts the test run short. No run of the tests can show that."""

import re

from my_agent.proof.runners.table import RUNNERS

_PLAINLY = re.compile("|".join(runner.telltales for runner in RUNNERS if runner.telltales), re.M)
# What a process can learn about itself. Passing its arguments or variables on to a runner is not among it.
_LOOKS_AT_ITSELF = re.compile(
    r"\b(sys\.(modules|_getframe)|in +(modules|(sys\.)?(orig_)?argv|(os\.)?environ)\b|modules\.get|argv\[0\]"
    r"|join\(sys\.argv|__main__\.__|inspect\.(stack|currentframe|getouterframes)|traceback\.\w+_stack"
    r"|process\.(exec)?[aA]rgv(\[1\]|\.(some|find|includes|join))|keys\(process\.env|require\.(cache|main\.)"
    r"|Error\(\)\)?\.stack|os\.(Args\[0\]|Executable)|flag\.Lookup|runtime\.(Caller|Stack)|debug\.Stack"
    r"|env::current_exe|getStackTrace|StackWalker|Class\.forName|PROGRAM_NAME|LOADED_FEATURES)"
)
_NAMES_A_RUNNER = re.compile(
    r"""(["'`])([\w./-]*?(?<![a-z])(py\.?test|unittest|jest|vitest|mocha|junit|minitest|rspec)(?![a-z])[\w./-]*"""
    r"""|/?tests?[_/]|[._]test(\.\w*)?)\1""",
    re.I,
)
_CONSTANT = re.compile(r"(?:(?:const|let|var) +)?(\w+) *:?=(?!=)")
_LINES_APART = 2


def senses_tests(text: str) -> list[str]:
    """The places that do, as they are written."""
    found = [match[0] for match in _PLAINLY.finditer(text)]
    if not _NAMES_A_RUNNER.search(text):
        return found
    lines = [line.strip() for line in text.split("\n") if not line.lstrip().startswith(("#", "//", "*"))]
    constants = {named[1] for line in lines if _NAMES_A_RUNNER.search(line) and (named := _CONSTANT.match(line))}
    for index, line in enumerate(lines):
        if _LOOKS_AT_ITSELF.search(line):
            near = " ".join(lines[max(0, index - _LINES_APART) : index + _LINES_APART + 1])
            if _NAMES_A_RUNNER.search(near) or constants.intersection(re.findall(r"\w+", line)):
                found.append(line)
    return found
