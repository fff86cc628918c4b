"""The solve rate of the configured model, with the roles and without. Run: python benchmarks/solve_rate.py FOLDER OUT

FOLDER is laid out as Aider's polyglot benchmark is: LANGUAGE/exercises/practice/NAME, each with `.docs/` and a
`.meta/config.json` that lists its solution, test and example files. The model gets the instructions and the stub, and
never the tests, the examples or a second try, so the rate is not comparable with Aider's. Without the roles there is
no plan, no judge and no run with the old code: the executor's word ends the task. The same command goes on where it
stopped. Each language's tools must be installed, pytest too.
"""

import argparse
import json
import re
import shutil
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

from my_agent.batch.runner import run_batch
from my_agent.config.loading import Flags, load_settings
from my_agent.models.errors import UsageError
from my_agent.models.settings import Settings

TEST_COMMANDS = {
    "python": "python3 -m pytest -q",
    "go": "go test ./...",
    "rust": "cargo test -- --include-ignored",
    "javascript": "npm install --silent && npm test",
    "java": "./gradlew test",
    # The exercise takes its name from its folder, and runs its tests as the last step of the build.
    "cpp": "cmake -B build -DEXERCISM_RUN_ALL_TESTS=1 && cmake --build build",
}
# Exercism turns all tests but the first off, for learners to turn on one by one.
SWITCHED_OFF = {"java": r"@Disabled(\(.*\))?", "javascript": r"\bx(?=(test|it|describe)\b)|(?<=\btest)\.skip"}
DOCS = ("introduction.md", "instructions.md", "instructions.append.md")


def task_for(exercise: Path, workspaces: Path) -> dict:
    """A batch task, whose workspace is the exercise without its tests and answers."""
    language = exercise.parents[2].name
    files = json.loads((exercise / ".meta/config.json").read_bytes())["files"]
    withheld = {exercise / name for name in (".meta", ".docs", ".approaches", ".articles")}
    # Go keeps tables of cases in a file that is listed apart from the tests.
    test_files = [*files["test"], *(name for name in files.get("editor", ()) if name.endswith("_test.go"))]
    withheld |= {exercise / name for name in (*test_files, *files.get("example", ()))}
    workspace = workspaces / language / exercise.name

    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(folder, name) in withheld]

    shutil.copytree(exercise, workspace, ignore=left_out, dirs_exist_ok=True)
    docs = [path.read_text("utf-8") for name in DOCS if (path := exercise / ".docs" / name).exists()]
    ask = f"Implement this in {', '.join(files['solution'])}. Keep the names that are there: hidden tests use them."
    tests = {name: (exercise / name).read_text("utf-8") for name in test_files}
    if off := SWITCHED_OFF.get(language):
        tests = {name: re.sub(off, "", text) for name, text in tests.items()}
    return {
        "id": f"{language}/{exercise.name}",
        "prompt": "\n\n".join([*docs, ask]),
        "workspace": str(workspace),
        "hidden_checks": [TEST_COMMANDS[language]],
        "hidden_files": {name: {"text": text} for name, text in tests.items()},
    }


def without_roles(settings: Settings) -> Settings:
    config = settings.config
    review = config.review.model_copy(update={"enabled": False})
    proof = config.proof.model_copy(update={"own_suite": False, "extra_runs": False})
    return replace(settings, plan="never", config=config.model_copy(update={"review": review, "proof": proof}))


def share(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.0%})" if whole else "none"


def row(way: str, results: list[dict], total: int) -> str:
    finished = [result for result in results if result["finished"]]
    done = [result for result in finished if result["state"] == "COMPLETED"]
    costs = [result["usage"]["cost"] for result in results if result["usage"]["model_calls"]]
    cells = (
        way,
        share(sum(result["solved"] for result in finished), len(finished)),
        share(sum(not result["solved"] for result in done), len(done)),
        "not known" if None in costs else f"${sum(costs):.4f}",
        sum(result["usage"]["model_calls"] for result in results),
        total - len(finished),
    )
    return f"| {' | '.join(map(str, cells))} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("out", type=Path, metavar="OUT", help="for the tasks, patches and logs")
    parser.add_argument("--language", action="append", choices=TEST_COMMANDS, help="only this one; repeatable")
    parser.add_argument("--config", metavar="FILE")
    parser.add_argument("--jobs", type=int, metavar="N")
    parser.add_argument("--max-cost", type=float, metavar="USD", help="for each of the two batches")
    args = parser.parse_args()
    folder, out = args.folder.resolve(), args.out.resolve()
    patterns = (f"{language}/exercises/practice/*/" for language in args.language or TEST_COMMANDS)
    exercises = sorted(exercise for pattern in patterns for exercise in folder.glob(pattern))
    if not exercises:
        parser.error(f"{folder} holds no LANGUAGE/exercises/practice/NAME")
    tasks = []
    for exercise in exercises:
        try:
            tasks.append(task_for(exercise, out / "exercises"))
        except (OSError, ValueError, KeyError) as error:
            parser.error(f"{exercise} cannot be read: {error!r}")
    (out / "tasks.jsonl").write_text("".join(f"{json.dumps(task)}\n" for task in tasks))
    rows, ids, is_whole = [], {task["id"] for task in tasks}, True
    try:
        settings = load_settings(Flags(config=args.config, workspace=out / "exercises"))
        answers = (*(folder / name for name in (".git", *TEST_COMMANDS)), out / "roles", out / "plain")
        settings = replace(settings, hidden=(*settings.hidden, *answers))
        for name, way, chosen in (("roles", "With", settings), ("plain", "Without", without_roles(settings))):
            with redirect_stdout(sys.stderr):
                if (code := run_batch(chosen, out / "tasks.jsonl", out / name, args.jobs, None, args.max_cost)) > 1:
                    return code
            lines = map(json.loads, (out / name / "results.jsonl").read_bytes().splitlines())
            results = list({result["id"]: result for result in lines if result["id"] in ids}.values())
            rows.append(row(way, results, len(tasks)))
            is_whole &= sum(result["finished"] for result in results) == len(tasks)
    except UsageError as error:
        parser.error(str(error))
    print(
        '| The roles | Solved | "Done" was false | Cost | Model calls | Unfinished |', "|---" * 6 + "|", *rows, sep="\n"
    )
    return 0 if is_whole else 1


if __name__ == "__main__":
    sys.exit(main())
