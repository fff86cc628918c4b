"""Results test by test from each real runner. Run: python -m benchmarks.runners [--save] [SAMPLE...]

Each sample runs twice, with and without a recorder, and must give the expected results and the same exit code.
`--save` keeps the output and reports of the runners that CI lacks, for the tests.
"""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.runner_samples import MORE_SAMPLES, RECORDINGS, SAMPLES, SAVED_ROOT
from tests.support.runners import base_environment, record, run, write

LEFT_IN_SCRATCH = ("journals/*", "tap/*/*", "php/*.xml", "trx/*")


def save(name: str, root: Path, scratch: Path, output: str) -> None:
    reports = {str(path.relative_to(root)): path.read_text() for path in root.glob("**/TEST-*.xml")}
    left = (path for pattern in LEFT_IN_SCRATCH for path in sorted(scratch.glob(pattern)))
    reports |= {f"scratch/{path.relative_to(scratch)}": path.read_text("utf-8-sig") for path in left}
    # Surefire lists the system's properties, and stack traces name its folders.
    reports = {
        path: re.sub(r"(?s)<properties>.*?</properties>| (hostname|computerName|runUser)=\S+", "", text)
        for path, text in reports.items()
    }
    texts = {"output": output, **reports}
    texts = {
        key: re.sub(
            r"(?m)^.*\tat .*\)\n|^ +at (?!.*/project/|.*<).*\n",
            "",
            text.replace(str(root), SAVED_ROOT).replace(str(scratch), "/scratch"),
        )
        for key, text in texts.items()
    }
    texts = {key: re.sub(r"\t/\S+/src/(?=testing|runtime)", "\t", text) for key, text in texts.items()}
    # The folders of installed runners, in a journal's traces and in the output.
    texts = {
        key: re.sub(r"(file://)?/(?!project)[\w./@ -]+/(node_modules|ruby|gems)/", "/lib/", text)
        for key, text in texts.items()
    }
    RECORDINGS.mkdir(exist_ok=True)
    (RECORDINGS / f"{name}.json").write_text(
        json.dumps({key: text.split("\n") for key, text in texts.items()}, indent=0) + "\n"
    )


def try_sample(name: str, keep: bool) -> bool:
    sample = SAMPLES[name]
    if not shutil.which(sample.runner, path=base_environment()["PATH"]):
        print(f"{name:20} not run: no {sample.runner}")
        return False
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        tempfile.TemporaryDirectory() as scratch,
    ):
        write(Path(one), sample.files)
        started = time.monotonic()
        plain = run(one, sample.command, base_environment())
        between = time.monotonic()
        results, recorded = record(Path(other), sample.command, sample.files, scratch=scratch)
        ended = time.monotonic()
        right = sample.found(results) == sample.expected() and plain.returncode == recorded.returncode
        times = f"{between - started:5.2f} s plain  {ended - between:5.2f} s recorded"
        print(f"{name:20} {'right' if right else 'WRONG'}  {times}")
        if not right:
            print(f"expected {sample.expected()}\nfound    {sample.found(results)}\n{recorded.stdout[-2000:]}")
        elif keep and (name in MORE_SAMPLES or sample.runner in ("go", "cargo", "mvn", "gradle")):
            save(name, Path(other), Path(scratch), recorded.stdout)
    return right


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("samples", nargs="*", metavar="SAMPLE", help=", ".join(SAMPLES))
    parser.add_argument("--save", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.samples) - set(SAMPLES):
        parser.error(f"no such sample: {', '.join(sorted(unknown))}")
    outcomes = [try_sample(name, arguments.save) for name in arguments.samples or SAMPLES]
    sys.exit(not all(outcomes))
