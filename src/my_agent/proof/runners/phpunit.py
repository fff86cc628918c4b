"""PHPUnit. Results come from its JUnit report, which a hook in PHP asks it for."""

import os
import re
import shutil
from collections.abc import Iterator

from my_agent.proof.files import Files
from my_agent.proof.runners.base import Runner, Section, Suite
from my_agent.proof.runners.check_run import CheckRun
from my_agent.proof.runners.journals import HOOKS
from my_agent.proof.runners.junit import read_report
from my_agent.proof.runners.results import Results
from my_agent.proof.runners.variables import Variables

_SETTINGS = ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")


def _prepare(run: CheckRun, variables: Variables) -> None:
    folder = shutil.copytree(HOOKS / "php", run.scratch / "php", dirs_exist_ok=True)
    (folder / "hook.ini").write_text(f'auto_prepend_file="{folder}/hook.php"\n')
    # An empty entry stands for PHP's own folder, from which it loads its extensions.
    own = "" if variables.base.get("PHP_INI_SCAN_DIR") else os.pathsep
    variables.prepend("PHP_INI_SCAN_DIR", f"{own}{folder}", os.pathsep)


def _read(run: CheckRun, output: str) -> Iterator[Results]:
    for report in sorted(run.scratch.glob("php/*.xml")):
        results = read_report(run, report, lambda name: re.sub(r"(?s) with data set (.*)", r"[\1]", name))
        results.stopped_early = report.name.startswith("stops") and "failed" in results.tests.values()
        yield results


def _usual_suite(project: Files) -> Suite | None:
    program = next(filter(project.has, ("vendor/bin/pest", "vendor/bin/phpunit")), "phpunit")
    name = next(filter(project.has, _SETTINGS), None)
    return Suite(program, name) if name else None


RUNNER = Runner(
    language="php",
    suffixes=(".php",),
    programs=("phpunit", "simple-phpunit", "pest"),
    launchers=("artisan test", "composer test"),
    test_files=r"Test\.php$",
    telltales=r"\bPHPUNIT_COMPOSER_INSTALL\b|class_exists\(\W*PHPUnit",
    manifests=(*_SETTINGS, "composer.json"),
    settings=(*map(Section, _SETTINGS), Section("composer.json", r"scripts\.test")),
    dependencies=(Section("composer.lock"), Section("composer.json", r"require(-dev)?\.")),
    usual_suite=_usual_suite,
    prepare=_prepare,
    read=_read,
)
